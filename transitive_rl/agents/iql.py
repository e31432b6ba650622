"""Goal-conditioned implicit Q-learning (GCIQL in OGBench). Q is the return of a reward of −1 a step."""

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.batches import Batch
from transitive_rl.agents.losses import asymmetry, return_distance, step_cost_return
from transitive_rl.agents.qv import QVAlgorithm
from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.networks import PLAIN
from transitive_rl.policies.protocol import Metrics, Params


class IQL(QVAlgorithm):
    reads = ("discount", "expectile", "tau", "goals")

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        self._plain = config.network.critic == PLAIN

    def value_losses(self, params: Params, target_params: Params, batch: Batch) -> tuple[Metrics, Metrics]:
        i, k, j = batch.i, batch.k, batch.j
        values = self.state_values(params, i.state, j.goal)
        advantages = self.logits(target_params, i.state, j.goal, i.action).min(axis=0) - values
        # The goal's row pays nothing and ends the episode. Without chunks, k = i + 1 and this is r + γ·V(s′, g).
        onward = self.state_values(params, k.state, j.goal)
        targets = jax.lax.stop_gradient(step_cost_return(*self.followed(i, k, j), onward, self.config.discount))
        losses = {
            "state_value_loss": jnp.mean(asymmetry(advantages, self.config.expectile) * advantages**2),
            "value_loss": jnp.mean((self.logits(params, i.state, j.goal, i.action) - targets) ** 2),
        }
        return losses, {"value_mean": values.mean(), "target_mean": targets.mean()}

    def logits(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """Q. A plain critic outputs it, and any other kind outputs the logit of γ^d."""
        outputs = super().logits(params, states, goals, actions)
        return outputs if self._plain else -jax.nn.sigmoid(-outputs) / (1 - self.config.discount)

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        return return_distance(self.logits(params, states, goals, actions).mean(axis=0), self.config.discount)

    def advantages(self, params: Params, states: Array, goals: Array, actions: Array, usual: Array) -> Array:
        return self.logits(params, states, goals, actions).min(axis=0) - self.state_values(params, states, goals)
