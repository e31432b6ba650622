"""Goal-conditioned implicit Q-learning (GCIQL in OGBench). Q is the return of a reward of −1 a step."""

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.batches import Batch
from transitive_rl.agents.losses import asymmetry, distance
from transitive_rl.agents.policies import Metrics, Params
from transitive_rl.agents.qv import QVAlgorithm


class IQL(QVAlgorithm):
    reads = ("discount", "expectile", "tau", "goals")

    def value_losses(self, params: Params, target_params: Params, batch: Batch) -> tuple[Metrics, Metrics]:
        i, k, j = batch.i, batch.k, batch.j
        values = self.state_values(params, i.state, j.goal)
        advantages = self.logits(target_params, i.state, j.goal, i.action).min(axis=0) - values
        # The goal's row pays nothing and ends the episode. Without chunks, k = i + 1 and this is r + γ·V(s′, g).
        arrives = i.steps_to(j) < i.steps_to(k)
        kept = jnp.where(arrives, self.discounted(i, j), self.discounted(i, k))
        onward = jnp.where(arrives, 0, self.state_values(params, k.state, j.goal))
        targets = jax.lax.stop_gradient(-(1 - kept) / (1 - self.config.discount) + kept * onward)
        losses = {
            "state_value_loss": jnp.mean(asymmetry(advantages, self.config.expectile) * advantages**2),
            "value_loss": jnp.mean((self.logits(params, i.state, j.goal, i.action) - targets) ** 2),
        }
        return losses, {"value_mean": values.mean(), "target_mean": targets.mean()}

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """Q = −(1 − γ^d) / (1 − γ), solved for d. A Q at or under its floor counts as a value of 10⁻⁴."""
        values = 1 + (1 - self.config.discount) * self.logits(params, states, goals, actions).mean(axis=0)
        return distance(jnp.clip(values, 1e-4, 1), self.config.discount)
