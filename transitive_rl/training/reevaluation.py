"""What `evaluate.py` is asked for, and the file that holds the answer. Imports no JAX until it evaluates."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, PositiveInt

from transitive_rl.atomic import write_json
from transitive_rl.config import PLANNER_NODES, Config, EvalConfig, keys_with
from transitive_rl.errors import Damaged, UserError, refuse_newer
from transitive_rl.evaluation.evaluator import FORMAT
from transitive_rl.identity.code import current_code, simulator_code
from transitive_rl.schema import Device, Role, Settings, UserPath, flatten, validate
from transitive_rl.training.provenance import provenance
from transitive_rl.training.run_directory import RunDirectory, with_planner

EPISODES_IF_NONE = 15
SETTINGS = ("agent", "policy", "network", "train", "env", "seed")
SCORING = ("episodes", "seed", "planner", "planner_nodes")  # The keys under `eval` that change a score.


class Options(Settings):
    run: UserPath | None = None
    step: PositiveInt | None = None
    out: UserPath | None = None
    device: Device = "auto"
    data_path: UserPath | None = Field(None, alias="data.path")


@dataclass(frozen=True)
class Request:
    options: Options
    typed: dict[str, Any]  # The `eval.` keys, without that prefix.
    acting: dict[str, Any]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Request":
        pairs = (argument.partition("=") for argument in arguments)
        values = {key: None if value == "null" else value.strip("'\"") for key, _, value in pairs}
        acting = {key: values.pop(key) for key in list(values) if key.startswith(SETTINGS)}
        typed = {key.removeprefix("eval."): values.pop(key) for key in list(values) if key.startswith("eval.")}
        check_acting(acting)
        return cls(validate(Options, values), typed, acting)

    @property
    def arguments(self) -> list[str]:
        """Those that decide the scores."""
        typed = {f"eval.{key}": value for key, value in self.typed.items() if key in SCORING}
        step = {"step": self.options.step} if self.options.step else {}
        return [f"{key}={'null' if value is None else value}" for key, value in (step | typed | self.acting).items()]

    def applied_to(self, config: Config) -> Config:
        """What is not typed is as in training, but for the videos and the workers."""
        defaults = {"episodes": config.eval.episodes or EPISODES_IF_NONE, "videos": 0, "workers": None}
        settings = validate(EvalConfig, config.eval.model_dump() | defaults | self.typed, "eval.")
        if not settings.episodes:
            raise UserError("eval.episodes=0 leaves nothing to evaluate; give 1 or more")
        return (config.changed(self.acting) if self.acting else config).model_copy(update={"eval": settings})

    def parts_for(self, config: Config, summary: Mapping[str, Any]) -> list["Request"]:
        """For a run of a sweep, with only the keys that it reads. As in training, one that plans also plays flat."""
        acting = {key: value for key, value in self.acting.items() if _reads(key, config, summary)}
        plans = self.applied_to(config).eval.planner == "graph" and _has_values(config, summary)
        options = self.options.model_copy(update={"step": self.options.step or summary["step"]})
        planners = ["none", "graph"] if plans else ["none"]
        return [Request(options, self.typed | {"planner": planner}, acting) for planner in planners]

    def file(self, run: RunDirectory, config: Config, step: int | None = None) -> Path:
        applied = self.applied_to(config)
        changes = "".join(f"-{key.rpartition('.')[2]}{value}" for key, value in self._acting_of(applied).items())
        if applied.has_planner_nodes and applied.eval.planner_nodes != PLANNER_NODES:
            changes += f"-nodes{applied.eval.planner_nodes}"
        name = f"step{step or self.options.step}-seed{applied.episode_seed}-episodes{applied.eval.episodes}{changes}"
        file = run.evaluations / f"{name}.json"
        return with_planner(file) if applied.eval.planner == "graph" else file

    def with_workers(self, count: int) -> "Request":
        return replace(self, typed={"workers": count} | self.typed)

    def _acting_of(self, config: Config) -> dict[str, Any]:
        settings = flatten(config.model_dump()) if self.acting else {}
        return {key: value for key, value in settings.items() if key in self.acting}

    def evaluate(self, run: RunDirectory) -> "Written":
        import jax

        from transitive_rl.evaluation.picture import draw_rollouts
        from transitive_rl.evaluation.video import film_episodes
        from transitive_rl.training.devices import devices_of_kind
        from transitive_rl.training.stored import load_agent

        device, trained = devices_of_kind(self.options.device, "device")[0], run.read_config()
        applied = self.applied_to(trained)
        with jax.default_device(device):
            stored = load_agent(run.path, self.options.step, self.acting)
            out = Path(self.options.out or self.file(run, trained, stored.step))
            out.parent.mkdir(parents=True, exist_ok=True)  # An unwritable place shows now, not after the episodes.
            evaluation = stored.evaluate(applied.eval, self.options.data_path)
        environment, seed = trained.environment, applied.episode_seed
        context = {"run": str(run.path), "step": stored.step, "eval_seed": seed, "device": device.device_kind}
        context |= {"acting": self._acting_of(applied), "dataset": run.read_summary()["dataset"]}
        context |= {
            "goals": trained.env.goals,
            "simulator_code": simulator_code(trained),
            "code": current_code(applied),
        }
        if applied.has_planner_nodes:
            context["planner_nodes"] = applied.eval.planner_nodes
        write_json(out, evaluation.record(**context, **provenance(trained.agent.implementation)))
        picture = out.with_name(f"{out.stem}-rollouts.png") if environment.has_maze else None
        if picture:
            draw_rollouts(evaluation, environment.maze(), run.title(stored.step), picture)
        folder = out.with_name(f"{out.stem}-videos")
        videos = film_episodes(evaluation, environment, stored.agent.spaces, seed, applied.eval.videos, folder)
        return Written(evaluation.metrics, evaluation.success, out, picture, folder if videos else None)


class Written(NamedTuple):
    metrics: dict[str, float]
    success: float
    file: Path
    picture: Path | None
    videos: Path | None


def check_acting(acting: Mapping[str, Any]) -> None:
    free = keys_with(Role.ACTING)
    for key in acting.keys() - {*free}:
        raise UserError(f"{key} is fixed by the run's training; only these can change: {', '.join(free)}")


def read_evaluation(file: Path) -> dict[str, Any]:
    """Its `success` must be that of its episodes."""
    try:
        record = json.loads(file.read_bytes())
        refuse_newer(file, record["format"], FORMAT)
        outcomes = [episode["success"] for episode in record["episodes"]]
        if abs(sum(outcomes) / len(outcomes) - record["success"]) < 1e-9:
            return record
    except (ValueError, KeyError, TypeError, ZeroDivisionError):
        pass
    raise Damaged(f"{file} is damaged or was edited; repeat trl-evaluate")


def _reads(acting_key: str, config: Config, summary: Mapping[str, Any]) -> bool:
    """An older run does not list the key as unused."""
    policy = config.policy
    parts = {"policy.stall_noise": bool(policy.subgoal_steps), "policy.temperature": policy.kind != "rejection"}
    return parts.get(acting_key, policy.kind == "rejection") and acting_key not in summary.get("unused", ())


def _has_values(config: Config, summary: Mapping[str, Any]) -> bool:
    """From the record, because the agent's class would import JAX. Format 1 does not list the unused keys."""
    if "unused" not in summary:
        return config.agent.name not in ("bc", "fbc")
    return not {"policy.alpha", "policy.beta", "policy.samples"} <= {*summary["unused"]}  # A critic reads one of them.
