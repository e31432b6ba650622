"""Time for a simulator step in an evaluation, acting included. The agents are untrained."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from timeit import timeit

import jax

from benchmarks.harness import Bench, heading, row, speedup, spread
from transitive_rl.agents.actor import Actor, Player
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.config import Config
from transitive_rl.datasets.sources import obtain
from transitive_rl.evaluation.evaluator import Evaluator
from transitive_rl.policies.planner import Planner, choose_nodes
from transitive_rl.training.devices import fastest_precision
from transitive_rl.training.learner import unit_scale

# Our episodes for each task; the peer plays them one at a time, so its time for a step does not depend on how many.
CASES = {"pointmaze-medium": 15, "humanoidmaze-medium": 15, "puzzle-4x5": 2}


def run(bench: Bench) -> None:
    heading("Evaluation, with each task's full recipe.", "task", "code", "ms a step", "speed-up")
    for env, episodes in CASES.items():
        config = bench.config(f"env={env}", f"eval.episodes={episodes}")
        with ExitStack() as stack:
            evaluator = stack.enter_context(Evaluator(config.environment, build_agent(config).spaces, config.eval))
            timers = {name: _ours(config.with_precision(name), evaluator) for name in ("float32", "mixed")}
            if peer := bench.start_peer(config, stack):
                peer.call("compile_policy")
                timers = {"peer": partial(peer.call, "evaluate", min(episodes // 2, 3))} | timers
            times = bench.alternate(timers)
        for name, seconds in times.items():
            ours = name != "peer"
            row(env, name if ours else "authors'", spread(1e3 * seconds), speedup(times, name) * ours)


def planner(bench: Bench) -> None:
    columns = ("network", "episodes", "seconds for the graph", "ms a step", "without the planner")
    heading("The planner on pointmaze-medium.", *columns)
    for network, budget in {"3×64": "laptop", "3×512": "paper"}.items():
        for episodes in (2, 20):
            config = bench.config("env=pointmaze-medium", f"budget={budget}", f"eval.episodes={episodes}")
            config = config.with_precision(fastest_precision(jax.devices()[0]))
            actor = _untrained(config)
            data, goal_columns = obtain(config).load_first(), actor.agent.spaces.goal_columns
            nodes = choose_nodes(data, goal_columns, 1, config.eval.planner_nodes)
            build = partial(Planner, nodes, actor.distances)
            with Evaluator(config.environment, actor.agent.spaces, config.eval) as evaluator:
                timers = {"planned": _ours(config, evaluator, build()), "flat": _ours(config, evaluator)}
                times = bench.alternate({"graph": partial(timeit, build, number=1)} | timers)
            steps = (spread(1e3 * times[name]) for name in timers)
            row(network, len(evaluator.episodes), spread(times["graph"]), *steps)


def _untrained(config: Config) -> Actor:
    agent = build_agent(config)
    return Actor(agent, jax.jit(agent.init)(jax.random.key(0))[0], unit_scale(agent.spaces.state_size))


def _ours(config: Config, evaluator: Evaluator, planner: Planner | None = None) -> Callable[[], float]:
    policy = Player(_untrained(config), evaluator.slots, 0, planner)
    with suppress(StopIteration):  # One step builds the simulators and compiles the policy.
        evaluator.evaluate(policy, 0, lambda _: next(iter(())))

    def seconds_each() -> float:
        started = time.perf_counter()
        outcomes = evaluator.evaluate(policy, 0).outcomes
        return (time.perf_counter() - started) / sum(outcome.length for outcome in outcomes)

    return seconds_each
