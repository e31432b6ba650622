"""Hierarchical implicit Q-learning (Park, Ghosh, Eysenbach and Levine; arXiv 2307.11949), as OGBench has it.

One value V(s, φ(s, g)) of a reward of −1 a step teaches two policies. φ is a short code of a goal, as seen from s.
With w the row `subgoal_steps` after s, or the goal if that comes first:

    value   each member fits r + γ·V̄(s′, g) by squared error, weighted κ if min(r + γ·V̄(s′, g)) ≥ mean V̄(s, g)
    high    π(φ(s, w) | s, g), by AWR with the advantage V(w, g) − V(s, g)
    low     π(a | s, φ(s, w)), by AWR with the advantage V(s′, w) − V(s, w)
"""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import NonNegativeFloat

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Rows, Scale
from transitive_rl.agents.losses import asymmetry, return_distance, step_cost_return
from transitive_rl.config import Config
from transitive_rl.datasets.sampler import Dataset
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError
from transitive_rl.policies.awr import AWR
from transitive_rl.policies.distributions import Gaussian
from transitive_rl.policies.factory import build_policy
from transitive_rl.policies.protocol import Metrics, Params
from transitive_rl.schema import Steps, Traced, Width


class TwoLevelBatch(NamedTuple):
    i: Rows
    k: Rows  # The next row.
    j: Rows  # The value's goal.
    low_goal: Array
    high_goal: Array
    subgoal: Rows  # On the way to the high goal.


class HIQL(Algorithm):
    class Options(Algorithm.Options):
        subgoal_steps: Traced[Steps]
        code_size: Width
        high_beta: Traced[NonNegativeFloat]

    options: Options
    policy: AWR
    reads = ("discount", "expectile", "tau", "goals")

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        if config.policy.kind != "awr":
            raise UserError(f"agent=hiql has no Q for policy.kind={config.policy.kind} to use; use policy.kind=awr")
        size, high = self.options.code_size, config.policy.model_copy(update={"beta": self.options.high_beta})
        self.encoder, self.critic = self.networks.plain(size, compares=True), self.networks.ensemble(compares=False)
        self.high_policy = AWR(high, self.networks.policy(size), Gaussian())
        self.policy = build_policy(config.policy, self.networks, spaces, compares=False)  # type: ignore[assignment]

    @classmethod
    def ignored_settings(cls, spaces: Spaces | None) -> tuple[str, ...]:
        return ("network.critic",)

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        encoder = self.encoder.init(keys[0], state, goal)["params"]
        values = self.critic.init(keys[1], state, jnp.zeros((1, self.options.code_size)))["params"]
        return {"critic": {"encoder": encoder, "values": values}}

    def init_policies(self, key: Array, state: Array, goal: Array, action: Array) -> Params:
        (low_key, high_key), code = jax.random.split(key), jnp.zeros((1, self.options.code_size))
        return {
            "policy": self.policy.init(low_key, state, code, action),
            "high_policy": self.high_policy.init(high_key, state, goal, code),
        }

    def sample(self, dataset: Dataset, scale: Scale, key: Array, size: int) -> TwoLevelBatch:
        rows, discount = partial(self.rows, dataset, scale), self.config.discount
        start_key, goal_key, high_key = jax.random.split(key, 3)
        i = rows(dataset.draw_starts(start_key, size, room=self.chunk))
        k, ahead = (i.row + jnp.minimum(n, i.last - i.row) for n in (self.chunk, self.options.subgoal_steps))
        j = dataset.draw_goals(goal_key, i.row, self.config.goals, discount)
        high_goal = dataset.draw_goals(high_key, i.row, self.policy.config.goals, discount)
        subgoal = jnp.where((i.row < high_goal) & (high_goal < ahead), high_goal, ahead)
        return TwoLevelBatch(i, rows(k), rows(j), rows(ahead).goal, rows(high_goal).goal, rows(subgoal))

    def value_losses(self, params: Params, target_params: Params, batch: TwoLevelBatch) -> tuple[Metrics, Metrics]:
        i, k, j = batch.i, batch.k, batch.j
        onward = self.values(target_params, k.state, j.goal)
        targets = step_cost_return(*self.followed(i, k, j), onward, self.config.discount)
        gains = targets.min(axis=0) - self.values(target_params, i.state, j.goal).mean(axis=0)
        values = self.values(params, i.state, j.goal)
        loss = (asymmetry(gains, self.config.expectile) * (targets - values) ** 2).sum(axis=0).mean()
        return {"value_loss": loss}, {"value_mean": values.mean(), "target_mean": targets.mean()}

    def policy_losses(self, params: Params, batch: TwoLevelBatch, key: Array) -> tuple[Metrics, Metrics]:
        def gain(later: Rows, goals: Array) -> Array:
            return (self.values(params, later.state, goals) - self.values(params, states, goals)).mean(axis=0)

        states = batch.i.state
        low = self.policy.outputs(params["policy"], states, self.code(params, states, batch.low_goal))
        low_loss, metrics = self.policy.weighted_loss(low, batch.i.action, gain(batch.k, batch.low_goal))
        high = self.high_policy.outputs(params["high_policy"], states, batch.high_goal)
        wanted = self.code(params, states, batch.subgoal.goal)
        high_loss, high_metrics = self.high_policy.weighted_loss(high, wanted, gain(batch.subgoal, batch.high_goal))
        metrics |= {f"high_{name}": value for name, value in high_metrics.items()}
        return {"policy_loss": low_loss, "high_policy_loss": high_loss}, metrics

    def act(self, params: Params, memory: Any, states: Array, goals: Array, keys: Array) -> tuple[Array, Any]:
        code = _on_sphere(self.high_policy.outputs(params["high_policy"], states, goals))
        return self.policy.act(params["policy"], None, states, code, keys), memory

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        return return_distance(self.values(params, states, goals).mean(axis=0), self.config.discount)

    def code(self, params: Params, states: Array, goals: Array) -> Array:
        return _on_sphere(jnp.asarray(self.encoder.apply({"params": params["critic"]["encoder"]}, states, goals)))

    def values(self, params: Params, states: Array, goals: Array) -> Array:
        """[members, batch]."""
        code = self.code(params, states, goals)
        return jnp.asarray(self.critic.apply({"params": params["critic"]["values"]}, states, code))


def _on_sphere(codes: Array) -> Array:
    """Of radius √size, so that a part's mean square is 1."""
    return codes * math.sqrt(codes.shape[1]) * jax.lax.rsqrt((codes**2).sum(axis=1, keepdims=True) + 1e-12)
