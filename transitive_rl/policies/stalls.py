"""Noise for a policy that is stuck. A fallen body, or one that pushes against a wall, repeats one action for ever."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

RADIUS, PATIENCE = 0.5, 2  # In hops: it is stuck once it has stayed this near to one place for this long.
HOLD = 10  # Steps for which the noise stays the same. New noise at every step would mostly cancel.


class Watch(NamedTuple):
    anchor: Array  # The place that it has not left
    steps: Array  # for this many steps.
    noise: Array


class StallNoise:
    def __init__(self, spread: float, hop_steps: int, chunk: int) -> None:
        self._spread, self._patience, self._chunk = spread, PATIENCE * hop_steps, chunk

    def initial_memory(self, rows: int, goal_size: int, action_size: int) -> Watch:
        anchor, noise = jnp.full((rows, goal_size), jnp.inf), jnp.zeros((rows, self._chunk * action_size))
        return Watch(anchor, jnp.zeros(rows, jnp.int32), noise)

    def added_to(self, actions: Array, watch: Watch, places: Array, keys: Array) -> tuple[Array, Watch]:
        """The `places` are in units of the reach."""
        left = ((places - watch.anchor) ** 2).mean(axis=1) > RADIUS**2
        steps = jnp.where(left, 0, watch.steps + self._chunk)
        fresh = jax.vmap(lambda key: jax.random.normal(jax.random.fold_in(key, 2), actions.shape[1:]))(keys)
        noise = jnp.where((steps % HOLD < self._chunk)[:, None], fresh, watch.noise)
        noisy = jnp.clip(actions + self._spread * noise, -1, 1)
        watch = Watch(jnp.where(left[:, None], places, watch.anchor), steps, noise)
        return jnp.where((steps >= self._patience)[:, None], noisy, actions), watch
