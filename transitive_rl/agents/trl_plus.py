"""TRL with the path bound. Not in the paper."""

import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.base import Rows
from transitive_rl.agents.policies import Params
from transitive_rl.agents.trl import TRL


class TRLPlus(TRL):
    def leg(self, target_params: Params, u: Rows, v: Rows) -> Array:
        """The recorded path proves that v is at most v − u steps from u, so its value is at least γ^(v − u).

        The product rule alone fixes distances only up to a factor, and only the rare one-step legs pin that down.
        """
        return jnp.maximum(super().leg(target_params, u, v), self.discounted(u, v))
