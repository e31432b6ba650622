"""SHARSA (Park, Frans, Mann, Eysenbach, Kumar and Levine; arXiv 2506.04168): n-step SARSA whose actions are subgoals.

With w the row n = `subgoal_steps` after s, or the goal if that comes first, d < n rows after s:

    Q(s, g, φ(w))   fits γ^d, or else γⁿ·V(w, g), by BCE
    V(s, g)         fits Q̄(s, g, φ(w)) by BCE, so it is the value of the data's own subgoals
    high, low       flows that clone p(φ(w) | s, g) and p(a | s, φ(w))

It acts with one sample of the low flow, for the best by Q of `policy.samples` subgoals.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.batches import Scale
from transitive_rl.agents.losses import Reduction, cross_entropy, reduced_logit
from transitive_rl.agents.qv import QVAlgorithm
from transitive_rl.agents.two_levels import TwoLevelBatch, sample_two_levels
from transitive_rl.config import Config
from transitive_rl.datasets.sampler import Dataset
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError
from transitive_rl.policies.distributions import Gaussian
from transitive_rl.policies.protocol import Metrics, Params
from transitive_rl.policies.rejection import FlowRejection
from transitive_rl.schema import Steps, Traced


class SHARSA(QVAlgorithm):
    class Options(QVAlgorithm.Options):
        subgoal_steps: Traced[Steps]
        reduce: Reduction

    options: Options
    policy_kind = "rejection"
    reads = ("discount", "tau", "goals")

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        if spaces.frame or spaces.discrete or not config.policy.sees_goal:
            raise UserError(
                "agent=sharsa needs vector states, continuous actions and policy.sees_goal=true; or use agent=hiql"
            )
        self.stride = self.options.subgoal_steps
        network = self.networks.policy(spaces.goal_size, starts_small=False)
        self.high_policy = FlowRejection(config.policy, network, Gaussian(), bound=math.inf)

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        return super().init_values(keys, state, goal, goal)

    def init_policies(self, key: Array, state: Array, goal: Array, action: Array) -> Params:
        high = self.high_policy.init(jax.random.fold_in(key, 1), state, goal, goal)
        return super().init_policies(key, state, goal, action) | {"high_policy": high}

    def sample(self, dataset: Dataset, scale: Scale, key: Array, size: int) -> TwoLevelBatch:
        return sample_two_levels(self, self.stride, dataset, scale, key, size)

    def value_losses(self, params: Params, target_params: Params, batch: TwoLevelBatch) -> tuple[Metrics, Metrics]:
        i, k, j = batch.i, batch.k, batch.j
        inputs = i.state, j.goal, jnp.where(self.followed(i, k, j)[0][:, None], j.goal, k.goal)
        logits, targets = self.logits(params, *inputs), self.n_step_targets(params, i, k, j)
        slow = jax.nn.sigmoid(reduced_logit(self.logits(target_params, *inputs), self.options.reduce))
        losses = {
            "value_loss": cross_entropy(logits, targets).sum(axis=0).mean(),
            "state_value_loss": cross_entropy(self.state_values(params, i.state, j.goal), slow).mean(),
        }
        return losses, {"value_mean": jax.nn.sigmoid(logits).mean(), "target_mean": targets.mean()}

    def policy_losses(self, params: Params, batch: TwoLevelBatch, key: Array) -> tuple[Metrics, Metrics]:
        states, (low_key, high_key) = batch.i.state, jax.random.split(key)
        low, _ = self.policy.loss(params["policy"], None, states, batch.low_goal, batch.i.action, low_key)
        high, _ = self.high_policy.loss(
            params["high_policy"], None, states, batch.high_goal, batch.subgoal.goal, high_key
        )
        return {"policy_loss": low, "high_policy_loss": high}, {}

    def act(self, params: Params, memory: Any, states: Array, goals: Array, keys: Array) -> tuple[Array, Any]:
        low_keys, high_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        subgoals = self.high_policy.act(params["high_policy"], self._critic_at(params), states, goals, high_keys)
        return self.policy.act(params["policy"], None, states, subgoals, low_keys), memory

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        return jax.nn.log_sigmoid(self.state_values(params, states, goals)) / math.log(self.config.discount)
