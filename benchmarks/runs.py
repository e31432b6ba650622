"""Whole runs and sweeps, as commands, with warm caches."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, heading, program, row, spread, watch
from transitive_rl.training.run_directory import RunDirectory

LAPTOP = ("env=pointmaze-medium", "budget=laptop", "data.source=generated", "wandb.mode=offline")


def sweeps(bench: Bench) -> None:
    heading("Four TD-n runs of `budget=laptop`.", "launcher", "`pack=1`, seconds", "packed", "speed-up")
    sweep = ("-m", *LAPTOP, "agent=td", "agent.n=1,10", "seed=0,1")
    for launcher, choice in {"none": (), "`local`": ("launcher=local",)}.items():
        _seconds(*sweep, *choice, "train.steps=4")
        times = bench.alternate({pack: partial(_seconds, *sweep, *choice, f"pack={pack}") for pack in ("1", "auto")})
        row(launcher, spread(times["1"]), spread(times["auto"]), spread(times["1"] / times["auto"], "×"))


def _seconds(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return watch([program("trl-train"), *arguments, f"sweep_dir={folder}"]).seconds


def beside(bench: Bench) -> None:
    columns = ("seconds", "evaluating", "not updating", "not updating, without evaluations", "lost")
    heading("A laptop run of 50,000 updates with ten evaluations.", *columns)
    _timed_run("train.steps=4")
    rounds = [[_timed_run(*more) for more in ([], ["eval.episodes=0"])] for _ in range(bench.rounds)]
    (seconds, evaluating, idle), (_, _, idle_anyway) = np.transpose(rounds, (1, 2, 0))
    lost = 100 * (idle - idle_anyway) / seconds
    row(spread(seconds), spread(evaluating), spread(idle), spread(idle_anyway), spread(lost, "%"))


def _timed_run(*more: str) -> tuple[float, float, float]:
    """Seconds in all, in evaluations, and outside the updates."""
    with tempfile.TemporaryDirectory() as folder:
        settings = [*LAPTOP, "train.steps=50_000", "eval.times=10", *more, f"run_dir={folder}"]
        seconds, rows = watch([program("trl-train"), *settings]).seconds, RunDirectory(Path(folder)).read_rows()
    steps = np.diff([0, *(each["step"] for each in rows)])
    updating = sum(count / each.get("time/updates_per_second", np.inf) for count, each in zip(steps, rows, strict=True))
    return seconds, sum(each.get("time/evaluation_seconds", 0) for each in rows), seconds - updating
