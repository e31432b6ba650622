"""Everything that TRL, TD-n and Monte Carlo share. A method supplies `split` and `target`."""

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from transitive_rl.agents.losses import cross_entropy, distance, expectile_loss
from transitive_rl.agents.networks import MLP, Ensemble
from transitive_rl.agents.policies import POLICIES, Metrics, Params
from transitive_rl.config import Config, Settings, validate
from transitive_rl.datasets.sampler import Dataset
from transitive_rl.envs.catalog import Task
from transitive_rl.errors import UserError


class Scale(NamedTuple):
    """Networks see (state − mean) / spread. Zeros and ones, unless `network.standardize` is on."""

    mean: Array
    spread: Array

    def apply(self, states: Array) -> Array:
        return (states - self.mean) / self.spread


class Rows(NamedTuple):
    """Rows of the dataset, as the networks see them."""

    row: Array
    state: Array
    action: Array
    goal: Array  # The state in the form in which the task gives its goals: φ(state), or the state itself.


class Batch(NamedTuple):
    """Rows i ≤ k ≤ j of one trajectory, with i < j, and a goal for the policy at row i."""

    i: Rows
    k: Rows
    j: Rows
    policy_goal: Array


Leg = Callable[[Rows, Rows], Array]


class Agent(ABC):
    """An algorithm, without its state: parameters are passed in."""

    class Options(Settings):
        """The keys that a method adds under `agent`."""

    @abstractmethod
    def split(self, key: Array, i: Array, j: Array) -> Array:
        """The row k between i and j at which the target divides the path."""

    @abstractmethod
    def target(self, leg: Leg, i: Rows, k: Rows, j: Rows) -> Array:
        """The value y that Q(s_i, a_i, s_j) is fitted to: [members, batch] or [batch]."""

    def __init__(self, config: Config, task: Task) -> None:
        self.config, self.task = config.agent, task
        self.options = validate(self.Options, config.agent.model_extra or {}, prefix="agent.")
        if config.agent.goals.future != 1:
            raise UserError(
                f"agent={config.agent.name} has a target only for goals later in the same trajectory: "
                "set agent.goals.future=1, and agent.goals.current and agent.goals.random to 0"
            )
        oracle = config.env.goals == "oracle"
        self.goal_columns = np.array(task.oracle_columns if oracle else range(task.state_size))
        # Legs join only at full states, so the critic learns on those and a second one copies it to oracle goals.
        self.distills = config.agent.distill and len(self.goal_columns) < task.state_size
        depth, width, mixed = config.network.depth, config.network.width, config.train.precision == "mixed"
        self.critic = Ensemble(depth, width, mixed)
        self.policy = POLICIES[config.policy.kind](config.policy, MLP(depth, width, task.action_size, mixed))

    def init(self, key: Array) -> tuple[Params, Params]:
        """The trained parameters by network, and the ones among them that have a slowly moving copy."""
        critic_key, oracle_key, policy_key = jax.random.split(key, 3)
        state, action = jnp.zeros((1, self.task.state_size)), jnp.zeros((1, self.task.action_size))
        goal = state[:, self.goal_columns]
        params = {
            "critic": self.critic.init(critic_key, state, state if self.distills else goal, action)["params"],
            "policy": self.policy.init(policy_key, state, goal, action),
        }
        if self.distills:
            params["oracle_critic"] = self.critic.init(oracle_key, state, goal, action)["params"]
        return params, {"critic": params["critic"]}

    def sample(self, dataset: Dataset, scale: Scale, key: Array, size: int) -> Batch:
        def rows(index: Array) -> Rows:
            state = scale.apply(dataset.states[index])
            return Rows(index, state, dataset.actions[index], state[:, self.goal_columns])

        start_key, goal_key, split_key, policy_key = jax.random.split(key, 4)
        i = dataset.draw_starts(start_key, size)
        j = dataset.draw_goals(goal_key, i, self.config.goals, self.config.discount)
        policy_goal = dataset.draw_goals(policy_key, i, self.policy.config.goals, self.config.discount)
        return Batch(rows(i), rows(self.split(split_key, i, j)), rows(j), rows(policy_goal).goal)

    def discounted(self, u: Rows, v: Rows) -> Array:
        """γ^(v − u): the value of following the recorded path from row u to row v."""
        return jnp.exp((v.row - u.row) * math.log(self.config.discount))

    def leg(self, target_params: Params, u: Rows, v: Rows) -> Array:
        """γ^(v − u) where that is exact (v − u ≤ 1), otherwise each target member's Q̄(s_u, a_u, s_v)."""
        estimate = jax.nn.sigmoid(self._pair_logits(target_params, u, v))
        return jnp.where(v.row - u.row <= 1, self.discounted(u, v), estimate)

    def loss(self, params: Params, target_params: Params, batch: Batch, key: Array) -> tuple[Array, Metrics]:
        """The sum of the losses. Each reaches the parameters of one network only."""
        i, k, j, policy_goal = batch
        config = self.config
        logits = self._pair_logits(params, i, j)
        values = jax.lax.stop_gradient(jax.nn.sigmoid(logits))
        targets = self.target(partial(self.leg, target_params), i, k, j)
        losses = {
            "value_loss": expectile_loss(
                logits, targets, expectile=config.expectile, discount=config.discount, lam=config.lam, kind=config.loss
            )
        }
        if self.distills:
            losses["distill_loss"] = cross_entropy(self.logits(params, i.state, j.goal, i.action), values).mean()
        critic = partial(self.logits, jax.lax.stop_gradient(params))
        losses["policy_loss"], metrics = self.policy.loss(params["policy"], critic, i.state, policy_goal, i.action, key)
        metrics |= {
            "value_mean": values.mean(),
            "target_mean": targets.mean(),
            # A correct value stays at or below 1: the recorded path is one way to the goal.
            "distance_ratio": distance(values, config.discount).mean() / (j.row - i.row).mean(),
        }
        total = jnp.sum(jnp.stack(list(losses.values())))
        return total, {"loss": total} | losses | metrics

    def logits(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """The critic that the policy consults, on scaled states and the task's goals: [members, batch]."""
        network = params["oracle_critic" if self.distills else "critic"]
        return jnp.asarray(self.critic.apply({"params": network}, states, goals, actions))

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """log_γ Q of that critic, as a mean over its members."""
        log_values = jax.nn.log_sigmoid(self.logits(params, states, goals, actions))
        return log_values.mean(axis=0) / math.log(self.config.discount)

    def act(self, params: Params, scale: Scale, states: Array, goals: Array, keys: Array) -> Array:
        """Actions for states and goals as the simulator gives them, with one random key a row."""
        states, goals = scale.apply(states), self.scale_goals(scale, goals)
        return self.policy.act(params["policy"], partial(self.logits, params), states, goals, keys)

    def scale_goals(self, scale: Scale, goals: Array) -> Array:
        return (goals - scale.mean[self.goal_columns]) / scale.spread[self.goal_columns]

    def _pair_logits(self, params: Params, u: Rows, v: Rows) -> Array:
        goal = v.state if self.distills else v.goal
        return jnp.asarray(self.critic.apply({"params": params["critic"]}, u.state, goal, u.action))


def build_agent(config: Config) -> Agent:
    """The agent that `agent.implementation` names, for the config's task."""
    try:
        kind = pkgutil.resolve_name(config.agent.implementation)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"agent.implementation={config.agent.implementation}: {error}; name an importable module:Class"
        ) from error
    return kind(config, config.env.task)
