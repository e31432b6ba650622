"""Goal-conditioned implicit V-learning (GCIVL in OGBench). V is the return of a reward of −1 a step; there is no Q.

value    each member fits r + γ·V̄(s′, g) by squared error, weighted κ if min(r + γ·V̄(s′, g)) ≥ mean V̄(s, g)
policy   π(a | s, g), by AWR with the advantage V(s′, g) − V(s, g)
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Rows
from transitive_rl.agents.losses import asymmetry, return_distance, step_cost_return
from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.policies.awr import AWR
from transitive_rl.policies.protocol import Metrics, Params


class IVL(Algorithm):
    policy: AWR
    policy_kind = "awr"
    reads = ("discount", "expectile", "tau", "goals")

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        self.critic = self.networks.ensemble()

    @classmethod
    def ignored_settings(cls, spaces: Spaces | None) -> tuple[str, ...]:
        return ("network.critic",)

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        return {"critic": self.critic.init(keys[0], state, goal)["params"]}

    def value_losses(self, params: Params, target_params: Params, batch: Any) -> tuple[Metrics, Metrics]:
        i, k, j = batch.i, batch.k, batch.j
        onward = self.values(target_params, k.state, j.goal)
        targets = step_cost_return(*self.followed(i, k, j), onward, self.config.discount)
        gains = targets.min(axis=0) - self.values(target_params, i.state, j.goal).mean(axis=0)
        values = self.values(params, i.state, j.goal)
        loss = (asymmetry(gains, self.config.expectile) * (targets - values) ** 2).sum(axis=0).mean()
        return {"value_loss": loss}, {"value_mean": values.mean(), "target_mean": targets.mean()}

    def policy_losses(self, params: Params, batch: Any, key: Array) -> tuple[Metrics, Metrics]:
        i, goals = batch.i, batch.policy_goal
        outputs = self.policy.outputs(params["policy"], i.state, goals)
        loss, metrics = self.policy.weighted_loss(outputs, i.action, self.gain(params, i, batch.k, goals))
        return {"policy_loss": loss}, metrics

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        return return_distance(self.values(params, states, goals).mean(axis=0), self.config.discount)

    def gain(self, params: Params, earlier: Rows, later: Rows, goals: Array) -> Array:
        return (self.values(params, later.state, goals) - self.values(params, earlier.state, goals)).mean(axis=0)

    def values(self, params: Params, states: Array, goals: Array) -> Array:
        """[members, batch]."""
        return jnp.asarray(self.critic.apply({"params": params["critic"]}, states, goals))
