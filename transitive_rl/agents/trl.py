"""Transitive RL (Park, Oberai, Atreya and Levine; arXiv 2510.22512): divide the path and conquer both parts."""

import jax
from jax import Array

from transitive_rl.agents.base import Agent, Leg, Rows


class TRL(Agent):
    def split(self, key: Array, i: Array, j: Array) -> Array:
        """Uniform on i … j − 1."""
        return jax.random.randint(key, i.shape, i, j)

    def target(self, leg: Leg, i: Rows, k: Rows, j: Rows) -> Array:
        return leg(i, k) * leg(k, j)
