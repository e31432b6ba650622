"""Runs as a pandas table."""

import os
from typing import Any

import pandas as pd

from transitive_rl.analysis.grouping import Group
from transitive_rl.analysis.labels import group_runs
from transitive_rl.analysis.runs import PLANNED, Run, find_runs
from transitive_rl.schema import flatten, user_path

FIRST = ["task", "method", "seed", "status", "score", "planner_score", "path"]


def load_results(*folders: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each run under these folders, with every setting under its dotted key.

    `method` is the label of `trl-compare`, which tells apart the runs that must not be averaged. `score` is in %, by
    the same rule, and NaN unless the run is finished.
    """
    rows: dict[str, dict[str, Any]] = {}
    for panel in group_runs(find_runs([user_path(os.fspath(folder)) for folder in folders])):
        for group in panel.groups:
            for run in group.runs:
                rows.setdefault(str(run.directory.path), {}).update(_columns(run, group))
    frame = pd.DataFrame(rows.values())
    return frame.reindex(columns=[*FIRST, *frame.columns.difference(FIRST, sort=False)])


def _columns(run: Run, group: Group) -> dict[str, Any]:
    """A run that also planned comes twice, first as its flat policy."""
    score = run.score if run.status == "finished" and run.curve else float("nan")
    if run.config.agent.label.endswith(PLANNED):
        return {"planner_score": score, "eval.planner": run.config.eval.planner}
    facts = {"task": run.config.env.name, "method": group.label, "status": run.status, "score": score}
    return flatten(run.config.model_dump(mode="json")) | facts | {"path": str(run.directory.path)}
