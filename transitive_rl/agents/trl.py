"""Transitive RL (Park, Oberai, Atreya and Levine; arXiv 2510.22512): divide the path and conquer both parts.

Q(s, a, g) estimates γ^d, where d is the number of steps from s to g. Draw a row i of a trajectory, a later row j, and
a row k between them. With Q̄ a slowly moving copy of Q, a leg of the path is worth

    leg(u, v) = γ^(v − u)           if v − u ≤ 1
                Q̄(s_u, a_u, s_v)    otherwise

and Q(s_i, a_i, s_j) is fitted to y = leg(i, k) · leg(k, j) by the loss

    w · (1 + log_γ y)^(−λ) · BCE(Q, y),    w = κ if y ≥ Q, otherwise 1 − κ.

With κ > ½, Q rises toward the best split and not the average one. `Agent` holds the legs and the loss, so TD-n and
Monte Carlo differ from this only in the two methods below.
"""

import jax
from jax import Array

from transitive_rl.agents.base import Agent, Leg, Rows


class TRL(Agent):
    joins_legs = True

    def split(self, key: Array, i: Array, j: Array) -> Array:
        """Uniform on i … j − 1."""
        return jax.random.randint(key, i.shape, i, j)

    def target(self, leg: Leg, i: Rows, k: Rows, j: Rows) -> Array:
        return leg(i, k) * leg(k, j)
