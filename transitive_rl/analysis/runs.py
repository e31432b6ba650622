"""Finding runs on disk and reading their scores."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from transitive_rl.config import Config, Recipe
from transitive_rl.console import warn
from transitive_rl.errors import Damaged, UserError
from transitive_rl.sweeps.job import FOLDER, Job
from transitive_rl.training.run_directory import RunDirectory

PLANNED = " with planner"
RULE = "the mean success of a run's last three evaluations, or of as many as it has"


@dataclass(frozen=True)
class Run:
    directory: RunDirectory
    config: Config
    status: str  # finished, unfinished, failed, damaged or missing
    detail: str = ""
    summary: dict[str, Any] = field(default_factory=dict)  # Empty for a run that never began.
    curve: dict[int, float] = field(default_factory=dict)  # Success in % by step.

    @property
    def score(self) -> float:
        return float(np.mean(list(self.curve.values())[-len(self.config.scored_steps) :]))

    @property
    def recipe(self) -> Recipe | None:
        """None in format 1."""
        return Recipe(**self.summary["recipe"]) if "recipe" in self.summary else self.config.recipe

    def last_values(self) -> dict[str, Any] | None:
        """The value diagnostics of the last evaluation. The planner's view of a run would only repeat them."""
        file = self.directory.values_file(max(self.curve))
        try:
            return json.loads(file.read_bytes()) if file.exists() and self.config.eval.planner == "none" else None
        except ValueError:
            warn(f"{file} is damaged, and is left out of the figures")
            return None


def find_runs(folders: Sequence[Path], on_unreadable: Callable[[str], None] = warn) -> list[Run]:
    """Every run under these folders, once; and those that a sweep there planned and did not begin."""
    found, notes = _search(folders)
    runs: dict[Path, Run] = {}
    unreadable: dict[Path, str] = {}
    for path in sorted(found):
        try:
            runs[path] = _read(RunDirectory(path))
        except (UserError, KeyError, ValueError) as error:
            unreadable[path] = str(error)
    for note in sorted(notes):
        try:
            job = Job.read(note)
        except UserError as error:
            unreadable[note] = str(error)
            continue
        path = job.run.path
        if path in unreadable:
            runs[path] = Run(job.run, job.config, "damaged", unreadable.pop(path))
        elif path not in found and not job.run.summary_file.exists():  # Otherwise it lies outside these folders.
            runs[path] = Run(job.run, job.config, "failed" if job.error else "missing", job.error or "")
        elif path in runs and runs[path].status == "unfinished" and job.error:
            runs[path] = replace(runs[path], status="failed", detail=job.error)
    for path, cause in unreadable.items():
        on_unreadable(f"left out {path}: {cause}")
    if not runs:
        causes = "; ".join(unreadable.values()) or "give the sweep_dir or run_dir of a training"
        raise UserError(f"found no run in {', '.join(map(str, folders))} that can be read; {causes}")
    return [view for run in runs.values() for view in _views(run)]


def _search(folders: Sequence[Path]) -> tuple[set[Path], set[Path]]:
    """The run directories and the sweeps' notes. Links are followed, but no folder is entered twice."""
    found: set[Path] = set()
    notes: set[Path] = set()
    visited: set[Path] = set()
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder; give run directories, or folders that hold them")
        for name, children, files in os.walk(folder, followlinks=True):
            place = Path(name).resolve()
            notes.update((place / FOLDER).glob("job-*.json") if FOLDER in children else ())
            if len({"summary.json", "config.yaml", "metrics.jsonl"} & {*files}) > 1:
                found.add(place)
            is_done = place in found or place in visited
            children[:] = [] if is_done else [child for child in children if not child.startswith(".")]
            visited.add(place)
    return found, notes


def _views(run: Run) -> list[Run]:
    """A run that also planned counts as two: its flat policy, and that policy with the planner."""
    config = run.config
    if config.eval.planner == "none":
        return [run]
    flat = config.model_copy(update={"eval": config.eval.model_copy(update={"planner": "none"})})
    labelled = config.model_copy(
        update={"agent": config.agent.model_copy(update={"label": config.agent.label + PLANNED})}
    )
    planned = _curve(run.directory, config, "planner/success") if run.curve else {}
    return [replace(run, config=flat), replace(run, config=labelled, curve=planned)]


def _curve(directory: RunDirectory, config: Config, key: str) -> dict[int, float]:
    """Only the evaluations that an unbroken run has. A run that was made longer has others too."""
    return {
        int(row["step"]): 100 * row[key] for row in directory.read_rows(key) if config.evaluates_at(int(row["step"]))
    }


def _read(directory: RunDirectory) -> Run:
    summary, config = directory.read_summary(), directory.read_config()
    status, detail = {
        "finished": ("finished", ""),
        "failed": ("failed", summary.get("error") or ""),
        "running": ("unfinished", f"at step {summary['step']:,} of {config.train.steps:,}"),
    }[summary["status"]]
    try:
        curve = _curve(directory, config, "eval/success")
        if status == "finished" and not curve.keys() >= {*config.scored_steps}:
            directory.check_complete(config)
    except Damaged as damage:
        return Run(directory, config, "damaged", str(damage), summary)
    return Run(directory, config, status, detail, summary, curve)
