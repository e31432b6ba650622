"""The n-step baseline of Decoupled Q-chunking (arXiv 2512.10926): Q and V, with goals from any trajectory."""

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.batches import Batch
from transitive_rl.agents.losses import asymmetry, cross_entropy
from transitive_rl.agents.qv import QVAlgorithm
from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.policies.protocol import Metrics, Params
from transitive_rl.schema import OpenUnit, Steps, Traced


class NStep(QVAlgorithm):
    class Options(QVAlgorithm.Options):
        n: Traced[Steps]
        quantile: Traced[OpenUnit]

    options: Options
    reads = ("discount", "tau", "goals")

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        self.stride = self.options.n

    def value_losses(self, params: Params, target_params: Params, batch: Batch) -> tuple[Metrics, Metrics]:
        i, k, j = batch.i, batch.k, batch.j
        onward = jax.nn.sigmoid(self.state_values(params, k.state, j.goal))
        arrives, kept = self.followed(i, k, j)
        targets = jax.lax.stop_gradient(kept * jnp.where(arrives, 1, onward))
        logits = self.logits(params, i.state, j.goal, i.action)
        # The logit of the members' mean Q, from their logits, so that it stays finite where Q rounds to 0 or 1.
        slow = self.logits(target_params, i.state, j.goal, i.action)
        mean_logit = jax.nn.logsumexp(jax.nn.log_sigmoid(slow), 0) - jax.nn.logsumexp(jax.nn.log_sigmoid(-slow), 0)
        gaps = mean_logit - self.state_values(params, i.state, j.goal)
        losses = {
            "value_loss": cross_entropy(logits, targets).mean(),
            "state_value_loss": jnp.mean(asymmetry(gaps, self.options.quantile) * jnp.abs(gaps)),
        }
        return losses, {"value_mean": jax.nn.sigmoid(logits).mean(), "target_mean": targets.mean()}

    def scores(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """The policy goes by the members' mean, not the lowest."""
        return self.logits(params, states, goals, actions).mean(axis=0, keepdims=True)
