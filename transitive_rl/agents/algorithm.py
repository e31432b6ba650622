"""What every algorithm shares: batches, the policy and acting. An algorithm supplies the values."""

import math
import pkgutil
from abc import ABC, abstractmethod
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from transitive_rl.agents.batches import Batch, Rows, Scale
from transitive_rl.agents.networks import MLP, Ensemble
from transitive_rl.agents.policies import POLICIES, Metrics, Params
from transitive_rl.config import Config, Settings, validate
from transitive_rl.datasets.sampler import Dataset, chunks_at
from transitive_rl.envs.catalog import Task
from transitive_rl.errors import UserError


class Algorithm(ABC):
    """An algorithm, without its state: parameters are passed in."""

    has_values: ClassVar[bool] = True
    goal_kinds: ClassVar[tuple[str, ...]] = ("current", "future", "random")  # The value goals that it has a target for.
    tracked: ClassVar[tuple[str, ...]] = ("critic",)  # The networks that have a slowly moving copy.
    # The shared keys under `agent` that it reads. A subclass reads them all unless it sets this itself.
    reads: ClassVar[tuple[str, ...]] = ("discount", "expectile", "lam", "loss", "tau", "distill", "goals")

    class Options(Settings):
        """The keys that a method adds under `agent`."""

    @abstractmethod
    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        """Every network but the policy, by name, from two random keys and one row of zeros."""

    @abstractmethod
    def value_losses(self, params: Params, target_params: Params, batch: Batch) -> tuple[Metrics, Metrics]:
        """The losses of those networks, and anything else to log."""

    def __init__(self, config: Config, task: Task) -> None:
        self.config, self.task = config.agent, task
        self.options = validate(self.Options, config.agent.model_extra or {}, prefix="agent.")
        self._check(config)
        self.goal_columns = np.array(task.oracle_columns if config.env.goals == "oracle" else range(task.state_size))
        self.chunk = config.policy.chunk
        self.stride = self.chunk  # Rows from i to k, unless `split` says otherwise.
        depth, width, mixed = config.network.depth, config.network.width, config.train.precision == "mixed"
        compared = tuple(self.goal_columns.tolist()) if config.network.goal_gaps else ()
        self.mlp = partial(MLP, depth, width, mixed=mixed)
        self.critic = Ensemble(depth, width, mixed, compared=compared)
        network = self.mlp(self.chunk * task.action_size, compared=compared if config.policy.sees_goal else ())
        network = network.clone(width=config.policy.width or width)
        self.policy = POLICIES[config.policy.kind](config.policy, network)

    @classmethod
    def unused_settings(cls, config: Config) -> dict[str, str]:
        """The keys and sections that would have no effect on this run, each with the reason."""
        name, policy, task = f"agent={config.agent.name}", config.policy, config.env.task
        unread = set(Algorithm.reads) - set(vars(cls).get("reads", Algorithm.reads))
        unused = {f"agent.{key}": f"{name} does not read it" for key in unread | (set() if cls.tracked else {"tau"})}
        unused |= POLICIES[policy.kind].unused_settings(policy, cls.has_values)
        mixes = {"agent.goals": config.agent.goals, "policy.goals": policy.goals}
        for key, mix in mixes.items():
            if not mix.future:
                unused[f"{key}.geometric"] = f"it shapes future goals, and {key}.future is 0"
            elif mix.geometric and key not in unused:
                unused.pop("agent.discount", None)  # It sets how far ahead those goals are.
        if config.env.goals == "state" or len(task.oracle_columns) == task.state_size:
            unused.setdefault("agent.distill", "the goals are whole states, so there is nothing to distil")
        if not cls.has_values and policy.width:
            unused["network.width"] = f"{name} has only a policy, whose width is policy.width"
        if not cls.has_values and config.eval.planner != "none":
            unused["eval.planner"] = f"{name} has no values to plan with"
        return unused

    def init(self, key: Array) -> tuple[Params, Params]:
        """The trained parameters by network, and the ones among them that have a slowly moving copy."""
        keys = jax.random.split(key, 3)
        state, action = jnp.zeros((1, self.task.state_size)), jnp.zeros((1, self.chunk * self.task.action_size))
        row = state, state[:, self.goal_columns], action
        params = self.init_values(keys[:2], *row) | {"policy": self.policy.init(keys[2], *row)}
        return params, {name: params[name] for name in self.tracked}

    def split(self, key: Array, i: Array, j: Array) -> Array:
        """The row k at which the target bootstraps. It is cut off at the end of the trajectory."""
        return i + self.stride

    def sample(self, dataset: Dataset, scale: Scale, key: Array, size: int) -> Batch:
        def rows(index: Array) -> Rows:
            state, last = scale.apply(dataset.states[index]), index + dataset.remaining[index]
            return Rows(index, state, chunks_at(dataset, index, self.chunk), state[:, self.goal_columns], last)

        start_key, goal_key, split_key, policy_key = jax.random.split(key, 4)
        discount = self.config.discount
        i = rows(dataset.draw_starts(start_key, size, room=self.stride))
        j = dataset.draw_goals(goal_key, i.row, self.config.goals, discount)
        policy_goal = dataset.draw_goals(policy_key, i.row, self.policy.config.goals, discount)
        # For a goal off the path, split as if it lay one horizon ahead.
        horizon = i.row + jnp.minimum(i.last - i.row, min(round(1 / (1 - discount)), 2**30))
        k = self.split(split_key, i.row, jnp.where((i.row < j) & (j <= i.last), j, horizon))
        return Batch(i, rows(jnp.minimum(k, i.last)), rows(j), rows(policy_goal).goal)

    def discounted(self, u: Rows, v: Rows) -> Array:
        """γ^(v − u): the value of following the recorded path from row u to row v. 0 if v is not on it."""
        return jnp.exp(u.steps_to(v) * math.log(self.config.discount))

    def loss(self, params: Params, target_params: Params, batch: Batch, key: Array) -> tuple[Array, Metrics]:
        """The sum of the losses. The policy's does not reach the values, nor theirs the policy."""
        losses, metrics = self.value_losses(params, target_params, batch)
        critic = partial(self.scores, jax.lax.stop_gradient(params)) if self.has_values else None
        inputs = batch.i.state, batch.policy_goal, batch.i.action
        losses["policy_loss"], policy_metrics = self.policy.loss(params["policy"], critic, *inputs, key)
        total = jnp.sum(jnp.stack(list(losses.values())))
        return total, {"loss": total} | losses | metrics | policy_metrics

    def logits(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """The critic's output, which grows with the value, on scaled states and the task's goals: [members, batch]."""
        return jnp.asarray(self.critic.apply({"params": params["critic"]}, states, goals, actions))

    def scores(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """What the policy maximises the lowest row of."""
        return self.logits(params, states, goals, actions)

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """The critic's estimate in steps, as a mean over its members. Here log_γ Q, where Q = sigmoid(logit)."""
        log_values = jax.nn.log_sigmoid(self.logits(params, states, goals, actions))
        return log_values.mean(axis=0) / math.log(self.config.discount)

    def act(self, params: Params, scale: Scale, states: Array, goals: Array, keys: Array) -> Array:
        """Action chunks for states and goals as the simulator gives them, with one random key a row."""
        states, goals = scale.apply(states), self.scale_goals(scale, goals)
        critic = partial(self.scores, params) if self.has_values else None
        return self.policy.act(params["policy"], critic, states, goals, keys)

    def scale_goals(self, scale: Scale, goals: Array) -> Array:
        return (goals - scale.mean[self.goal_columns]) / scale.spread[self.goal_columns]

    def _check(self, config: Config) -> None:
        name, policy = f"agent={config.agent.name}", config.policy
        for kind in ("current", "random"):
            if getattr(config.agent.goals, kind) and kind not in self.goal_kinds:
                raise UserError(
                    f"{name} has a target only for goals later in the same trajectory"
                    f"{' or drawn at random' * ('random' in self.goal_kinds)}: "
                    f"move the share agent.goals.{kind} to agent.goals.future"
                )
        if not policy.sees_goal and not (self.has_values and policy.kind == "rejection" and policy.samples > 1):
            raise UserError(
                "with policy.sees_goal=false only a critic's choice among samples leads to the goal: "
                "use policy.kind=rejection with several samples and an agent that has values, or policy.sees_goal=true"
            )
        self.check_planner(config.eval.planner)

    def check_planner(self, planner: str) -> None:
        if planner != "none" and not self.has_values:
            raise UserError(f"agent={self.config.name} has no values to plan with; use eval.planner=none")


def build_agent(config: Config) -> Algorithm:
    return agent_class(config)(config, config.env.task)


def agent_class(config: Config) -> type[Algorithm]:
    """The one that `agent.implementation` names."""
    try:
        return pkgutil.resolve_name(config.agent.implementation)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"agent.implementation={config.agent.implementation}: {error}; name an importable module:Class"
        ) from error
