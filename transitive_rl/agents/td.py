"""TD-n: follow the recorded path for n steps, then bootstrap.

    k = min(i + n, j),    y = γ^(k − i) · leg(k, j)

The leg and the loss are those of `trl.py`.
"""

import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.base import Agent, Leg, Rows
from transitive_rl.schema import Steps, Traced


class TD(Agent):
    class Options(Agent.Options):
        n: Traced[Steps]

    options: Options

    def split(self, key: Array, i: Array, j: Array) -> Array:
        return i + jnp.minimum(self.options.n, j - i)

    def target(self, leg: Leg, i: Rows, k: Rows, j: Rows) -> Array:
        return self.discounted(i, k) * leg(k, j)
