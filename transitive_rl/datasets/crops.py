"""Random crops of frames, as OGBench augments them: a shift of a few pixels, with the edge repeated."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.datasets.sampler import Dataset

LARGEST_SHIFT = 3


@dataclass(frozen=True)
class ShiftedFrames:
    """Stands in for a dataset's states. All frames of one sample have the same shift."""

    states: Array
    frame: tuple[int, ...]
    corners: Array  # [batch, 2]: where the crop begins in the padded frame.

    def __getitem__(self, rows: Array) -> Array:
        def crop(row: Array, corner: Array) -> Array:
            padded = jnp.pad(row.reshape(self.frame), [(LARGEST_SHIFT,) * 2] * 2 + [(0, 0)], mode="edge")
            return jax.lax.dynamic_slice(padded, (corner[0], corner[1], 0), self.frame).ravel()

        return jax.vmap(crop)(self.states[rows], self.corners)

    def __len__(self) -> int:
        return len(self.states)


def cropped(dataset: Dataset, frame: tuple[int, ...], chance: Array | float, key: Array, size: int) -> Dataset:
    """For one batch of `size` samples, which is cropped with this `chance`."""
    corner_key, chance_key = jax.random.split(key)
    corners = jax.random.randint(corner_key, (size, 2), 0, 2 * LARGEST_SHIFT + 1)
    corners = jnp.where(jax.random.bernoulli(chance_key, chance), corners, LARGEST_SHIFT)
    states: Any = ShiftedFrames(dataset.states, frame, corners)
    return dataset._replace(states=states)
