"""The multi-layer perceptron that every critic and policy is made of."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from transitive_rl.config import Precision


def full_product(inputs: Array, kernel: Array) -> Array:
    """In float32 on every device. Left to themselves, TPUs round to bfloat16 and GPUs to TF32."""
    return jnp.dot(inputs, kernel, precision=jax.lax.Precision.HIGHEST)


def _rounded_product(left: Array, right: Array) -> Array:
    return jnp.dot(left.astype(jnp.bfloat16), right.astype(jnp.bfloat16), preferred_element_type=jnp.float32)


@jax.custom_vjp
def mixed_product(inputs: Array, kernel: Array) -> Array:
    """bfloat16 factors and a float32 sum. Differentiated by hand so that the backward products are bfloat16 too."""
    return _rounded_product(inputs, kernel)


def _mixed_forward(inputs: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    factors = inputs.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
    return _rounded_product(*factors), factors


def _mixed_backward(factors: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    inputs, kernel = factors
    return _rounded_product(gradient, kernel.T), _rounded_product(inputs.T, gradient)


mixed_product.defvjp(_mixed_forward, _mixed_backward)


class Linear(nn.Module):
    size: int
    precision: Precision = "float32"
    variance: float = 1.0  # Of the initial kernel, relative to Glorot's.

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        initializer = nn.initializers.variance_scaling(self.variance, "fan_avg", "uniform")
        kernel = self.param("kernel", initializer, (inputs.shape[-1], self.size))
        product = mixed_product if self.precision == "mixed" else full_product
        return product(inputs, kernel) + self.param("bias", nn.initializers.zeros, (self.size,))


class MLP(nn.Module):
    """`depth` times Linear → GELU → LayerNorm, then a linear output. Its inputs are [batch, ·] and are concatenated."""

    depth: int
    width: int
    outputs: int
    precision: Precision
    output_variance: float = 1.0

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        hidden = jnp.concatenate(inputs, axis=-1)
        for layer in range(self.depth):
            # bfloat16 would round a maze coordinate by more than a step, so the first layer stays in float32.
            hidden = Linear(self.width, self.precision if layer else "float32", name=f"linear_{layer}")(hidden)
            hidden = nn.LayerNorm(epsilon=1e-6, name=f"norm_{layer}")(nn.gelu(hidden))
        return Linear(self.outputs, variance=self.output_variance, name="output")(hidden)


class Ensemble(nn.Module):
    """Independent scalar networks on the same inputs: [batch, ·] → [members, batch]."""

    depth: int
    width: int
    precision: Precision
    members: int = 2

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        members = (MLP(self.depth, self.width, 1, self.precision, name=f"member_{m}") for m in range(self.members))
        return jnp.stack([member(*inputs)[:, 0] for member in members])
