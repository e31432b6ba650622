"""Time for a simulator step in an evaluation, acting included. The agents are untrained."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

import jax

from benchmarks.harness import Bench, heading, row, speedup, spread
from transitive_rl.agents.actor import Actor, Player
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.config import Config
from transitive_rl.evaluation.evaluator import Evaluator
from transitive_rl.training.learner import unit_scale

# Our episodes for each task; the peer plays them one at a time, so its time for a step does not depend on how many.
CASES = {"pointmaze-medium": 15, "humanoidmaze-medium": 15, "puzzle-4x5": 2}


def run(bench: Bench) -> None:
    heading("Evaluation, with each task's full recipe.", "task", "code", "ms a step", "speed-up")
    for env, episodes in CASES.items():
        config = bench.config(f"env={env}", f"eval.episodes={episodes}")
        with ExitStack() as stack:
            evaluator = stack.enter_context(Evaluator(config.environment, build_agent(config).spaces, config.eval, 0))
            timers = {name: _ours(config.with_precision(name), evaluator) for name in ("float32", "mixed")}
            if peer := bench.start_peer(config, stack):
                peer.call("compile_policy")
                timers = {"peer": partial(peer.call, "evaluate", min(episodes // 2, 3))} | timers
            times = bench.alternate(timers)
        for name, seconds in times.items():
            ours = name != "peer"
            row(env, name if ours else "authors'", spread(1e3 * seconds), speedup(times, name) * ours)


def _ours(config: Config, evaluator: Evaluator) -> Callable[[], float]:
    agent = build_agent(config)
    params, _ = jax.jit(agent.init)(jax.random.key(0))
    policy = Player(Actor(agent, params, unit_scale(agent.spaces.state_size)), evaluator.slots, 0)
    with suppress(StopIteration):  # One step builds the simulators and compiles the policy.
        evaluator.evaluate(policy, lambda _: next(iter(())))

    def seconds_each() -> float:
        started = time.perf_counter()
        outcomes = evaluator.evaluate(policy).outcomes
        return (time.perf_counter() - started) / sum(outcome.length for outcome in outcomes)

    return seconds_each
