"""Everything that TRL, TD-n and Monte Carlo share. A method supplies `split` and `target`."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Batch, Rows
from transitive_rl.agents.losses import cross_entropy, distance, expectile_loss
from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.networks import kernels
from transitive_rl.policies.protocol import Metrics, Params

Leg = Callable[[Rows, Rows], Array]


class Agent(Algorithm):
    """Learns from rows i ≤ k ≤ j of one trajectory, with i < j."""

    goal_kinds: ClassVar[tuple[str, ...]] = ("future",)
    joins_legs: ClassVar[bool] = False  # Whether its target needs both leg(i, k) and leg(k, j).

    @abstractmethod
    def split(self, key: Array, i: Array, j: Array) -> Array:
        """The row k between i and j at which the target divides the path."""

    @abstractmethod
    def target(self, leg: Leg, i: Rows, k: Rows, j: Rows) -> Array:
        """The value y that Q(s_i, a_i, s_j) is fitted to: [members, batch] or [batch]."""

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        # Legs join only at full states, so the critic learns on those and a second one copies it to oracle goals.
        self.distills = config.agent.distill and spaces.has_partial_goals

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        params = {"critic": self.critic.init(keys[0], state, state if self.distills else goal, action)["params"]}
        if self.distills:
            params["oracle_critic"] = self.critic.init(keys[1], state, goal, action)["params"]
        return params

    def leg(self, target_params: Params, u: Rows, v: Rows) -> Array:
        """γ^(v − u) where u's action (or chunk) leads to v, otherwise each target member's Q̄(s_u, a_u, s_v)."""
        estimate = jax.nn.sigmoid(self._pair_logits(target_params, u, v))
        return jnp.where(u.steps_to(v) <= self.chunk, self.discounted(u, v), estimate)

    def value_losses(self, params: Params, target_params: Params, batch: Batch) -> tuple[Metrics, Metrics]:
        i, k, j, config = batch.i, batch.k, batch.j, self.config
        logits = self._pair_logits(params, i, j)
        values = jax.lax.stop_gradient(jax.nn.sigmoid(logits))
        targets = self.target(self._legs(target_params, i, k, j), i, k, j)
        losses = {
            "value_loss": expectile_loss(
                logits, targets, expectile=config.expectile, discount=config.discount, lam=config.lam, kind=config.loss
            )
        }
        if self.distills:
            losses["distill_loss"] = cross_entropy(self.logits(params, i.state, j.goal, i.action), values).mean()
        steps = i.steps_to(j)
        on_path = jnp.isfinite(steps)
        learned, recorded = distance(values, config.discount).mean(axis=0).sum(where=on_path), steps.sum(where=on_path)
        return losses, {
            "value_mean": values.mean(),
            "target_mean": targets.mean(),
            # A correct value stays at or below 1: the recorded path is one way to the goal.
            "distance_ratio": learned / jnp.maximum(recorded, 1),
        }

    def logits(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        network = params["oracle_critic" if self.distills else "critic"]
        return jnp.asarray(self.critic.apply({"params": network}, states, goals, actions))

    def _legs(self, target_params: Params, i: Rows, k: Rows, j: Rows) -> Leg:
        """`leg`. A GPU computes two legs faster in one pass."""
        leg = partial(self.leg, target_params)
        if not (self.joins_legs and kernels.on_gpu()):
            return leg
        first, second = jnp.split(leg(i.followed_by(k), k.followed_by(j)), 2, axis=-1)
        known = {(id(i), id(k)): first, (id(k), id(j)): second}
        return lambda u, v: known[id(u), id(v)] if (id(u), id(v)) in known else leg(u, v)

    def _pair_logits(self, params: Params, u: Rows, v: Rows) -> Array:
        goal = v.state if self.distills else v.goal
        return jnp.asarray(self.critic.apply({"params": params["critic"]}, u.state, goal, u.action))
