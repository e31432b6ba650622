"""One run of a sweep, and the sweep's note of it. Imports no JAX."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from transitive_rl.atomic import write_json
from transitive_rl.config import Config
from transitive_rl.errors import Damaged, refuse_newer
from transitive_rl.training.migrations import stored_config
from transitive_rl.training.run_directory import RunDirectory

FORMAT = 3
FOLDER = ".sweep"


@dataclass(frozen=True)
class Job:
    """The note is written before the sweep starts, so that a run that never began, or that crashed, is known."""

    config: Config
    name: str  # The overrides that tell it from the sweep's other jobs.
    run: RunDirectory
    note_file: Path

    @classmethod
    def of(cls, config: Config, name: str) -> "Job":
        run = RunDirectory.of(config)
        key = hashlib.sha256(os.path.relpath(run.path, config.sweep_dir).encode()).hexdigest()[:12]
        return cls(config, name, run, Path(config.sweep_dir, FOLDER, f"job-{key}.json"))

    @classmethod
    def read(cls, note_file: Path) -> "Job":
        try:
            note = json.loads(note_file.read_bytes())
            refuse_newer(note_file, note["format"], FORMAT)
            run = RunDirectory((note_file.parents[1] / note["run_dir"]).resolve())
            return cls(stored_config(note["config"] | {"recipe": note.get("recipe")}), note["name"], run, note_file)
        except (ValueError, KeyError, TypeError):
            raise Damaged(f"{note_file} is damaged; repeat the sweep's command to write it again") from None

    @property
    def log_file(self) -> Path:
        return self.note_file.with_suffix(".log")

    @property
    def error(self) -> str | None:
        """Why its latest attempt failed."""
        return json.loads(self.note_file.read_bytes())["error"]

    def write_note(self, error: str | None = None) -> None:
        note = {
            "format": FORMAT,
            "name": self.name,
            "error": error,
            "run_dir": os.path.relpath(self.run.path, self.note_file.parents[1]),  # The sweep's folder may move.
            "recipe": self.config.recipe and self.config.recipe.model_dump(),
            "config": self.config.model_dump(mode="json"),
        }
        write_json(self.note_file, note)

    def status(self) -> tuple[str, str]:
        """finished, failed, unfinished or not started; and a detail."""
        if error := self.error:
            return "failed", error
        summary = self.run.read_summary() if self.run.summary_file.exists() else {}
        if summary.get("status") == "finished" and summary["step"] == self.config.train.steps:
            scores = {"success": summary["success"], "with the planner": summary.get("planner_success")}
            return "finished", ", ".join(f"{name} {score:.1%}" for name, score in scores.items() if score is not None)
        return ("unfinished", f"at step {summary['step']:,}") if summary else ("not started", "")
