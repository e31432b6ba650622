"""TRL with the path bound, goals from other trajectories, and early split points. Not in the paper."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.base import Rows
from transitive_rl.agents.trl import TRL
from transitive_rl.policies.protocol import Params


class TRLPlus(TRL):
    class Options(TRL.Options):
        split: Literal["uniform", "log"]

    options: Options
    # A goal off the recorded path needs no rule of its own: the first leg follows the path, and the second leaves it.
    goal_kinds = ("future", "random")

    def split(self, key: Array, i: Array, j: Array) -> Array:
        """Log-uniform on i + 1 … j − 1, so that every scale of first leg is as common, and there is no n to choose."""
        if self.options.split == "uniform":
            return super().split(key, i, j)
        ahead = (j - i + 1.0) ** jax.random.uniform(key, i.shape)
        return jnp.minimum(i + ahead.astype(i.dtype), j - 1)

    def leg(self, target_params: Params, u: Rows, v: Rows) -> Array:
        """The recorded path proves that v is at most v − u steps from u, so its value is at least γ^(v − u).

        The product rule alone fixes distances only up to a factor, and only the rare one-step legs pin that down.
        """
        return jnp.maximum(super().leg(target_params, u, v), self.discounted(u, v))
