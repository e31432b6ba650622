"""`evaluate.py` and `trl-evaluate`."""

import argparse
import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from transitive_rl.atomic import write_json
from transitive_rl.cli.jax_setup import start_only, start_quickly
from transitive_rl.cli.terminal import find_modules_here, plain_errors, print_success
from transitive_rl.config import EvalConfig
from transitive_rl.console import results
from transitive_rl.datasets.collection import data_label
from transitive_rl.errors import UserError
from transitive_rl.evaluation.picture import draw_rollouts
from transitive_rl.evaluation.video import film_episodes
from transitive_rl.identity.code import current_code, simulator_code
from transitive_rl.schema import Device, Settings, UserPath, flatten, validate
from transitive_rl.training.provenance import provenance
from transitive_rl.training.run_directory import RunDirectory, with_planner

EPISODES_IF_NONE = 15
KEYS = """keys:
  run=DIR            the run directory
  step=N             which checkpoint (default: the latest)
  out=FILE.json      where to write the results (default: under DIR/evaluations)
  device=cpu         auto, cpu, gpu or tpu
  eval.episodes=50   for each task; also eval.seed, eval.workers, eval.parallel and eval.videos
                     (default: as in training, without videos)
  eval.planner=graph plan over dataset states; if the data has moved, add data.path=PATH
  policy.samples=64  for policy.kind=rejection; also policy.flow_steps
"""


class Request(Settings):
    run: UserPath
    step: PositiveInt | None = None
    out: UserPath | None = None
    device: Device = "auto"
    data_path: UserPath | None = Field(None, alias="data.path")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Evaluate a checkpoint.", epilog=KEYS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    pairs = (override.partition("=") for override in parser.parse_args(argv).overrides)
    values = {key: None if value == "null" else value.strip("'\"") for key, _, value in pairs}
    find_modules_here()
    start_quickly()
    with plain_errors():
        if "run" not in values:
            raise UserError("say which run to evaluate: run=DIR")
        parts = ("agent", "policy", "network", "train", "env", "seed")
        acting = {key: values.pop(key) for key in list(values) if key.startswith(parts)}
        request = validate(Request, {key: value for key, value in values.items() if not key.startswith("eval.")})
        run = RunDirectory(Path(request.run))
        config = run.read_config()
        defaults = config.eval.model_dump() | {
            "episodes": config.eval.episodes or EPISODES_IF_NONE,
            "videos": 0,
            "workers": None,
        }
        typed = {key.removeprefix("eval."): value for key, value in values.items() if key.startswith("eval.")}
        settings = validate(EvalConfig, defaults | typed, "eval.")
        if request.data_path and settings.planner == "none":
            raise UserError("data.path: only eval.planner=graph reads the data; remove it")
        if request.out:
            _check_out(Path(request.out))
        start_only(request.device)
        _evaluate(request, run, settings, acting)


def _check_out(out: Path) -> None:
    """Only an earlier file of this command may be replaced."""
    if out.is_dir():
        raise UserError(f"out={out} is a folder; name a .json file")
    if out.exists():
        with contextlib.suppress(ValueError, TypeError):
            if {"run", "episodes"} <= {*json.loads(out.read_bytes())}:
                return
        raise UserError(f"out={out} exists and is not from trl-evaluate; name another file")


def _evaluate(request: Request, run: RunDirectory, settings: EvalConfig, acting: dict[str, Any]) -> None:
    import jax

    from transitive_rl.training.devices import devices_of_kind
    from transitive_rl.training.stored import load_agent

    device = devices_of_kind(request.device, "device")[0]
    with jax.default_device(device):
        stored = load_agent(run.path, request.step, acting)
        seed = stored.episode_seed(settings)
        acting = {key: value for key, value in flatten(stored.config.model_dump()).items() if key in acting}
        changes = "".join(f"-{key.rpartition('.')[2]}{value}" for key, value in acting.items())
        default = run.evaluations / f"step{stored.step}-seed{seed}-episodes{settings.episodes}{changes}.json"
        out = Path(request.out or (with_planner(default) if settings.planner == "graph" else default))
        out.parent.mkdir(parents=True, exist_ok=True)  # An unwritable place shows now, not after the episodes.
        evaluation = stored.evaluate(settings, request.data_path)
    config, environment = stored.config, stored.config.environment
    context: dict[str, Any] = {
        "run": str(run.path),
        "step": stored.step,
        "eval_seed": seed,
        "device": device.device_kind,
        "acting": acting,
        "simulator_code": simulator_code(config),
    }
    context |= {"dataset": run.read_summary()["dataset"], "goals": config.env.goals, "code": current_code(config)}
    context |= provenance(config.agent.implementation)
    write_json(out, evaluation.record(**context))
    print_success(evaluation.metrics, settings.episodes, evaluation.planned)
    results.print(f"Data: {data_label(context['dataset'])}")
    if environment.has_maze:
        picture = out.with_name(f"{out.stem}-rollouts.png")
        draw_rollouts(evaluation, environment.maze(), run.title(stored.step), picture)
        results.print(f"Picture: {picture}")
    folder = out.with_name(f"{out.stem}-videos")
    if videos := film_episodes(evaluation, environment, stored.agent.spaces, seed, settings.videos, folder):
        results.print(f"Videos: {videos[0].parent}")
    results.print(f"Results: {out}")
