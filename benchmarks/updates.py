"""Time for an update, sampling included."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.harness import Bench, heading, row, speedup, spread
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.config import Config
from transitive_rl.datasets.sources import obtain
from transitive_rl.datasets.window import to_device
from transitive_rl.networks.kernels import jit, product
from transitive_rl.training.learner import Learner, unit_scale

SIZES = {
    "3×64, batch 256, humanoidmaze": ("env=humanoidmaze-medium", "budget=laptop"),
    "3×512, batch 1024, humanoidmaze": ("env=humanoidmaze-medium",),
    "4×1024, batch 1024, puzzle-4x5": ("env=puzzle-4x5", "data.recipe_rows=null"),
}
TARGET_PASSES = {"trl": 2, "td": 1, "mc": 0}
PRECISIONS = ("float32", "mixed")
SECONDS = 0.6  # For one measurement.


def run(bench: Bench) -> None:
    rates = {precision: _matrix_rate(precision) for precision in PRECISIONS}
    listed = ", ".join(f"{rate / 1e9:,.0f} GFLOP/s in {precision}" for precision, rate in rates.items())
    columns = ("size", "agent", "precision", "ms", "share of the matrix rate", "speed-up")
    heading(f"Updates. Matrix rate: {listed}.", *columns)
    for size, overrides in SIZES.items():
        configs = {
            f"{agent} | {precision}": bench.config(*overrides, f"agent={agent}", f"train.precision={precision}")
            for agent in TARGET_PASSES
            for precision in PRECISIONS
        }
        with ExitStack() as stack:
            timers = {name: _ours(config) for name, config in configs.items()}
            if peer := bench.start_peer(configs["trl | float32"], stack):
                timers = {"peer": partial(peer.call, "update")} | timers
            times = bench.alternate({name: _warmed(timer) for name, timer in timers.items()})
        if peer:
            row(size, "authors' trl", "float32", spread(1e3 * times["peer"]), "", "")
        for name, config in configs.items():
            share = _operations(config) / np.median(times[name]) / rates[config.train.precision]
            row(size, name, spread(1e3 * times[name]), f"{share:.0%}", speedup(times, name) * name.startswith("trl"))


def parts(bench: Bench) -> None:
    """What the hand-written derivatives gain, and what each other part costs."""
    changes = {
        "TRL": "agent=trl",
        "JAX's own derivatives": "network.options.by_hand=false",
        **{f"`{part}`": part for part in ("network=residual", "network=quasimetric", "policy.kind=awr", "agent=hiql")},
    }
    heading("An update with one part changed.", "size", "precision", "part", "ms", "against TRL")
    for size, overrides in list(SIZES.items())[:2]:
        for precision in PRECISIONS:
            shared = *overrides, f"train.precision={precision}"
            times = bench.alternate({name: _warmed(_ours(bench.config(*shared, c))) for name, c in changes.items()})
            for name, seconds in times.items():
                row(size, precision, name, spread(1e3 * seconds), spread(seconds / times["TRL"], "×"))


def _warmed(timer: Callable[[int], float]) -> Callable[[], float]:
    timer(2)
    return partial(timer, int(np.clip(SECONDS / timer(4), 3, 1000)))


def _ours(config: Config) -> Callable[[int], float]:
    learner = Learner(build_agent(config), config)
    dataset = to_device(obtain(config).load_first())
    state = learner.init(unit_scale(learner.agent.spaces.state_size))

    def seconds_each(count: int) -> float:
        nonlocal state
        started = time.perf_counter()
        for start in range(0, count, 100):  # As the training loop calls it.
            state, finite = learner.update(state, dataset, start, min(start + 100, count))
            assert finite
        return (time.perf_counter() - started) / count

    return seconds_each


def _operations(config: Config) -> float:
    """In matrix products. A pass costs two for each weight and row; a trained network takes three passes."""
    shapes, _ = jax.eval_shape(build_agent(config).init, jax.random.key(0))
    weights = {
        name: sum(leaf.size for leaf in jax.tree.leaves(tree) if leaf.ndim == 2) for name, tree in shapes.items()
    }
    passes = 3 * sum(weights.values()) + TARGET_PASSES[config.agent.name] * weights["critic"]
    passes += 2 * weights["oracle_critic"] * (config.policy.kind == "ddpgbc")
    return 2.0 * config.train.batch_size * passes


def _matrix_rate(precision: str) -> float:
    size = 1024 if jax.default_backend() == "cpu" else 8192
    matrix = jnp.ones((size, size), jnp.bfloat16 if precision == "mixed" else jnp.float32)
    multiply, best = jit(partial(product, mixed=precision == "mixed")), np.inf
    for _ in range(100):
        started = time.perf_counter()
        multiply(matrix, matrix).block_until_ready()
        best = min(best, time.perf_counter() - started)
    return 2 * size**3 / best
