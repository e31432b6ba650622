"""An agent's parameters as a policy for the evaluator."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import numpy as np
from jax import Array
from rich.progress import Progress

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Scale
from transitive_rl.agents.kernels import jit
from transitive_rl.agents.policies import Params
from transitive_rl.config import EnvConfig, EvalConfig
from transitive_rl.evaluation.evaluator import Evaluation, Evaluator, Policy
from transitive_rl.evaluation.planner import GraphPlanner


def policy_maker(agent: Algorithm, seed: int) -> Callable[[Params, Scale], Policy]:
    """The policies that it makes share one compiled program."""

    @jit
    def act(params: Params, scale: Scale, states: Array, goals: Array, moments: Array) -> Array:
        def key_for(moment: Array) -> Array:
            key = jax.random.key(np.uint32(seed))
            for number in moment:
                key = jax.random.fold_in(key, number)
            return key

        return agent.act(params, scale, states, goals, jax.vmap(key_for)(moments))

    return lambda params, scale: open_loop(partial(act, params, scale), agent.chunk)


def open_loop(choose_chunks: Policy, length: int) -> Policy:
    """Play each chunk of `length` actions to its end. An episode's first one begins at its step 0."""
    if length == 1:
        return choose_chunks
    held: np.ndarray | float = 0.0

    def policy(states: np.ndarray, goals: np.ndarray, moments: np.ndarray) -> np.ndarray:
        nonlocal held
        phases = moments[:, 2] % length
        if (phases == 0).any():
            fresh = np.asarray(choose_chunks(states, goals, moments)).reshape(len(states), length, -1)
            held = np.where(phases[:, None, None] == 0, fresh, held)
        return np.asarray(held)[np.arange(len(states)), phases]

    return policy


class AgentEvaluator(Evaluator):
    """The evaluator for one agent's parameters, as they change, with a progress bar."""

    def __init__(self, agent: Algorithm, env: EnvConfig, config: EvalConfig, seed: int) -> None:
        super().__init__(env, config, seed)
        self._make_policy = policy_maker(agent, seed)

    def evaluate_agent(
        self,
        params: Params,
        scale: Scale,
        planner: GraphPlanner | None,
        progress: Progress,
        raise_if_signalled: Callable[[], None] = lambda: None,
    ) -> Evaluation:
        bar = progress.add_task("Evaluating" + " with the planner" * bool(planner), total=len(self.episodes))

        def on_step(finished: int) -> None:
            raise_if_signalled()
            progress.update(bar, completed=finished)

        policy = self._make_policy(params, scale)
        evaluation = self.evaluate(planner.steer(policy, params, scale) if planner else policy, on_step)
        progress.remove_task(bar)
        return replace(evaluation, planned=planner is not None)
