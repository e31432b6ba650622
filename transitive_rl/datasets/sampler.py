"""Trajectories on the device, and the rules for drawing rows from them inside a compiled step."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from transitive_rl.config import GoalMix
from transitive_rl.datasets.shards import Trajectories

TRIES_FOR_ROOM = 6  # For 25 rows of room in trajectories of 200, all of them fail for 3 draws in a million.


class Dataset(NamedTuple):
    """Shards in slots of equal capacity, end to end. A row's index is slot · capacity + its row in the shard.

    A slot whose counts are 0 is never drawn from: it belongs to another run of the pack.
    """

    states: Array  # [slots · capacity, state size]
    actions: Array  # [slots · capacity, action size]
    remaining: Array  # [slots · capacity]: how many rows follow in the same trajectory
    starts: Array  # [slots · capacity]: each slot begins with the rows of its shard that have a successor
    start_counts: Array  # [slots]
    row_counts: Array  # [slots]

    @property
    def capacity(self) -> int:
        return len(self.states) // len(self.row_counts)

    def draw_starts(self, key: Array, count: int, room: int | Array = 1) -> Array:
        """Rows that `room` rows follow, uniformly. If such rows are scarce, some draws have only a successor."""
        tries = 1 if isinstance(room, int) and room == 1 else TRIES_FOR_ROOM  # More tries begin with the same draws.
        slot_base, place = self._draw_places(key, tries * count, self.start_counts)
        rows = slot_base + self.starts[slot_base + place]
        if tries == 1:
            return rows
        rows = rows.reshape(tries, count)
        return rows[(self.remaining[rows] >= room).argmax(axis=0), jnp.arange(count)]

    def draw_goals(self, key: Array, rows: Array, mix: GoalMix, discount: float) -> Array:
        """A goal row for each of `rows`, which must have successors."""
        future_key, random_key, choice_key = jax.random.split(key, 3)
        remaining = self.remaining[rows]
        if mix.geometric:
            # Inverse transform of Geom(1 − γ) ≥ 1, capped while it is still a float, where it cannot overflow.
            tail = jnp.log1p(-jax.random.uniform(future_key, rows.shape)) / math.log(discount)
            ahead = jnp.minimum(jnp.minimum(tail, 2.0**30).astype(jnp.int32) + 1, remaining)
        else:
            ahead = jax.random.randint(future_key, rows.shape, 1, remaining + 1)
        if mix.future == 1:
            return rows + ahead
        slot_base, place = self._draw_places(random_key, len(rows), self.row_counts)
        choice = jax.random.uniform(choice_key, rows.shape)
        elsewhere = jnp.where(choice < mix.future + mix.current, rows, slot_base + place)
        return jnp.where(choice < mix.future, rows + ahead, elsewhere)

    def _draw_places(self, key: Array, count: int, sizes: Array) -> tuple[Array, Array]:
        """Uniform over the first `sizes[slot]` places of all slots. Returns the slot's first index and the place."""
        ends = jnp.cumsum(sizes)
        draws = jax.random.randint(key, (count,), 0, ends[-1])
        slots = jnp.sum(draws[:, None] >= ends, axis=1)
        return slots * self.capacity, draws - (ends - sizes)[slots]


def chunks_at(data: Dataset | Trajectories, rows: Array | np.ndarray, length: int) -> Array:
    """`length` actions from each row on, end to end. Where the trajectory ends sooner, its last action repeats."""
    if length == 1:
        return jnp.asarray(data.actions[rows])
    offsets = jnp.minimum(jnp.arange(length), jnp.maximum(data.remaining[rows] - 1, 0)[:, None])
    return jnp.asarray(data.actions[rows[:, None] + offsets]).reshape(len(rows), -1)
