"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347) for a Gaussian actor and a critic."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from transitive_rl.networks.kernels import jit
from transitive_rl.walkers.network import Network
from transitive_rl.walkers.practice import Experience

HIDDEN = (256, 128, 128)
EPOCHS, MINIBATCH = 4, 1024
TRACE_DECAY = 0.93  # λ of generalised advantage estimation.
CLIP = 0.2
# Muon moves a kernel equally in all its directions. Adam spends most of the allowed divergence on a few of them.
OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.contrib.muon(1.0, beta=0.9, consistent_rms=0.2))


class Weights(NamedTuple):
    actor: list[tuple[Array, Array]]
    critic: list[tuple[Array, Array]]
    log_noise: Array


class Pace(NamedTuple):
    """The numbers that change from round to round."""

    actor_rate: float
    critic_rate: float
    discount: float
    least_noise: float
    most_noise: float


def initial_weights(seed: int, inputs: int, actions: int, noise: float) -> Weights:
    random = np.random.default_rng(seed)

    def layers(outputs: int, last_gain: float) -> list[tuple[Array, Array]]:
        shapes = zip(pairwise((inputs, *HIDDEN, outputs)), [1.4] * len(HIDDEN) + [last_gain], strict=True)
        return [(jnp.float32(random.normal(0, gain / m**0.5, (m, n))), jnp.zeros(n)) for (m, n), gain in shapes]

    return Weights(layers(actions, 0.02), layers(1, 0.5), jnp.log(jnp.full(actions, noise, jnp.float32)))


def advantages(errors: Array, breaks: Array, decay: float) -> Array:
    """A_t = δ_t + decay · A_{t+1} up to a break, on [steps, bodies]."""

    def earlier(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        error, is_break = step
        advantage = error + jnp.where(is_break, 0, decay * later)
        return advantage, advantage

    return jax.lax.scan(earlier, jnp.zeros_like(errors[0]), (errors, breaks), reverse=True)[1]


@jit
def improve(
    weights: Weights, moments: Any, scale: tuple[Array, Array], experience: Experience, pace: Pace, key: Array
) -> tuple[Weights, Any, Array]:
    """Learn from one round. Also returns how far the actor has moved, as a KL divergence."""
    network = partial(Network, *scale)

    def values(weights: Weights, states: Array) -> Array:
        """In units of a reward that lasts for ever, so that they are about 1."""
        return 0.3 * network(weights.critic)(states)[..., 0]  # Smaller outputs make each update gentler.

    def log_chances(weights: Weights, means: Array, actions: Array) -> Array:
        return (-0.5 * ((actions - means) / jnp.exp(weights.log_noise)) ** 2 - weights.log_noise).sum(axis=-1)

    played: Any = experience
    before = values(weights, played.states)
    # A break is not an end: the value of the state that the body was left in still counts.
    errors = (1 - pace.discount) * played.rewards + pace.discount * values(weights, played.next_states) - before
    gains = advantages(errors, played.breaks, pace.discount * TRACE_DECAY)
    old = log_chances(weights, network(weights.actor)(played.seen), played.actions)
    columns = (
        played.seen,
        played.states,
        played.actions,
        old,
        before + gains,
        jax.nn.standardize(gains, (0, 1), epsilon=1e-12),
    )
    rows = [column.reshape(-1, *column.shape[2:]) for column in columns]

    def loss(weights: Weights, chosen: Array) -> tuple[Array, Array]:
        seen, states, actions, old, returns, gains = (column[chosen] for column in rows)
        means = network(weights.actor)(seen)
        log_ratios = log_chances(weights, means, actions) - old
        ratios = jnp.exp(log_ratios)
        surrogate = jnp.minimum(ratios * gains, ratios.clip(1 - CLIP, 1 + CLIP) * gains).mean()
        value_error = ((values(weights, states) - returns) ** 2).mean()
        overshoot = (jax.nn.relu(jnp.abs(means) - 1) ** 2).sum(axis=-1).mean()  # Clipping would hide it.
        total = -surrogate + 150 * value_error + 0.01 * overshoot - 0.002 * weights.log_noise.sum()
        return total, (ratios - 1 - log_ratios).mean()

    def update(carry: tuple[Weights, Any], chosen: Array) -> tuple[tuple[Weights, Any], Array]:
        weights, moments = carry
        gradients, divergence = jax.grad(loss, has_aux=True)(weights, chosen)
        directions, moments = OPTIMISER.update(gradients, moments, weights)
        rates = pace.actor_rate, pace.critic_rate, pace.actor_rate
        weights = Weights(*map(optax.tree.add_scale, weights, rates, directions))
        log_noise = weights.log_noise.clip(jnp.log(pace.least_noise), jnp.log(pace.most_noise))
        return (weights._replace(log_noise=log_noise), moments), divergence

    orders = jax.vmap(lambda key: jax.random.permutation(key, gains.size))(jax.random.split(key, EPOCHS))
    (weights, moments), divergences = jax.lax.scan(update, (weights, moments), orders.reshape(-1, MINIBATCH))
    return weights, moments, divergences.reshape(EPOCHS, -1)[-1].mean()
