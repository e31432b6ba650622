"""The record of a run. Imports no JAX."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from transitive_rl.atomic import write_json, write_text
from transitive_rl.config import LOGISTICS, Config, differences, flatten, validate
from transitive_rl.datasets.collection import data_label
from transitive_rl.envs.physics import ORIGINAL, physics_of
from transitive_rl.errors import RunInUse, UserError

FORMAT = 1
# A run may go on with other values of these. The data is known by its fingerprint, so it may move.
RESUMABLE = (*LOGISTICS, "train.steps", "eval.every", "eval.times", "data.path", "data.source", "agent.label")
Row = dict[str, float]


def experiment_name(config: Config) -> str:
    """The method's label and a hash of the settings: the same for runs that differ only in their seed."""
    settings = flatten(config.model_dump(mode="json", exclude_defaults=True), ignore=(*LOGISTICS, "seed"))
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return re.sub(r"[^\w+-]+", "_", config.agent.label.lower()) + f"-{digest[:8]}"


def recorded_physics(config: Config, summary: dict[str, Any]) -> str:
    mujoco = summary.get("versions", {}).get("mujoco")
    return physics_of(config.env.task, mujoco) if mujoco else ORIGINAL


def with_planner(path: Path) -> Path:
    """Where the planner's version of a flat policy's file goes."""
    return path.with_stem(f"{path.stem}-planner")


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self.summary_file = path / "summary.json"
        self.metrics_file = path / "metrics.jsonl"
        self.picture_file = path / "rollouts.png"
        self.values_picture_file = path / "values.png"
        self.checkpoints = path / "checkpoints"

    @classmethod
    def of(cls, config: Config) -> "RunDirectory":
        default = Path(config.sweep_dir, config.env.name, experiment_name(config), f"seed{config.seed}")
        return cls(Path(config.run_dir or default))

    def episodes_file(self, step: int) -> Path:
        return self.path / "episodes" / f"{step}.json"

    def values_file(self, step: int) -> Path:
        return self.path / "values" / f"{step}.json"

    def videos(self, step: int) -> Path:
        return self.path / "videos" / str(step)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The operating system drops the lock with the process, however that ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise RunInUse(f"another process is training in {self.path}; stop it, or choose another run_dir") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def in_use(self) -> bool:
        """Whether a process is training here now."""
        try:
            with self.lock() if self.summary_file.exists() else nullcontext():
                return False
        except RunInUse:
            return True

    def read_summary(self) -> dict[str, Any]:
        try:
            summary = json.loads(self.summary_file.read_bytes())
            stored_format = int(summary["format"])
        except (OSError, ValueError, KeyError, TypeError):
            raise UserError(f"{self.path} is not a run directory: it has no readable summary.json") from None
        if stored_format > FORMAT:
            raise UserError(f"{self.path} has format {stored_format}, from a newer release; upgrade transitive-rl")
        return summary

    def read_config(self) -> Config:
        try:
            values = yaml.load(self.config_file.read_bytes(), yaml.CSafeLoader)
        except yaml.YAMLError:
            raise UserError(f"{self.config_file} is not valid YAML; undo edits to it") from None
        return validate(Config, values, f"{self.config_file}: ")

    def read_rows(self, having: str = "step") -> list[Row]:
        """The complete rows with this key: a writer may be in the middle of the last one, or was killed there."""
        text = self.metrics_file.read_text() if self.metrics_file.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1] if f'"{having}"' in line]

    def title(self, step: int) -> str:
        config = self.read_config()
        data = data_label(self.read_summary()["dataset"])
        return f"{config.agent.label} on {config.env.name}, seed {config.seed}, step {step:,}\n{data}"

    def check_resumable(self, config: Config) -> dict[str, Any] | None:
        """The summary of the run that `config` would continue, or None if there is none. Refuses any other run."""
        if not self.summary_file.exists():
            ours = (self.config_file, self.metrics_file, self.picture_file, self.checkpoints)
            if taken := [path.name for path in ours if path.exists()]:
                raise UserError(f"{self.path} is not a run, but holds a {taken[0]}; choose another run_dir")
            return None
        summary = self.read_summary()
        if not self.config_file.exists():  # Killed between its first two writes.
            return None
        precision = summary["precision"]
        wanted = config.with_precision(precision) if config.train.precision == "auto" else config
        # A decaying learning rate is laid out over the whole run, so such a run cannot be made longer.
        free = tuple(key for key in RESUMABLE if not (key == "train.steps" and config.train.cosine_decay))
        if changed := differences(self.read_config().with_precision(precision), wanted, free):
            listed = ", ".join(f"{key}={old} (not {new})" for key, (old, new) in changed.items())
            raise UserError(f"{self.path} holds a run with {listed}; use those values, or another run_dir")
        if (physics := recorded_physics(config, summary)) != ORIGINAL:
            raise UserError(
                f"{self.path} was scored with {physics}, whose physics differ from OGBench's; score it again with "
                "trl-evaluate, or train anew in another run_dir or sweep_dir"
            )
        if config.train.steps < summary["step"]:
            raise UserError(
                f"{self.path} is already at step {summary['step']}, past train.steps={config.train.steps}; "
                "raise it, or choose another run_dir"
            )
        return summary

    def check_data(self, dataset: dict[str, Any]) -> None:
        stored = self.read_summary()["dataset"]
        if dataset["fingerprint"] != stored["fingerprint"]:
            raise UserError(
                f"{self.path} was trained on other data ({stored['rows']:,} rows, then in {stored['path']}) than "
                f"{dataset['path']} holds now; give that data with data.path=, or choose another run"
            )

    def write_config(self, config: Config) -> None:
        write_text(self.config_file, yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False))

    def update_summary(self, **fields: Any) -> None:
        summary = self.read_summary() if self.summary_file.exists() else {"format": FORMAT}
        write_json(self.summary_file, summary | fields)

    def append_row(self, row: Row) -> None:
        with self.metrics_file.open("a") as file:
            file.write(json.dumps(row, allow_nan=False) + "\n")
            file.flush()
            os.fsync(file.fileno())

    def rewind(self, step: int) -> None:
        """Forget what was recorded after `step`, because it is about to be computed again."""
        rows = self.read_rows()
        for row in rows:
            if row["step"] > step:
                episodes = self.episodes_file(int(row["step"]))
                for file in (episodes, with_planner(episodes), self.values_file(int(row["step"]))):
                    file.unlink(missing_ok=True)
                shutil.rmtree(self.videos(int(row["step"])), ignore_errors=True)
        write_text(self.metrics_file, "".join(json.dumps(row) + "\n" for row in rows if row["step"] <= step))
