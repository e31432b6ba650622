"""`evaluate.py` and `trl-evaluate`."""

import argparse
import contextlib
import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from transitive_rl.cli.jax_setup import start_only, start_quickly
from transitive_rl.cli.terminal import find_modules_here, plain_errors, print_success
from transitive_rl.console import results
from transitive_rl.datasets.collection import data_label
from transitive_rl.errors import UserError
from transitive_rl.sweeps.find import holds_a_run
from transitive_rl.sweeps.reevaluate import reevaluate
from transitive_rl.training.reevaluation import Request
from transitive_rl.training.run_directory import RunDirectory

KEYS = """keys:
  run=DIR            a run directory, or a sweep's folder for all of its finished runs
  step=N             which checkpoint (default: the latest)
  out=FILE.json      where to write one run's results (default: under DIR/evaluations)
  device=cpu         auto, cpu, gpu or tpu
  eval.episodes=50   for each task; also eval.seed, eval.workers, eval.parallel and eval.videos
                     (default: as in training, without videos)
  eval.planner=graph plan over dataset states; if the data has moved, add data.path=PATH
                     (also eval.planner_nodes)
  policy.samples=64  for policy.kind=rejection; also policy.flow_steps
  policy.stall_noise=0.3  for a run with policy.subgoal_steps
"""


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Evaluate checkpoints.", epilog=KEYS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    overrides = parser.parse_args(argv).overrides
    find_modules_here()
    start_quickly()
    with plain_errors():
        request = Request.parse(overrides)
        if not request.options.run:
            raise UserError("say which run to evaluate: run=DIR")
        path = Path(request.options.run)
        if path.is_dir() and not holds_a_run([file.name for file in path.iterdir()]):
            _evaluate_sweep(path, request)
        else:
            _evaluate_run(RunDirectory(path), request)


def _evaluate_sweep(folder: Path, request: Request) -> None:
    if request.options.out:
        raise UserError("out= is for one run, and a sweep's results go into each run's folder; remove it")
    is_complete = reevaluate(folder, request)
    results.print(f"Compare them with: {shlex.join(['trl-compare', str(folder), '--evaluation', *request.arguments])}")
    if not is_complete:
        sys.exit(1)


def _evaluate_run(run: RunDirectory, request: Request) -> None:
    config = request.applied_to(run.read_config())
    settings = config.eval
    if "planner_nodes" in request.typed and not config.has_planner_nodes:
        raise UserError(f"eval.planner_nodes: {config.unread_settings()['eval.planner_nodes']}; remove it")
    if request.options.data_path and settings.planner == "none":
        raise UserError("data.path: only eval.planner=graph reads the data; remove it")
    if request.options.out:
        _check_out(Path(request.options.out))
    start_only(request.options.device)
    written = request.evaluate(run)
    print_success(written.metrics, settings.episodes, settings.planner == "graph")
    results.print(f"Data: {data_label(run.read_summary()['dataset'])}")
    for name, path in {"Picture": written.picture, "Videos": written.videos, "Results": written.file}.items():
        if path:
            results.print(f"{name}: {path}")


def _check_out(out: Path) -> None:
    """Only an earlier file of this command may be replaced."""
    if out.is_dir():
        raise UserError(f"out={out} is a folder; name a .json file")
    if out.exists():
        with contextlib.suppress(ValueError, TypeError):
            if {"run", "episodes"} <= {*json.loads(out.read_bytes())}:
                return
        raise UserError(f"out={out} exists and is not from trl-evaluate; name another file")
