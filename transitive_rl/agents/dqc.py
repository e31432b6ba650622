"""Decoupled Q-chunking (Li, Park and Levine; arXiv 2512.10926): a critic of n actions teaches one of `policy.chunk`.

long Q(s, g, a₁…aₙ)   fits the n-step target of `nstep` by BCE, without its bias, since it sees all n actions
Q(s, g, a₁…a_h)       fits the long Q by BCE, weighted κ where that is higher: the best way to go on
V(s, g)               fits the logit of Q̄ by quantile regression
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from transitive_rl.agents.batches import Rows, Scale
from transitive_rl.agents.losses import Reduction, asymmetry, cross_entropy, quantile_loss, reduced_logit
from transitive_rl.agents.qv import QVAlgorithm
from transitive_rl.config import Config
from transitive_rl.datasets.sampler import Dataset, chunks_at
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError
from transitive_rl.policies.protocol import Metrics, Params
from transitive_rl.schema import OpenUnit, Traced


class ChunkBatch(NamedTuple):
    i: Rows
    k: Rows
    j: Rows
    policy_goal: Array
    long_chunk: Array  # The n actions from row i on.


class DQC(QVAlgorithm):
    class Options(QVAlgorithm.Options):
        n: Annotated[int, Field(gt=0, le=1000)]  # Not traced: it sets a layer's size.
        quantile: Traced[OpenUnit]
        reduce: Reduction

    options: Options
    reads = ("discount", "expectile", "tau", "goals")

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        self.stride = self.options.n
        if self.chunk > self.stride:
            raise UserError(f"policy.chunk={self.chunk} is longer than the critic's agent.n={self.stride}; lower it")

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        long_chunk = jnp.zeros((1, self.stride * self.spaces.action_size))
        long_critic = self.critic.init(jax.random.fold_in(keys[0], 1), state, goal, long_chunk)["params"]
        return super().init_values(keys, state, goal, action) | {"long_critic": long_critic}

    def sample(self, dataset: Dataset, scale: Scale, key: Array, size: int) -> ChunkBatch:
        i, k, j, policy_goal, _ = super().sample(dataset, scale, key, size)
        return ChunkBatch(i, k, j, policy_goal, chunks_at(dataset, i.row, self.stride))

    def value_losses(self, params: Params, target_params: Params, batch: ChunkBatch) -> tuple[Metrics, Metrics]:
        i, j, targets = batch.i, batch.j, self.n_step_targets(params, batch.i, batch.k, batch.j)
        long_logits = self.logits({"critic": params["long_critic"]}, i.state, j.goal, batch.long_chunk)
        logits, taught = self.logits(params, i.state, j.goal, i.action), jax.lax.stop_gradient(long_logits)
        weights = asymmetry(taught - logits, self.config.expectile)
        slow = reduced_logit(self.logits(target_params, i.state, j.goal, i.action), self.options.reduce)
        losses = {
            "value_loss": cross_entropy(long_logits, targets).mean(),
            "distill_loss": jnp.mean(weights * cross_entropy(logits, jax.nn.sigmoid(taught))),
            "state_value_loss": quantile_loss(slow - self.state_values(params, i.state, j.goal), self.options.quantile),
        }
        return losses, {"value_mean": jax.nn.sigmoid(logits).mean(), "target_mean": targets.mean()}

    def scores(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        logits = self.logits(params, states, goals, actions)
        return logits.mean(axis=0, keepdims=True) if self.options.reduce == "mean" else logits
