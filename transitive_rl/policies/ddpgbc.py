"""DDPG+BC: move the policy up the critic's gradient, while staying near the data's actions."""

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.policies.protocol import Critic, Metrics, Params, Policy


class DDPGBC(Policy):
    def loss(
        self, params: Params, critic: Critic | None, states: Array, goals: Array, actions: Array, key: Array
    ) -> tuple[Array, Metrics]:
        """−mean(q) / mean|q| − α · mean log π(a), with q the lowest member's score of the policy's own action."""
        outputs = self.outputs(params, states, goals)
        cloning_loss = self.distribution.cloning_losses(outputs, actions).mean()
        metrics = self.distribution.metrics(outputs, actions)
        if critic is None:
            return cloning_loss, metrics
        q = self.distribution.own_score(outputs, lambda *inputs: critic.scores(*inputs).min(axis=0), states, goals)
        q_loss = -q.mean() / jax.lax.stop_gradient(jnp.abs(q).mean() + 1e-6)
        return q_loss + self.config.alpha * cloning_loss, metrics
