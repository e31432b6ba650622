"""Value losses, as functions of arrays. Values are Q = sigmoid(logit) ≈ γ^distance."""

import math
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

Reduction = Literal["min", "mean"]


def cross_entropy(logits: Array, targets: Array) -> Array:
    """BCE(z, y) = −y log σ(z) − (1 − y) log σ(−z) = softplus(z) − y·z, element by element."""
    return jax.nn.softplus(logits) - targets * logits


def distance(values: Array, discount: float) -> Array:
    """log_γ of a value: the number of steps that it stands for. Finite even where the value has underflowed."""
    return jnp.log(jnp.maximum(values, jnp.finfo(values.dtype).tiny)) / math.log(discount)


def step_cost_return(arrives: Array, kept: Array, onward: Array, discount: float) -> Array:
    """The return of −1 a step for the steps that leave `kept` = γ^steps, and then `onward`, unless the path arrives."""
    return -(1 - kept) / (1 - discount) + kept * jnp.where(arrives, 0, onward)


def return_distance(returns: Array, discount: float) -> Array:
    """−(1 − γ^d) / (1 − γ), solved for d. A return at or under its floor counts as γ^d = 10⁻⁴."""
    return distance(jnp.clip(1 + (1 - discount) * returns, 1e-4, 1), discount)


def asymmetry(errors: Array, level: float) -> Array:
    """`level` where the target is at or above the estimate (errors ≥ 0), otherwise 1 − `level`."""
    return jnp.where(errors >= 0, level, 1 - level)


def quantile_loss(errors: Array, level: float) -> Array:
    return jnp.mean(asymmetry(errors, level) * jnp.abs(errors))


def reduced_logit(logits: Array, reduction: Reduction) -> Array:
    """The logit of the members' lowest or mean Q. It stays finite where Q rounds to 0 or 1."""
    if reduction == "min":
        return logits.min(axis=0)
    return jax.nn.logsumexp(jax.nn.log_sigmoid(logits), 0) - jax.nn.logsumexp(jax.nn.log_sigmoid(-logits), 0)


def expectile_loss(
    logits: Array, targets: Array, *, expectile: float, discount: float, lam: float, kind: Literal["bce", "squared"]
) -> Array:
    """mean of w_κ · (1 + log_γ y)^(−λ) · error, where w_κ = κ if y ≥ Q and 1 − κ otherwise.

    The error is BCE(z, y) or (Q − y)². `logits` is [members, batch], and `targets` broadcasts to it.
    """
    targets = jax.lax.stop_gradient(targets)
    values = jax.nn.sigmoid(logits)
    nearness = (1 + distance(targets, discount)) ** -lam
    error = cross_entropy(logits, targets) if kind == "bce" else (values - targets) ** 2
    return jnp.mean(asymmetry(targets - values, expectile) * nearness * error)
