"""Dataset rows, in the form in which every algorithm receives them."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from transitive_rl.envs.spaces import is_frames
from transitive_rl.policies.subgoals import Hops


class Scale(NamedTuple):
    """Networks see (state − mean) / spread. Zeros and ones, unless `network.standardize` is on."""

    mean: Array
    spread: Array

    def apply(self, states: Array) -> Array:
        """Frames stay bytes."""
        return states if is_frames(states) else (states - self.mean) / self.spread


class Rows(NamedTuple):
    """Rows of the dataset, as the networks see them."""

    row: Array
    state: Array
    action: Array  # `policy.chunk` actions from that row on, end to end.
    goal: Array  # The state in the form in which the task gives its goals: φ(state), or the state itself.
    last: Array | int = 2**31 - 1  # The last row of its trajectory.

    def followed_by(self, other: "Rows") -> "Rows":
        """Both batches as one."""
        both = (rows._replace(last=jnp.broadcast_to(rows.last, rows.row.shape)) for rows in (self, other))
        return Rows._make(map(jnp.concatenate, zip(*both, strict=True)))

    def steps_to(self, other: "Rows") -> Array:
        """Along the recorded path, and infinite where that does not lead to `other`."""
        return jnp.where((self.row <= other.row) & (other.row <= self.last), other.row - self.row, jnp.inf)


class Batch(NamedTuple):
    """A row i, a later row k at which its target bootstraps, a value goal j, and a goal for the policy."""

    i: Rows
    k: Rows
    j: Rows
    policy_goal: Array
    hops: Hops | None = None  # For the upper level of a subgoal policy.
