"""The small IMPALA encoder of OGBench, and the networks that see frames through it."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from transitive_rl.envs.spaces import is_frames
from transitive_rl.networks import kernels
from transitive_rl.networks.image_kernels import convolve, max_pool
from transitive_rl.networks.mlp import Linear

STAGES = (1, 2, 2)  # The channels of each, relative to the first's. Each halves the height and the width.
CONVOLUTIONS = 3 * len(STAGES)


class Impala(nn.Module):
    """Bytes [batch, height, width, channels] → [batch, size]. A stage is a convolution, a pool and a residual block."""

    channels: int
    size: int
    mixed: bool = False

    @nn.compact
    def __call__(self, frames: Array) -> Array:
        images = frames.astype(jnp.float32) / 255
        for stage, factor in enumerate(STAGES):
            layer = partial(self._convolution, factor * self.channels)
            images = layer(f"entry_{stage}", images, pools=True)
            images += layer(f"second_{stage}", jax.nn.relu(layer(f"first_{stage}", jax.nn.relu(images))))
        last = Linear(self.size, partial(kernels.product, mixed=self.mixed), name="output")
        products, bias = last(jax.nn.relu(images).reshape(len(images), -1))
        return jax.nn.gelu(products + bias)

    def _convolution(self, channels: int, name: str, images: Array, pools: bool = False) -> Array:
        """A bias does not change which pixel is the largest, so it is added to the pooled image, which is smaller."""
        kernel = self.param(f"{name}_kernel", nn.initializers.glorot_uniform(), (3, 3, images.shape[-1], channels))
        products = convolve(images, kernel, self.mixed)
        return (max_pool(products) if pools else products) + self.param(f"{name}_bias", nn.initializers.zeros, channels)


class OnFrames(nn.Module):
    """The inputs that are frames are stacked by channel, and encoded together. `head` gets the code and the others."""

    frame: tuple[int, ...]
    encoder: Callable[..., nn.Module]
    head: Callable[..., nn.Module]
    outputs: int

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        frames = [part.reshape(len(part), *self.frame) for part in inputs if is_frames(part) and part.size]
        codes = [self.encoder(name="encoder")(jnp.concatenate(frames, axis=-1))] if frames else []
        return jnp.asarray(self.head(name="head")(*codes, *(part for part in inputs if not is_frames(part))))
