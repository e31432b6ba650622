"""Interval quasimetric embeddings (IQE): distances that obey the triangle inequality by construction."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from transitive_rl.errors import UserError
from transitive_rl.networks.kernels import transposed

NEAREST = 1e-4  # Added to every distance, because the logit of a value of 1 is infinite.
COMPONENT = 8  # Dimensions in each component of the embedding.


def interval_distance(x: Array, y: Array, mix: Array) -> Array:
    """IQE, [batch, width] twice → [batch]: mix · mean + (1 − mix) · max of the components' lengths.

    A component's length is that of the union of its intervals [x_m, max(x_m, y_m)].
    """
    # [block, dimension, component]: the components go last, where they vectorise, in blocks that fit a core's cache.
    block = math.gcd(x.size // COMPONENT, 256)
    starts, ends = (jax.vmap(transposed)(z.reshape(-1, block, COMPONENT)) for z in (x, jnp.maximum(x, y)))
    # The length is the sum of the ends that no other interval covers, minus that of such starts. Finding them by
    # comparing all pairs is faster than a sort. Of two equal points, the first one counts.
    opens = closes = starts < ends
    for m in range(COMPONENT):
        start, end, later = starts[:, m, None], ends[:, m, None], (jnp.arange(COMPONENT) > m)[:, None]
        opens &= ~(jnp.where(later, start <= starts, start < starts) & (starts < end))
        closes &= ~(jnp.where(later, ends <= end, ends < end) & (start < ends))
    lengths = (closes * ends - opens * starts).sum(axis=1).reshape(len(x), -1)
    return mix * lengths.mean(axis=1) + (1 - mix) * lengths.max(axis=1)


def check_width(width: int) -> None:
    if width % COMPONENT:
        raise UserError(f"a quasimetric cuts a layer into parts of {COMPONENT}: make network.width a multiple of that")


class Quasimetric(nn.Module):
    """The logit of Q = exp(−d(z + f(z, a), z_g)), where z encodes the state, z_g the goal, and d is an IQE.

    A goal that is not a whole state needs an encoder of its own. Then d is no longer a quasimetric between states.
    """

    network: Callable[..., nn.Module]
    width: int

    @nn.compact
    def __call__(self, states: Array, goals: Array, actions: Array) -> Array:
        check_width(self.width)
        encoder = self.network(self.width, name="encoder")
        goal_encoder = encoder if goals.shape == states.shape else self.network(self.width, name="goal_encoder")
        here = encoder(states)
        after = here + self.network(self.width, name="model")(here, actions)
        mix = jax.nn.sigmoid(self.param("mix", nn.initializers.zeros, ()))
        distance = interval_distance(after, goal_encoder(goals), mix) + NEAREST
        return -distance - jnp.log(-jnp.expm1(-distance))
