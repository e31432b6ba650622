"""What several test files need."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np

from transitive_rl.agents.batches import Rows
from transitive_rl.cli.compose import load_config
from transitive_rl.datasets.shards import index_trajectories
from transitive_rl.datasets.window import to_device
from transitive_rl.evaluation.evaluator import Evaluation, Outcome
from transitive_rl.training.checkpoints import as_arrays
from transitive_rl.training.stored import load_agent
from transitive_rl.training.train import train

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests/data"
POINTMAZE = DATA / "pointmaze-medium-navigate-v0.npz"
PUZZLE = DATA / "puzzle-4x5-play-v0.npz"
SMALL = ["network.depth=2", "network.width=16", "train.batch_size=32", "wandb.mode=disabled", "eval.episodes=0"]
TINY = [*SMALL, f"data.path='{POINTMAZE}'", "train.steps=20", "eval.times=1", "eval.workers=1"]


def train_tiny(run_dir, *overrides):
    return train(load_config([*TINY, f"run_dir='{run_dir}'", *overrides]))


def quick_evaluation(evaluator, actor, *_):
    """Its outcomes change with the parameters, so each step has its own score, and it needs no simulator."""
    random = np.random.default_rng(np.asarray(actor.params["policy"]["output"]["bias"]).view(np.uint32))
    return Evaluation([Outcome(1 + n % 5, n, random.random() < 0.5, 1) for n in range(500)], {})


def start(script, *arguments, env=None, **options):
    """One of the commands, as a user starts it."""
    program = [sys.executable, ROOT / script] if script.endswith(".py") else [Path(sys.executable).with_name(script)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*program, *map(str, arguments)], env=os.environ | (env or {}), **pipes, **options)


def finish(process):
    """The exit code, and all that it printed."""
    try:
        output, _ = process.communicate(timeout=400)
    finally:
        process.kill()
    return process.returncode, output


def succeed(script, *arguments, **options):
    code, output = finish(start(script, *arguments, **options))
    assert code == 0, output
    return output


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, finish(process)[1]
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read_json(path):
    return json.loads(path.read_text())


def untimed_rows(run):
    return [{key: value for key, value in row.items() if not key.startswith("time/")} for row in run.read_rows()]


def assert_same_state(first, second):
    jax.tree.map(np.testing.assert_array_equal, *(as_arrays(load_agent(run).state) for run in (first, second)))


def dataset_of(lengths, states=None, action_size=1):
    """Trajectories of these lengths. By default a state is its own row number."""
    size = sum(lengths)
    ends = np.isin(np.arange(size), np.cumsum(lengths) - 1)
    states = np.arange(size)[:, None] if states is None else states
    return to_device(index_trajectories(np.float32(states), np.zeros((size, action_size), np.float32), ends))


def rows(*numbers):
    """These rows of one trajectory, with a point's sizes and all zeros."""
    zeros = np.zeros((len(numbers), 2), np.float32)
    return Rows(jax.numpy.array(numbers), zeros, zeros, zeros)


def zeros_like_params(agent):
    """Its parameters and their slow copy. With all zeros, a network's output is its last bias."""
    shapes = jax.eval_shape(agent.init, jax.random.key(0))
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes)


def files_of(run):
    return {path: path.read_bytes() for path in run.path.rglob("*") if path.is_file() and path.name != ".lock"}


def arrays_of(path):
    with np.load(path) as file:
        return dict(file)


def write_shards(folder, sizes=(3003, 1001, 2002, 1001, 3003)):
    """The pointmaze sample, cut into shards."""
    folder.mkdir(exist_ok=True)
    arrays = arrays_of(POINTMAZE)
    for number, (size, end) in enumerate(zip(sizes, np.cumsum(sizes), strict=True)):
        part = {key: values[end - size : end] for key, values in arrays.items()}
        np.savez_compressed(folder / f"{POINTMAZE.stem}-{number:03d}.npz", **part)
    return folder
