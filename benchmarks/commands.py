"""The commands as users meet them: start-up, memory, and comparing many runs."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.harness import Bench, heading, program, row, spread, watch
from transitive_rl.cli.compose import load_config
from transitive_rl.cli.expand import expand
from transitive_rl.sweeps.execute import run_here
from transitive_rl.sweeps.job import Job
from transitive_rl.training.run_directory import RunDirectory
from transitive_rl.training.train import train


class Swept(NamedTuple):
    """Beside the eight methods of `experiment=td_n`."""

    seeds: int
    settings: tuple[str, ...] = ()


OFFLINE = "wandb.mode=offline"
SELECT = "--select agent.expectile,agent.lam --select-seeds 0,1"
SWEEPS = {
    "96: 8 methods, 12 seeds": Swept(12),
    "1,000: 8 methods, 125 seeds": Swept(125),
    "1,000: 200 settings, 5 seeds": Swept(5, ("agent.expectile=0.5,0.6,0.7,0.8,0.9", "agent.lam=0,0.1,0.5,1,2")),
}


def startup(bench: Bench) -> None:
    heading("Start-up, with warm caches.", "command", "seconds")
    timers: dict[str, Callable[[], float]] = {
        "`--help`": lambda: watch([program("trl-train"), "--help"]).seconds,
        "an unknown key": lambda: watch([program("trl-train"), "agent.lamda=1"], expected_code=1).seconds,
        "`agent=td agent.n=0`": lambda: watch([program("trl-train"), "agent=td", "agent.n=0"], expected_code=1).seconds,
        "first update of `env=quickstart`": _first_update,
        "first update of `env=puzzle-4x5`, 100,000 rows": partial(
            _first_update, "env=puzzle-4x5", f"data.path={bench.config('env=puzzle-4x5').data.path}"
        ),
    }
    for timer in timers.values():
        timer()
    for name, seconds in bench.alternate(timers).items():
        row(name, spread(seconds))


def _first_update(*overrides: str) -> float:
    """Until its row of metrics is on disk, which is a little later than the update."""
    with tempfile.TemporaryDirectory() as folder:
        started, run = time.perf_counter(), RunDirectory(Path(folder))
        command = [str(program("trl-train")), *overrides, OFFLINE, "train.log_every=1", f"run_dir={folder}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while not run.read_rows():
                assert process.poll() is None, command
                time.sleep(0.02)
            seconds = time.perf_counter() - started
            process.terminate()
        return seconds


def memory(bench: Bench) -> None:
    heading("Resident memory, simulators and wandb included.", "work", "result")
    with tempfile.TemporaryDirectory() as folder:
        train = [program("trl-train"), OFFLINE, f"sweep_dir={folder}"]
        quickstart = [*train, "-m", "experiment=quickstart", "launcher=local"]
        usage = watch(["env", f"XDG_CACHE_HOME={folder}/cache", *quickstart])
        row("the quickstart, from cold caches", f"{usage.seconds:.0f} s, peak {usage.megabytes.max():,.0f} MB")
        usage = watch(["taskset", "-c", "0", *train, "train.steps=100_000", "eval.times=10", "eval.episodes=2"])
        peaks = ", ".join(f"{part.max():,.0f}" for part in np.array_split(usage.megabytes, 4))
        row("100,000 updates on one core: the peak in each quarter", f"{peaks} MB")
        row(
            "twenty runs in one process",
            subprocess.check_output([sys.executable, "-m", __name__, folder], text=True).strip(),
        )


def _twenty_runs(folder: str) -> None:
    process, readings = psutil.Process(), []
    for job in expand(
        [OFFLINE, f"sweep_dir={folder}/twenty", "seed=range(20)", "train.steps=100", "eval.episodes=1", "eval.times=1"]
    ):
        run_here([job])
        readings.append(f"{process.memory_info().rss / 1e6:,.0f} MB and {process.num_fds()} open files")
    ids = {path.name for path in Path(folder, "twenty").rglob("run-*.wandb")}
    print(f"after 5: {readings[4]}; after 10: {readings[9]}; after 20: {readings[19]}; {len(ids)} wandb runs")


def compare(bench: Bench) -> None:
    heading("Copies of a run with 200 rows of metrics, as a sweep.", "runs", "command", "seconds")
    with tempfile.TemporaryDirectory() as folder:
        settings = ["wandb.mode=disabled", "train.steps=200", "train.log_every=1", "eval.times=10", "eval.episodes=1"]
        model = train(load_config([*settings, f"run_dir={folder}/model"]))
        for number, (size, swept) in enumerate(SWEEPS.items()):
            sweep = f"{folder}/{number}"
            for job in expand([*settings, "experiment=td_n", *swept.settings, f"sweep_dir={sweep}"]):
                for seed in range(swept.seeds):
                    copy = Job.of(job.config.model_copy(update={"seed": seed}), f"{job.name} seed={seed}")
                    unread = shutil.ignore_patterns("checkpoints", "*.png", "episodes")
                    shutil.copytree(model.path, copy.run.path, ignore=unread)
                    copy.run.update_summary(recipe=job.config.recipe and job.config.recipe.model_dump())
                    copy.run.write_config(copy.config)
                    copy.write_note()
            commands = ["trl-status", "trl-compare", *(["trl-compare " + SELECT] if swept.settings else [])]
            timers = {command: partial(_seconds_on, sweep, *command.split()) for command in commands}
            for command, seconds in bench.alternate(timers).items():
                row(size, f"`{command}`", spread(seconds))


def _seconds_on(folder: str, name: str, *options: str) -> float:
    return watch([program(name), folder, *options]).seconds


if __name__ == "__main__":
    _twenty_runs(sys.argv[1])
