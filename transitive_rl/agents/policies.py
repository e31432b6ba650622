"""The two ways to get a policy out of a critic."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.networks import MLP
from transitive_rl.config import PolicyConfig

Params = dict[str, Any]
Metrics = dict[str, Array]
Critic = Callable[[Array, Array, Array], Array]  # (states, goals, actions) → logits [members, batch]


@dataclass(frozen=True)
class GaussianPolicy:
    """DDPG+BC: move the mean up the critic's gradient, while staying near the data's actions."""

    config: PolicyConfig
    network: MLP

    @staticmethod
    def unused_settings(config: PolicyConfig, has_critic: bool) -> dict[str, str]:
        unused = dict.fromkeys(("policy.samples", "policy.flow_steps"), "only policy.kind=rejection reads it")
        return unused if has_critic else unused | {"policy.alpha": "cloning has no critic to weigh against"}

    def init(self, key: Array, states: Array, goals: Array, actions: Array) -> Params:
        return self.network.clone(output_variance=0.01).init(key, states, goals)["params"]

    def loss(
        self, params: Params, critic: Critic | None, states: Array, goals: Array, actions: Array, key: Array
    ) -> tuple[Array, Metrics]:
        """−mean(q) / mean|q| − α · mean log N(a | μ, I), with q the lowest member's logit at clip(μ).

        Without a critic, just −mean log N(a | μ, I).
        """
        means = self._means(params, states, goals)
        squared_errors = (means - actions) ** 2
        cloning_loss = 0.5 * (squared_errors + math.log(2 * math.pi)).sum(axis=-1).mean()
        metrics = {"action_mse": squared_errors.mean()}
        if critic is None:
            return cloning_loss, metrics
        q = critic(states, goals, jnp.clip(means, -1, 1)).min(axis=0)
        q_loss = -q.mean() / jax.lax.stop_gradient(jnp.abs(q).mean() + 1e-6)
        return q_loss + self.config.alpha * cloning_loss, metrics

    def act(self, params: Params, critic: Critic | None, states: Array, goals: Array, keys: Array) -> Array:
        return jnp.clip(self._means(params, states, goals), -1, 1)

    def _means(self, params: Params, states: Array, goals: Array) -> Array:
        return jnp.asarray(self.network.apply({"params": params}, states, goals))


@dataclass(frozen=True)
class RejectionPolicy:
    """Clone the data with a flow, then act with the best of N samples. Without a critic, with one sample."""

    config: PolicyConfig
    network: MLP

    @staticmethod
    def unused_settings(config: PolicyConfig, has_critic: bool) -> dict[str, str]:
        unused = {"policy.alpha": "only policy.kind=ddpgbc reads it"}
        if not has_critic:
            unused["policy.samples"] = "cloning has no critic to choose among samples"
        if not config.sees_goal:
            unused["policy.goals"] = "with policy.sees_goal=false the policy learns without goals"
        return unused

    def init(self, key: Array, states: Array, goals: Array, actions: Array) -> Params:
        return self.network.init(key, states, self._shown(goals), actions, actions[:, :1])["params"]

    def loss(
        self, params: Params, critic: Critic | None, states: Array, goals: Array, actions: Array, key: Array
    ) -> tuple[Array, Metrics]:
        """mean (v(s, g, x_t, t) − (a − x₀))², with x_t = (1 − t)·x₀ + t·a."""
        noise_key, time_key = jax.random.split(key)
        noise = jax.random.normal(noise_key, actions.shape)
        times = jax.random.uniform(time_key, (len(actions), 1))
        velocities = self._velocities(params, states, goals, (1 - times) * noise + times * actions, times)
        return jnp.mean((velocities - (actions - noise)) ** 2), {}

    def act(self, params: Params, critic: Critic | None, states: Array, goals: Array, keys: Array) -> Array:
        """Each row has its own key, so its action does not depend on the rest of the batch."""
        samples, steps, action_size = self.config.samples if critic else 1, self.config.flow_steps, self.network.outputs
        noise = jax.vmap(lambda key: jax.random.normal(key, (samples, action_size)))(keys)
        states, goals = jnp.repeat(states, samples, axis=0), jnp.repeat(goals, samples, axis=0)

        def euler_step(step: Array, points: Array) -> Array:
            times = jnp.full((len(points), 1), step / steps)
            return points + self._velocities(params, states, goals, points, times) / steps

        candidates = jnp.clip(jax.lax.fori_loop(0, steps, euler_step, noise.reshape(-1, action_size)), -1, 1)
        if critic is None:
            return candidates
        logits = critic(states, goals, candidates)
        return best_of(candidates.reshape(noise.shape), logits.reshape(len(logits), -1, samples))

    def _velocities(self, params: Params, states: Array, goals: Array, points: Array, times: Array) -> Array:
        return jnp.asarray(self.network.apply({"params": params}, states, self._shown(goals), points, times))

    def _shown(self, goals: Array) -> Array:
        return goals if self.config.sees_goal else goals[:, :0]


def best_of(candidates: Array, logits: Array) -> Array:
    """[batch, N, action size] and [members, batch, N] → the candidate whose lowest member's logit is highest."""
    return candidates[jnp.arange(len(candidates)), logits.min(axis=0).argmax(axis=-1)]


POLICIES: dict[str, type[GaussianPolicy | RejectionPolicy]] = {"ddpgbc": GaussianPolicy, "rejection": RejectionPolicy}
