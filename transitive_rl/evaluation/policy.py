"""An agent's parameters as a policy for the evaluator."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from jax import Array

from transitive_rl.agents.base import Agent, Scale
from transitive_rl.agents.kernels import jit
from transitive_rl.agents.policies import Params
from transitive_rl.evaluation.evaluator import Policy


def policy_maker(agent: Agent, seed: int) -> Callable[[Params, Scale], Policy]:
    """The policies that it makes share one compiled program."""

    @jit
    def act(params: Params, scale: Scale, states: Array, goals: Array, moments: Array) -> Array:
        def key_for(moment: Array) -> Array:
            key = jax.random.key(np.uint32(seed))
            for number in moment:
                key = jax.random.fold_in(key, number)
            return key

        return agent.act(params, scale, states, goals, jax.vmap(key_for)(moments))

    return lambda params, scale: partial(act, params, scale)
