"""Rows a second from `trl-data generate` and from OGBench's scripts, as whole commands."""

import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Bench, heading, program, row, speedup, spread, watch
from transitive_rl.envs.catalog import Task, find_task

CASES = {"pointmaze-medium-navigate-v0": 200, "puzzle-4x5-play-v0": 40}  # Episodes; both add a tenth for validation.


def run(bench: Bench) -> None:
    heading("Generation, start-up included.", "dataset", "rows/s", "OGBench's script", "speed-up")
    for name, episodes in CASES.items():
        timers = {"ours": partial(_ours, name, episodes)}
        if bench.ogbench and bench.peer:
            timers["peer"] = partial(_script, bench.ogbench, bench.peer.python, find_task(name), episodes)
        times = bench.alternate(timers)
        rates = {who: spread(1.1 * episodes * 1001 / seconds) for who, seconds in times.items()}
        row(name, rates["ours"], rates.get("peer", ""), speedup(times, "ours"))


def _ours(name: str, episodes: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        return watch([program("trl-data"), "generate", name, "--episodes", episodes, "--out", out]).seconds


def _script(checkout: Path, python: Path, task: Task, episodes: int) -> float:
    script, noise = ("generate_locomaze.py", 0.5) if task.has_maze else ("generate_manipspace.py", 0.1)
    with tempfile.TemporaryDirectory() as out:
        flags = [f"--env_name={task.environment}-v0", f"--dataset_type={task.behaviour}", f"--noise={noise}"]
        flags += [f"--num_episodes={episodes}", f"--save_path={out}{os.sep}data.npz"]
        variables = ["env", f"PYTHONPATH={checkout / 'impls'}", "MUJOCO_GL=disable"]
        return watch([*variables, python, checkout / "data_gen_scripts" / script, *flags]).seconds
