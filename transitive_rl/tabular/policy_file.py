"""A tabular policy, as people save one from an editor or a spreadsheet."""

import csv
from pathlib import Path

import numpy as np

from transitive_rl.errors import UserError


def read_policy(path: Path) -> np.ndarray:
    """A line for each state: an action, or the chance of each action."""
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
        lines = [line for line in lines if line.strip(",; \t") and not line.startswith("#")]
        delimiter = next((mark for mark in ";\t," if any(mark in line for line in lines)), " ")
        rows = csv.reader((line.rstrip(delimiter) for line in lines), delimiter=delimiter, skipinitialspace=True)
        # A spreadsheet that separates cells with semicolons writes decimal commas.
        table = np.array([[float(cell.replace(",", ".")) for cell in row] for row in rows], ndmin=2)
    except ValueError as error:
        raise UserError(
            f"{path} must be UTF-8 text with equally many numbers in each line and no header: {error}"
        ) from None
    return table.squeeze()
