"""The interface between a method and the training loop: `init`, `sample`, `loss`, `act` and `distances`.

All of them work on scaled states and goals, and on actions within ±1. `Actor` converts from the simulator's units.
A frame is a flat row of bytes, which only the networks read.
"""

import copy
import math
from abc import ABC, abstractmethod
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.batches import Batch, Rows, Scale
from transitive_rl.agents.checks import SHARED_KEYS, agent_class, refuse_conflicts
from transitive_rl.config import Config
from transitive_rl.datasets.sampler import Dataset, chunks_at
from transitive_rl.envs.spaces import Spaces
from transitive_rl.networks.factory import Networks
from transitive_rl.policies.factory import build_policy
from transitive_rl.policies.protocol import Critic, Metrics, Params
from transitive_rl.policies.stalls import StallNoise
from transitive_rl.policies.subgoals import Subgoals, reach_of
from transitive_rl.schema import Settings, validate


class Algorithm(ABC):
    """A method, without its state: parameters are passed in. It must supply the values; the rest has defaults."""

    has_values: ClassVar[bool] = True
    has_codes: ClassVar[bool] = False  # Whether it has outputs of `network.width`, whatever the body is.
    policy_kind: ClassVar[str | None] = None  # If it works with only one.
    goal_kinds: ClassVar[tuple[str, ...]] = ("current", "future", "random")  # The value goals that it has a target for.
    tracked: ClassVar[tuple[str, ...]] = ("critic",)  # The networks that have a slowly moving copy.
    # The shared keys under `agent` that it reads. A subclass reads them all unless it sets this itself.
    reads: ClassVar[tuple[str, ...]] = SHARED_KEYS

    class Options(Settings):
        """The keys that a method adds under `agent`."""

    def __init__(self, config: Config, spaces: Spaces) -> None:
        self.config, self.spaces, self.frozen = config.agent, spaces, config.train.freeze_critic
        self.options = validate(self.Options, config.agent.model_extra or {}, prefix="agent.")
        self.chunk = config.policy.chunk
        self.stride = self.chunk  # Rows from i to k, unless `split` says otherwise.
        self.networks = Networks(config, spaces)
        self.critic = self.networks.critic()
        self.policy = build_policy(config.policy, self.networks, spaces)
        steps = config.policy.subgoal_steps
        self.subgoals = Subgoals(steps, self.networks, spaces.goal_size) if steps else None
        noise = config.policy.stall_noise
        self.stall_noise = StallNoise(noise, steps, self.chunk) if steps and noise else None

    @classmethod
    def ignored_settings(cls, spaces: Spaces | None) -> tuple[str, ...]:
        """Keys outside `agent` that it does not read. `spaces` is None while the data is unknown."""
        return ()

    # Parameters

    def init(self, key: Array) -> tuple[Params, Params]:
        """The trained parameters by network, and the ones among them that have a slowly moving copy."""
        keys = jax.random.split(key, 3)
        params = self.init_values(keys[:2], *self._blank_row()) | self.init_policies(keys[2], *self._blank_row())
        return params, {name: params[name] for name in self.tracked}

    @abstractmethod
    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        """Every network but the policies, by name, from two random keys and one row of zeros."""

    def init_policies(self, key: Array, state: Array, goal: Array, action: Array) -> Params:
        upper = self.subgoals.init(jax.random.fold_in(key, 1), goal) if self.subgoals else {}
        return {"policy": self.policy.init(key, state, goal, action)} | upper

    @cached_property
    def policy_names(self) -> tuple[str, ...]:
        return tuple(jax.eval_shape(lambda: self.init_policies(jax.random.key(0), *self._blank_row())))

    def _blank_row(self) -> tuple[Array, ...]:
        return tuple(map(jnp.asarray, self.spaces.blank_rows(1, self.chunk)))

    # Batches

    def sample(self, dataset: Dataset, scale: Scale, key: Array, size: int) -> Any:
        """Any tree of arrays with `size` rows. Only this class's own losses read it."""
        rows, discount = partial(self.rows, dataset, scale), self.config.discount
        start_key, goal_key, split_key, policy_key = jax.random.split(key, 4)
        i = rows(dataset.draw_starts(start_key, size, room=self.stride))
        j = dataset.draw_goals(goal_key, i.row, self.config.goals, discount)
        # For a goal off the path, split as if it lay one horizon ahead.
        horizon = i.row + jnp.minimum(i.last - i.row, min(round(1 / (1 - discount)), 2**30))
        k = self.split(split_key, i.row, jnp.where((i.row < j) & (j <= i.last), j, horizon))
        if self.subgoals:
            policy_key, hop_key = jax.random.split(policy_key)
            policy_goal = self.subgoals.draw_targets(dataset, policy_key, i.row)
            hops = self.subgoals.draw_hops(dataset, partial(self._places, dataset, scale), hop_key, size)
        else:
            policy_goal, hops = dataset.draw_goals(policy_key, i.row, self.policy.config.goals, discount), None
        return Batch(i, rows(jnp.minimum(k, i.last)), rows(j), rows(policy_goal).goal, hops)

    def rows(self, dataset: Dataset, scale: Scale, index: Array) -> Rows:
        state, last = scale.apply(dataset.states[index]), index + dataset.remaining[index]
        return Rows(index, state, chunks_at(dataset, index, self.chunk), self.spaces.goal_in(state), last)

    def _places(self, dataset: Dataset, scale: Scale, index: Array) -> Array:
        return self.spaces.goal_in(scale.apply(dataset.states[index]))

    def split(self, key: Array, i: Array, j: Array) -> Array:
        """The row k at which the target bootstraps. It is cut off at the end of the trajectory."""
        return i + jnp.minimum(self.stride, 2**30)

    def discounted(self, u: Rows, v: Rows) -> Array:
        """γ^(v − u): the value of following the recorded path from row u to row v. 0 if v is not on it."""
        return jnp.exp(u.steps_to(v) * math.log(self.config.discount))

    def followed(self, i: Rows, k: Rows, j: Rows) -> tuple[Array, Array]:
        """Follow the path from i to k, but stop at the goal j. Returns whether it stopped early, and γ^steps."""
        arrives = i.steps_to(j) < i.steps_to(k)
        return arrives, jnp.where(arrives, self.discounted(i, j), self.discounted(i, k))

    # Losses

    def loss(self, params: Params, target_params: Params, batch: Any, key: Array) -> tuple[Array, Metrics]:
        """The sum of the losses. Those of the policies do not reach the values."""
        losses, metrics = ({}, {}) if self.frozen else self.value_losses(params, target_params, batch)
        fixed_values = jax.lax.stop_gradient(params) | {name: params[name] for name in self.policy_names}
        policy_losses, policy_metrics = self.policy_losses(fixed_values, batch, key)
        losses |= policy_losses
        total = jnp.sum(jnp.stack(list(losses.values())))
        return total, {"loss": total} | losses | metrics | policy_metrics

    @abstractmethod
    def value_losses(self, params: Params, target_params: Params, batch: Any) -> tuple[Metrics, Metrics]:
        """The losses of the value networks, and anything else to log."""

    def policy_losses(self, params: Params, batch: Any, key: Array) -> tuple[Metrics, Metrics]:
        inputs = batch.i.state, batch.policy_goal, batch.i.action
        loss, metrics = self.policy.loss(params["policy"], self._critic_at(params), *inputs, key)
        if not self.subgoals:
            return {"policy_loss": loss}, metrics
        upper_losses, upper_metrics = self.subgoals.losses(params, batch.hops, jax.random.fold_in(key, 1))
        return {"policy_loss": loss} | upper_losses, metrics | upper_metrics

    # Values

    def logits(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """The critic's output, which grows with the value: [members, batch]."""
        return jnp.asarray(self.critic.apply({"params": params["critic"]}, states, goals, actions))

    def scores(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """What the policy maximises the lowest row of."""
        return self.logits(params, states, goals, actions)

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """The critic's estimate in steps, as a mean over its members. Here log_γ Q, where Q = sigmoid(logit)."""
        log_values = jax.nn.log_sigmoid(self.logits(params, states, goals, actions))
        return log_values.mean(axis=0) / math.log(self.config.discount)

    def advantages(self, params: Params, states: Array, goals: Array, actions: Array, usual: Array) -> Array:
        """For `policy.kind=awr`. Here the steps that `actions` save against the `usual` ones."""
        return self.distances(params, states, goals, usual) - self.distances(params, states, goals, actions)

    def _critic_at(self, params: Params) -> Critic | None:
        return Critic(partial(self.scores, params), partial(self.advantages, params)) if self.has_values else None

    # Acting

    @cached_property
    def lower_level(self) -> Self:
        """For acting: the agent without its subgoals, where a planner supplies them."""
        lower = copy.copy(self)
        lower.subgoals = None
        return lower

    def initial_memory(self, rows: int) -> Any:
        """What `act` gets at the start of an episode: any tree of arrays with this many rows."""
        sizes = self.spaces.goal_size, self.spaces.action_size
        return self.stall_noise.initial_memory(rows, *sizes) if self.stall_noise else ()

    def act(self, params: Params, memory: Any, states: Array, goals: Array, keys: Array) -> tuple[Array, Any]:
        """A chunk of actions for each row, and the memory for its next decision. Each row has a random key."""
        places = self.spaces.goal_in(states)
        if self.subgoals:
            keys, upper_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
            goals = self.subgoals.choose(params, places, goals, upper_keys)
        actions = self.policy.act(params["policy"], self._critic_at(params), states, goals, keys)
        if self.stall_noise:
            return self.stall_noise.added_to(actions, memory, places / reach_of(params), keys)
        return actions, memory


def build_agent(config: Config, spaces: Spaces | None = None) -> Algorithm:
    """An OGBench task knows its own `spaces`. Other environments' come with their data."""
    kind, spaces = agent_class(config), spaces or config.environment.spaces
    assert spaces, "give the spaces of the data"
    refuse_conflicts(kind, config, spaces)
    return kind(config, spaces)
