"""What every policy offers, and what it may ask of a critic."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from transitive_rl.config import PolicyConfig
from transitive_rl.policies.distributions import Distribution

Params = dict[str, Any]
Metrics = dict[str, Array]


class Critic(NamedTuple):
    scores: Callable[[Array, Array, Array], Array]  # (states, goals, actions) → [members, batch]; higher is better.
    # (states, goals, actions, usual actions) → [batch]: how much better the first actions are.
    advantages: Callable[[Array, Array, Array, Array], Array]


@dataclass(frozen=True)
class Policy(ABC):
    """Without a critic, each policy is plain cloning."""

    config: PolicyConfig
    network: nn.Module
    distribution: Distribution

    @abstractmethod
    def loss(
        self, params: Params, critic: Critic | None, states: Array, goals: Array, actions: Array, key: Array
    ) -> tuple[Array, Metrics]: ...

    def init(self, key: Array, states: Array, goals: Array, actions: Array) -> Params:
        return self.network.init(key, states, self.shown(goals))["params"]

    def act(self, params: Params, critic: Critic | None, states: Array, goals: Array, keys: Array) -> Array:
        """Each row has its own key, so its action does not depend on the rest of the batch."""
        outputs = self.outputs(params, states, goals)
        if self.config.temperature:
            noise = jax.vmap(partial(self.distribution.noise, size=outputs.shape[1]))(keys)
            outputs += self.config.temperature * noise
        return self.distribution.mode(outputs)

    def outputs(self, params: Params, states: Array, goals: Array, *more: Array) -> Array:
        return jnp.asarray(self.network.apply({"params": params}, states, self.shown(goals), *more))

    def shown(self, goals: Array) -> Array:
        return goals if self.config.sees_goal else goals[:, :0]
