"""The n-step baseline of Decoupled Q-chunking (arXiv 2512.10926): Q and V, with goals from any trajectory."""

import jax
from jax import Array

from transitive_rl.agents.batches import Batch
from transitive_rl.agents.losses import cross_entropy, quantile_loss, reduced_logit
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
        i, j, targets = batch.i, batch.j, self.n_step_targets(params, batch.i, batch.k, batch.j)
        logits = self.logits(params, i.state, j.goal, i.action)
        slow = reduced_logit(self.logits(target_params, i.state, j.goal, i.action), "mean")
        losses = {
            "value_loss": cross_entropy(logits, targets).mean(),
            "state_value_loss": quantile_loss(slow - self.state_values(params, i.state, j.goal), self.options.quantile),
        }
        return losses, {"value_mean": jax.nn.sigmoid(logits).mean(), "target_mean": targets.mean()}

    def scores(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """The policy goes by the members' mean, not the lowest."""
        return self.logits(params, states, goals, actions).mean(axis=0, keepdims=True)
