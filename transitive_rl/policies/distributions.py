"""What a policy's outputs stand for: the mean of a Gaussian, or the logits of discrete actions."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

# (states, goals, actions) → [batch]
Score = Callable[[Array, Array, Array], Array]


def for_each_choice(function: Callable[[Array], Array], choices: Array) -> Array:
    """`function` takes [batch, size], `choices` is [batch, N, size], and the results get N as their second axis.

    So whatever does not depend on the choice, such as the code of a frame, is computed once.
    """
    return jax.vmap(function, in_axes=1, out_axes=1)(choices)


class Gaussian:
    """With unit variance."""

    def cloning_losses(self, means: Array, actions: Array) -> Array:
        """−log N(a | μ, I), for each row."""
        return 0.5 * ((means - actions) ** 2 + math.log(2 * math.pi)).sum(axis=-1)

    def metrics(self, means: Array, actions: Array) -> dict[str, Array]:
        return {"action_mse": ((means - actions) ** 2).mean()}

    def mode(self, means: Array) -> Array:
        return jnp.clip(means, -1, 1)

    def noise(self, key: Array, size: int) -> Array:
        """The mode of outputs + T · noise is a sample at temperature T."""
        return jax.random.normal(key, (size,))

    def own_score(self, means: Array, score: Score, states: Array, goals: Array) -> Array:
        """The score of the policy's own action, with a gradient for the policy."""
        return score(states, goals, self.mode(means))


class Categorical:
    """Actions are one-hot."""

    def cloning_losses(self, logits: Array, actions: Array) -> Array:
        return -(actions * jax.nn.log_softmax(logits)).sum(axis=-1)

    def metrics(self, logits: Array, actions: Array) -> dict[str, Array]:
        return {"action_accuracy": jnp.mean(logits.argmax(axis=-1) == actions.argmax(axis=-1))}

    def mode(self, logits: Array) -> Array:
        return jax.nn.one_hot(logits.argmax(axis=-1), logits.shape[-1])

    def noise(self, key: Array, size: int) -> Array:
        return jax.random.gumbel(key, (size,))

    def own_score(self, logits: Array, score: Score, states: Array, goals: Array) -> Array:
        """The exact expectation over all actions."""
        rows, choices = logits.shape
        every = jnp.broadcast_to(jnp.eye(choices), (rows, choices, choices))
        scores = for_each_choice(partial(score, states, goals), every)
        return (jax.nn.softmax(logits) * scores).sum(axis=-1)


Distribution = Gaussian | Categorical
