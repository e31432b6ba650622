"""Monte Carlo: follow the recorded path all the way, and never bootstrap.

    y = γ^(j − i)

The loss is that of `trl.py`.
"""

from jax import Array

from transitive_rl.agents.base import Agent, Leg, Rows


class MC(Agent):
    reads = ("discount", "expectile", "lam", "loss", "distill", "goals")  # Not tau: it has no use for the slow critic.

    def split(self, key: Array, i: Array, j: Array) -> Array:
        return j

    def target(self, leg: Leg, i: Rows, k: Rows, j: Rows) -> Array:
        return self.discounted(i, j)
