"""The small IMPALA encoder of OGBench, and the networks that see frames through it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from transitive_rl.envs.spaces import is_frames
from transitive_rl.networks import kernels
from transitive_rl.networks.image_kernels import convolve, in_blocks, max_pool
from transitive_rl.networks.mlp import Linear

STAGES = (1, 2, 2)  # The channels of each, relative to the first's. Each halves the height and the width.
CONVOLUTIONS = 3 * len(STAGES)


class Weights(NamedTuple):
    kernel: Array
    bias: Array


class Impala(nn.Module):
    """Bytes [batch, height, width, channels] → [batch, size]. A stage is a convolution, a pool and a residual block."""

    channels: int
    size: int
    mixed: bool = False
    gaps: bool = False  # The channels are a state's and then a goal's, and it sees the state and goal − state.

    @nn.compact
    def __call__(self, frames: Array) -> Array:
        stages, channels = [], frames.shape[-1]
        for stage, factor in enumerate(STAGES):
            width = factor * self.channels
            inputs = {"entry": channels, "first": width, "second": width}
            stages.append([self._weights(f"{name}_{stage}", size, width) for name, size in inputs.items()])
            channels = width
        last = Linear(self.size, partial(kernels.product, mixed=self.mixed), name="output")
        products, bias = last(in_blocks(partial(_features, stages, self.mixed, self.gaps), frames))
        return jax.nn.gelu(products + bias)

    def _weights(self, name: str, inputs: int, outputs: int) -> Weights:
        kernel = self.param(f"{name}_kernel", nn.initializers.glorot_uniform(), (3, 3, inputs, outputs))
        return Weights(kernel, self.param(f"{name}_bias", nn.initializers.zeros, outputs))


def _features(stages: list[list[Weights]], mixed: bool, gaps: bool, frames: Array) -> Array:
    images = frames.astype(jnp.float32) / 255
    if gaps:
        states, goals = jnp.split(images, 2, axis=-1)
        images = jnp.concatenate([states, goals - states], axis=-1)
    for entry, first, second in stages:
        # A bias does not change which pixel is the largest, so it is added to the pooled image, which is smaller.
        images = max_pool(convolve(images, entry.kernel, mixed)) + entry.bias
        hidden = convolve(jax.nn.relu(images), first.kernel, mixed) + first.bias
        images += convolve(jax.nn.relu(hidden), second.kernel, mixed) + second.bias
    return jax.nn.relu(images).reshape(len(images), -1)


class OnFrames(nn.Module):
    """The inputs that are frames are stacked by channel, and encoded together. `head` gets the code and the others."""

    frame: tuple[int, ...]
    encoder: Callable[..., nn.Module]
    head: Callable[..., nn.Module]
    outputs: int
    gaps: bool = False

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        frames = [part.reshape(len(part), *self.frame) for part in inputs if is_frames(part) and part.size]
        encoder = partial(self.encoder, gaps=self.gaps and len(frames) == 2, name="encoder")
        codes = [encoder()(jnp.concatenate(frames, axis=-1))] if frames else []
        return jnp.asarray(self.head(name="head")(*codes, *(part for part in inputs if not is_frames(part))))
