"""One file of trajectories in OGBench's layout."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from transitive_rl.datasets.ends import end_keys, ends_checksum, read_ends
from transitive_rl.datasets.npz import Archive, open_archive
from transitive_rl.errors import UserError

KEYS = ("observations", "actions")
ACTION_LIMIT = 1 - 1e-5
ACTION_OVERSHOOT = 0.01  # Past ±1, this much may be rounding.


class Trajectories(NamedTuple):
    """A shard in memory. The arrays are padded with zeros to the capacity that was asked for."""

    states: np.ndarray
    actions: np.ndarray
    remaining: np.ndarray  # How many rows follow in the same trajectory.
    starts: np.ndarray  # The rows that have a successor.
    start_count: int
    row_count: int

    @property
    def lengths(self) -> np.ndarray:
        """Rows in each trajectory."""
        return np.diff(np.flatnonzero(self.remaining[: self.row_count] == 0), prepend=-1)


@dataclass(frozen=True)
class Shard:
    """What a file's headers say."""

    path: Path
    rows: int
    state_size: int
    action_size: int
    checksums: tuple[int, ...]
    stamp: dict[str, Any] | None  # How `datasets.generate` made it; None for any other file.

    def load(self, capacity: int | None = None) -> Trajectories:
        capacity = capacity or self.rows
        states = _aligned_zeros(capacity, self.state_size)
        actions = np.zeros((capacity, self.action_size), np.float32)
        with open_archive(self.path) as archive:
            if _checksums(archive, self.rows) != self.checksums:
                raise UserError(f"{self.path}: changed while it was in use; put the original back")
            ends = read_ends(archive, self.rows)
            archive.read_into("observations", states[: self.rows])
            archive.read_into("actions", actions[: self.rows])
        trajectories = index_trajectories(states, actions, ends)
        self._check_actions(trajectories)
        np.clip(actions, -ACTION_LIMIT, ACTION_LIMIT, out=actions)
        if not trajectories.start_count:
            raise UserError(f"{self.path}: has no transition; `terminals` must mark only each trajectory's last row")
        return trajectories

    def _check_actions(self, trajectories: Trajectories) -> None:
        actions, limit = trajectories.actions, 1 + ACTION_OVERSHOOT
        if max(actions.max(), -actions.min()) <= limit:
            return
        sizes = np.abs(actions).max(axis=1) * (trajectories.remaining > 0)  # A last row's action is not used.
        if len(wide := np.flatnonzero(sizes > limit)):
            raise UserError(
                f"{self.path}: `actions` reaches {sizes[wide[0]]:.3g} in row {wide[0]}, and the task's range is ±1; "
                "scale or clip the actions as the simulator that played them did"
            )


def index_trajectories(states: np.ndarray, actions: np.ndarray, ends: np.ndarray) -> Trajectories:
    """`ends` marks each trajectory's last row. The very last row ends one whether it is marked or not."""
    rows = len(ends)
    last_rows = np.append(np.flatnonzero(ends[:-1]), rows - 1)
    remaining, starts = np.zeros((2, len(states)), np.int32)
    remaining[:rows] = np.repeat(last_rows, np.diff(last_rows, prepend=-1)) - np.arange(rows)
    start_count = rows - len(last_rows)
    starts[:start_count] = np.flatnonzero(remaining)
    return Trajectories(states, actions, remaining, starts, start_count, rows)


def refuse_if_too_large(largest: Shard, copies: int = 1, available: int | None = None, place: str = "memory") -> None:
    """`available` defaults to the host's free memory."""
    available = psutil.virtual_memory().available if available is None else available
    # States, actions and two indices, at four bytes each.
    needed = copies * largest.rows * 4 * (largest.state_size + largest.action_size + 2)
    if needed > available:
        raise UserError(
            f"{largest.path}: {copies} × {largest.rows:,} rows need {needed / 1e9:,.1f} GB of {place}, and "
            f"{available / 1e9:,.1f} GB are available; split the data into smaller shards, or lower data.window"
        )


def inspect_shard(path: Path) -> Shard:
    """Check a file's headers, in about a millisecond."""
    with open_archive(path) as archive:
        marks = end_keys(archive)
        if missing := [key for key in KEYS if key not in archive.members] + ([] if marks else ["terminals"]):
            raise UserError(f"{path}: has no `{missing[0]}`; a dataset needs {', '.join(KEYS)} and terminals")
        shapes = {key: archive.header(key).shape for key in (*KEYS, *marks)}
        states, actions, *flags = shapes.values()
        described = ", ".join(f"{key} {shape}" for key, shape in shapes.items())
        if len(states) != 2 or len(actions) != 2 or any(not flag or flag[1:] not in [(), (1,)] for flag in flags):
            raise UserError(f"{path}: has shapes {described}; they must be (rows, state), (rows, action) and (rows,)")
        if len({shape[0] for shape in shapes.values()}) > 1:
            raise UserError(f"{path}: its arrays have unequal lengths: {described}; each needs one entry a row")
        if states[0] < 2 or 0 in states + actions:
            raise UserError(f"{path}: has no transition: {described}")
        return Shard(path, states[0], states[1], actions[1], _checksums(archive, states[0]), _read_stamp(archive))


def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """On a CPU, JAX adopts an array that starts at a multiple of 64 bytes. Any other it copies."""
    padded = np.zeros(rows * columns + 16, np.float32)
    return padded[-padded.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)


def _checksums(archive: Archive, rows: int) -> tuple[int, ...]:
    return *(archive.members[key].CRC for key in KEYS), ends_checksum(archive, rows)


def _read_stamp(archive: Archive) -> dict[str, Any] | None:
    return json.loads(archive.comment) if archive.comment.startswith(b'{"generator": "transitive-rl"') else None
