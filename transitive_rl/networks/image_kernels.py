"""The operations of the image encoder, on [batch, height, width, channels]."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array
from jax.extend.backend import get_default_device

LANES = 4
BLOCK_PIXELS = 2**15


def in_blocks(function: Callable[[Array], Array], images: Array) -> Array:
    """A CPU takes a few images at a time, so that their layers stay in its cache."""
    batch, height, width, channels = images.shape
    size = math.gcd(batch, BLOCK_PIXELS // (height * width))
    if size == batch or get_default_device().platform != "cpu":
        return function(images)
    return jnp.reshape(jax.lax.map(function, images.reshape(-1, size, height, width, channels)), (batch, -1))


def convolve(images: Array, kernel: Array, mixed: bool) -> Array:
    """The size is kept. With `mixed`, a GPU or a TPU may round the factors."""
    extra = -images.shape[-1] % LANES  # Channels of zeros change nothing, and whole vectors are faster.
    images, kernel = jnp.pad(images, [(0, 0)] * 3 + [(0, extra)]), jnp.pad(kernel, [(0, 0), (0, 0), (0, extra), (0, 0)])
    return jax.lax.platform_dependent(images, kernel, cpu=_on_cpu, default=partial(_convolve, mixed=mixed))


def _convolve(images: Array, kernel: Array, mixed: bool = False) -> Array:
    layout, precision = ("NHWC", "HWIO", "NHWC"), "default" if mixed else "highest"
    return jax.lax.conv_general_dilated(images, kernel, (1, 1), [(1, 1)] * 2, None, None, layout, precision=precision)


@jax.custom_vjp
def _on_cpu(images: Array, kernel: Array) -> Array:
    """Inside a loop, XLA's CPU compiler is fast only in this one layout, so the derivatives are put in it too."""
    return _convolve(images, kernel)


def _on_cpu_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    def copied(array: Array, *axes: int) -> Array:
        moved = array.transpose(axes)
        return jax.lax.optimization_barrier(moved.ravel()).reshape(moved.shape)

    images, kernel, gradient = jax.lax.optimization_barrier((*saved, gradient))
    by_channel = _convolve(copied(images, 3, 1, 2, 0), copied(gradient, 1, 2, 0, 3))
    return _convolve(gradient, copied(kernel[::-1, ::-1], 0, 1, 3, 2)), copied(by_channel, 1, 2, 0, 3)


_on_cpu.defvjp(lambda *inputs: (_convolve(*inputs), inputs), _on_cpu_backward)


@jax.custom_vjp
def max_pool(images: Array) -> Array:
    """Over windows of 3×3 that begin at every second row and column. The height and width must be even.

    On a CPU, XLA's own derivative of this takes longer than those of all the convolutions.
    """
    return jnp.asarray(nn.max_pool(images, (3, 3), (2, 2), "SAME"))


def _max_pool_forward(images: Array) -> tuple[Array, Array]:
    """It saves where in each window the first maximum is, as 3 · row + column."""
    pooled = max_pool.fun(images)
    batch, height, width, channels = pooled.shape
    blocks, winners = images.reshape(batch, height, 2, width, 2, channels), jnp.full(pooled.shape, 8, jnp.int8)
    for place in reversed(range(8)):
        (down, row), (right, column) = divmod(place // 3, 2), divmod(place % 3, 2)
        padding = (0, 0), (0, down), (0, right), (0, 0)
        candidates = jnp.pad(blocks[:, down:, row, right:, column], padding, constant_values=-jnp.inf)
        winners = jnp.where(candidates == pooled, place, winners)
    return pooled, winners


def _max_pool_backward(winners: Array, gradient: Array) -> tuple[Array]:
    """A block of 2×2 pixels lies in its own window, and partly in those above it and to its left."""
    batch, height, width, channels = gradient.shape

    def from_window(down: int, right: int) -> Array:
        def moved(values: Array) -> Array:
            return jnp.pad(values, ((0, 0), (down, 0), (right, 0), (0, 0)))[:, :height, None, :width, None]

        rows, columns = 2 * down + jnp.arange(2)[:, None, None, None], 2 * right + jnp.arange(2)[:, None]
        places = jnp.where((rows < 3) & (columns < 3), 3 * rows + columns, -1)
        return jnp.where(moved(winners) == places.astype(jnp.int8), moved(gradient), 0)

    blocks = sum(from_window(down, right) for down, right in itertools.product((0, 1), repeat=2))
    return (jnp.reshape(blocks, (batch, 2 * height, 2 * width, channels)),)


max_pool.defvjp(_max_pool_forward, _max_pool_backward)
