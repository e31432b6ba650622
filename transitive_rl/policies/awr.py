"""Advantage-weighted regression: clone the data, with more weight on its better actions."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.policies.protocol import Critic, Metrics, Params, Policy

LARGEST_WEIGHT = 100


class AWR(Policy):
    def loss(
        self, params: Params, critic: Critic | None, states: Array, goals: Array, actions: Array, key: Array
    ) -> tuple[Array, Metrics]:
        """The advantage of the data's action is over the action that the policy would take now."""
        outputs = self.outputs(params, states, goals)
        usual = self.distribution.mode(jax.lax.stop_gradient(outputs))
        advantages = critic.advantages(states, goals, actions, usual) if critic else jnp.zeros(len(states))
        return self.weighted_loss(outputs, actions, advantages)

    def weighted_loss(self, outputs: Array, actions: Array, advantages: Array) -> tuple[Array, Metrics]:
        """−mean of min(exp(β · advantage), 100) · log π(a)."""
        weights = jnp.exp(jnp.minimum(self.config.beta * jax.lax.stop_gradient(advantages), math.log(LARGEST_WEIGHT)))
        loss = (weights * self.distribution.cloning_losses(outputs, actions)).mean()
        return loss, self.distribution.metrics(outputs, actions) | {"advantage_mean": advantages.mean()}
