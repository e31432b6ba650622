"""What a policy's outputs stand for: the mean of a Gaussian, or the logits of discrete actions."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

# (states, goals, actions) → [batch]
Score = Callable[[Array, Array, Array], Array]


class Gaussian:
    """With unit variance."""

    def cloning_losses(self, means: Array, actions: Array) -> Array:
        """−log N(a | μ, I), for each row."""
        return 0.5 * ((means - actions) ** 2 + math.log(2 * math.pi)).sum(axis=-1)

    def metrics(self, means: Array, actions: Array) -> dict[str, Array]:
        return {"action_mse": ((means - actions) ** 2).mean()}

    def mode(self, means: Array) -> Array:
        return jnp.clip(means, -1, 1)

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

    def own_score(self, logits: Array, score: Score, states: Array, goals: Array) -> Array:
        """The exact expectation over all actions."""
        rows, choices = logits.shape
        repeated = jnp.repeat(states, choices, axis=0), jnp.repeat(goals, choices, axis=0)
        scores = score(*repeated, jnp.tile(jnp.eye(choices), (rows, 1))).reshape(rows, choices)
        return (jax.nn.softmax(logits) * scores).sum(axis=-1)


Distribution = Gaussian | Categorical
