"""Time for an update, sampling included."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.harness import Bench, heading, row, speedup, spread
from benchmarks.peer import Peer
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.config import Config
from transitive_rl.datasets.sources import obtain
from transitive_rl.datasets.window import to_device
from transitive_rl.networks.kernels import jit, product
from transitive_rl.training.devices import fastest_precision
from transitive_rl.training.learner import Learner, unit_scale
from transitive_rl.training.numbers import numbers_of
from transitive_rl.training.stacking import Stacked, Threaded

SIZES = {
    "3×64, batch 256, humanoidmaze": ("env=humanoidmaze-medium", "budget=laptop"),
    "3×512, batch 1024, humanoidmaze": ("env=humanoidmaze-medium",),
    "4×1024, batch 1024, puzzle-4x5": ("env=puzzle-4x5", "data.recipe_rows=null"),
}
PART_SIZES = {
    "3×64, batch 256": ("env=humanoidmaze-medium", "budget=laptop", "train.batch_size=256"),
    "3×64, batch 2,560": ("env=humanoidmaze-medium", "budget=laptop", "train.batch_size=2560"),
    "3×512, batch 1,024": ("env=humanoidmaze-medium", "train.batch_size=1024"),
}
PARTS = (
    *(
        f"agent={name}"
        for name in ("td", "mc", "trl_plus", "nstep", "dqc", "sharsa", "iql", "ivl", "hiql", "crl", "qrl", "bc")
    ),
    *("network=residual", "network=quasimetric", "policy.kind=awr", "policy.kind=rejection"),
    "network.options.by_hand=false",
    "network.options.fused=true",
    "policy.subgoal_steps=60 network.standardize=true",
)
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
    """What each agent, network and policy costs, and what the hand-written derivatives gain."""
    heading("An update with one part changed, on humanoidmaze-medium.", "size", "part", "ms", "against TRL")
    for size, overrides in PART_SIZES.items():
        reference = _warmed(_ours(bench.config(*overrides)))
        for part in PARTS:  # One at a time, because together they would not fit in a small GPU.
            times = bench.alternate({"TRL": reference, part: _warmed(_ours(bench.config(*overrides, *part.split())))})
            row(size, f"`{part}`", spread(1e3 * times[part]), spread(times[part] / times["TRL"], "×"))


def pixels(bench: Bench) -> None:
    """IQL with OGBench's settings: its small IMPALA encoder, 3×512 and batch 256."""
    heading("An update of IQL on frames.", "dataset", "ms", "OGBench's GCIQL, ms", "speed-up")
    for name in ("powderworld-easy-play-v0", "visual-cube-single-play-v0"):
        config = bench.config(f"env.name={name}", "agent=iql")
        with ExitStack() as stack:
            timers = {"ours": _ours(config)}
            if bench.ogbench:
                peer = stack.enter_context(Peer(replace(bench.ogbench, folder=bench.ogbench.folder / "impls")))
                peer.prepare_iql(config)
                timers["peer"] = partial(peer.call, "update")
            times = bench.alternate({name: _warmed(timer) for name, timer in timers.items()})
        theirs = spread(1e3 * times["peer"]) if bench.ogbench else ""
        row(name, spread(1e3 * times["ours"]), theirs, speedup(times, "ours"))


def packs(bench: Bench) -> None:
    heading("An update of one run in a pack of eight seeds.", "size", "pack", "ms", "against a run alone")
    for size, overrides in SIZES.items():
        config = bench.config(*overrides)
        timers = {"alone": _ours(config), "threads": _ours(config, Threaded, 8), "`vmap`": _ours(config, Stacked, 8)}
        times = bench.alternate({name: _warmed(timer) for name, timer in timers.items()})
        for name, seconds in times.items():
            row(size, name, spread(1e3 * seconds), spread(times["alone"] / seconds, "×"))


def _warmed(timer: Callable[[int], float]) -> Callable[[], float]:
    timer(1)
    return partial(timer, int(np.clip(SECONDS / timer(2), 2, 1000)))


def _ours(config: Config, kind: type[Threaded | Stacked] = Threaded, runs: int = 1) -> Callable[[int], float]:
    if config.train.precision == "auto":
        config = config.with_precision(fastest_precision(jax.devices()[0]))
    learner = Learner(build_agent(config), config)
    dataset, scale = to_device(obtain(config).load_first()), unit_scale(learner.agent.spaces.state_size)
    numbers = [numbers_of(config.model_copy(update={"seed": seed})) for seed in range(runs)]
    states = kind(learner, [learner.init(scale, numbers=own) for own in numbers], numbers)

    def seconds_each(count: int) -> float:
        started = time.perf_counter()
        for start in range(0, count, 100):  # As the training loop calls it.
            assert all(states.update([dataset] * runs, start, min(start + 100, count)))
        return (time.perf_counter() - started) / count / runs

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
