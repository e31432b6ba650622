"""The networks of the algorithms that learn a V(s, g) beside Q(s, a, g)."""

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Rows
from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.policies.protocol import Params


class QVAlgorithm(Algorithm):
    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        self._value = self.networks.plain(1, compares=True)

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        return {
            "critic": self.critic.init(keys[0], state, goal, action)["params"],
            "value": self._value.init(keys[1], state, goal)["params"],
        }

    def state_values(self, params: Params, states: Array, goals: Array) -> Array:
        """The output of V: [batch]."""
        return jnp.asarray(self._value.apply({"params": params["value"]}, states, goals))[:, 0]

    def n_step_targets(self, params: Params, i: Rows, k: Rows, j: Rows) -> Array:
        """γ^(j − i) if the goal comes before row k, and otherwise γ^(k − i)·V(s_k, g), where V outputs a logit."""
        arrives, kept = self.followed(i, k, j)
        onward = jax.nn.sigmoid(self.state_values(params, k.state, j.goal))
        return jax.lax.stop_gradient(kept * jnp.where(arrives, 1, onward))
