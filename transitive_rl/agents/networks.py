"""The multi-layer perceptron that every critic and policy is made of."""

from functools import partial

import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from transitive_rl.agents.kernels import gelu_norm, product


class Linear(nn.Module):
    size: int
    mixed: bool = False
    variance: float = 1.0  # Of the initial kernel, relative to Glorot's.

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        initializer = nn.initializers.variance_scaling(self.variance, "fan_avg", "uniform")
        kernel = self.param("kernel", initializer, (inputs.shape[-1], self.size))
        return product(inputs, kernel, self.mixed) + self.param("bias", nn.initializers.zeros, (self.size,))


class GeluNorm(nn.Module):
    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        scale = self.param("scale", nn.initializers.ones, inputs.shape[1:])
        return gelu_norm(inputs, scale, self.param("bias", nn.initializers.zeros, inputs.shape[1:]))


class MLP(nn.Module):
    """`depth` times Linear → GELU → LayerNorm, then a linear output. Its inputs are [batch, ·] and are concatenated."""

    depth: int
    width: int
    outputs: int
    mixed: bool
    output_variance: float = 1.0
    compared: tuple[int, ...] = ()  # If any: inputs start with states and goals, and their gap in these columns joins.

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        if self.compared:
            here, there = (x if x.shape[1] == len(self.compared) else x[:, self.compared] for x in inputs[:2])
            inputs = (*inputs, jnp.abs(there - here))
        hidden = jnp.concatenate(inputs, axis=-1)
        for layer in range(self.depth):
            # bfloat16 would round a maze coordinate by more than a step, so the first layer stays in float32.
            hidden = Linear(self.width, self.mixed and layer > 0, name=f"linear_{layer}")(hidden)
            hidden = GeluNorm(name=f"norm_{layer}")(hidden)
        return Linear(self.outputs, variance=self.output_variance, name="output")(hidden)


class Ensemble(nn.Module):
    """Independent scalar networks on the same inputs: [batch, ·] → [members, batch]."""

    depth: int
    width: int
    mixed: bool
    members: int = 2
    compared: tuple[int, ...] = ()

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        member = partial(MLP, self.depth, self.width, 1, self.mixed, compared=self.compared)
        return jnp.stack([member(name=f"member_{m}")(*inputs)[:, 0] for m in range(self.members)])
