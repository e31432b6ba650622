"""Finding runs on disk and reading their scores."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from transitive_rl.config import Config
from transitive_rl.console import warn
from transitive_rl.errors import UserError
from transitive_rl.sweeps.job import FOLDER, Job
from transitive_rl.training.run_directory import RunDirectory

LAST_EVALUATIONS = 3
PLANNED = " with planner"
RULE = "the mean success of a run's last three evaluations, or of as many as it has"


@dataclass(frozen=True)
class Run:
    directory: RunDirectory
    config: Config
    status: str  # finished, unfinished, failed or missing
    detail: str = ""
    summary: dict[str, Any] = field(default_factory=dict)  # Empty for a run that never began.
    curve: dict[int, float] = field(default_factory=dict)  # Success in % by step.

    @property
    def score(self) -> float:
        return float(np.mean(list(self.curve.values())[-LAST_EVALUATIONS:]))

    def last_values(self) -> dict[str, Any] | None:
        """The value diagnostics of the last evaluation. The planner's view of a run would only repeat them."""
        file = self.directory.values_file(max(self.curve))
        return json.loads(file.read_bytes()) if file.exists() and self.config.eval.planner == "none" else None


def find_runs(folders: Sequence[Path]) -> list[Run]:
    """Every run under these folders, once; and those that a sweep there planned and did not begin."""
    found: set[Path] = set()
    notes: set[Path] = set()
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder; give run directories, or folders that hold them")
        for place, children, files in os.walk(folder, followlinks=True):
            notes.update(Path(place, FOLDER).resolve().glob("job-*.json") if FOLDER in children else ())
            is_run = {"summary.json", "config.yaml"} <= set(files)
            if is_run:
                found.add(Path(place).resolve())
            children[:] = [] if is_run else [child for child in children if not child.startswith(".")]
    runs = {}
    for path in sorted(found):
        with _skipped_if_damaged(path):
            runs[path] = _read(RunDirectory(path))
    jobs = []
    for note in sorted(notes):
        with _skipped_if_damaged(note):
            jobs.append(Job.read(note))
    for job in jobs:
        run = runs.get(job.run.path)
        if job.run.path not in found and job.run.summary_file.exists():
            continue  # It lies outside the folders that were asked for.
        if run is None:
            runs[job.run.path] = Run(job.run, job.config, "failed" if job.error else "missing", job.error or "")
        elif run.status == "unfinished" and job.error:
            runs[job.run.path] = Run(job.run, run.config, "failed", job.error, run.summary)
    if not runs:
        raise UserError(f"found no run in {', '.join(map(str, folders))}; give the sweep_dir or run_dir of a training")
    return [view for run in runs.values() for view in _views(run)]


@contextmanager
def _skipped_if_damaged(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, KeyError, ValueError) as error:
        warn(f"left out {path}, which cannot be read: {error}")


def _views(run: Run) -> list[Run]:
    """A run that also planned counts as two: its flat policy, and that policy with the planner."""
    config = run.config
    if config.eval.planner == "none":
        return [run]
    flat = config.model_copy(update={"eval": config.eval.model_copy(update={"planner": "none"})})
    labelled = config.model_copy(
        update={"agent": config.agent.model_copy(update={"label": config.agent.label + PLANNED})}
    )
    return [replace(run, config=flat), replace(run, config=labelled, curve=_curve(run.directory, "planner/success"))]


def _curve(directory: RunDirectory, key: str) -> dict[int, float]:
    return {int(row["step"]): 100 * row[key] for row in directory.read_rows(having=key)}


def _read(directory: RunDirectory) -> Run:
    summary = directory.read_summary()
    config = directory.read_config().with_precision(summary["precision"])
    status, detail = {
        "finished": ("finished", ""),
        "failed": ("failed", summary.get("error") or ""),
        "running": ("unfinished", f"at step {summary['step']:,} of {config.train.steps:,}"),
    }[summary["status"]]
    return Run(directory, config, status, detail, summary, _curve(directory, "eval/success"))
