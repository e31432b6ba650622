"""Rows a second from `trl-data generate` and from OGBench's scripts, as whole commands."""

import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Bench, heading, program, row, speedup, spread, watch
from transitive_rl.datasets.ogbench.protocols import protocol
from transitive_rl.envs.ogbench.catalog import Task, find_task

# The larger number of episodes. A tenth as many are added for validation.
CASES = {
    "pointmaze-medium-navigate-v0": 200,
    "antmaze-large-navigate-v0": 200,
    "humanoidmaze-medium-navigate-v0": 200,
    "puzzle-4x5-play-v0": 40,
}


def run(bench: Bench) -> None:
    heading("Generation, start-up included.", "dataset", "episodes", "rows/s", "OGBench's script", "speed-up")
    for name, episodes in [(name, count) for name, most in CASES.items() for count in (most // 10, most)]:
        timers = {"ours": partial(_ours, name, episodes)}
        task = find_task(name)
        if bench.ogbench and not task.walker_body:  # For legs, its script needs OGBench's own walkers.
            timers["peer"] = partial(_script, bench.ogbench.folder, bench.ogbench.python, task, episodes)
        times = bench.alternate(timers)
        rates = {who: spread(1.1 * episodes * protocol(task).rows / seconds) for who, seconds in times.items()}
        row(name, episodes, rates["ours"], rates.get("peer", ""), speedup(times, "ours"))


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
