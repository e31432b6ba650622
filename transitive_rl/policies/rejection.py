"""Rejection sampling: clone the data, then act with the best of N samples. Without a critic, with one sample."""

from abc import abstractmethod
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.policies.distributions import for_each_choice
from transitive_rl.policies.protocol import Critic, Metrics, Params, Policy


class Rejection(Policy):
    @abstractmethod
    def draw(self, params: Params, states: Array, goals: Array, keys: Array, samples: int) -> Array:
        """[batch, samples, action size]."""

    def act(self, params: Params, critic: Critic | None, states: Array, goals: Array, keys: Array) -> Array:
        if critic is None:
            return self.draw(params, states, goals, keys, 1)[:, 0]
        candidates = self.draw(params, states, goals, keys, self.config.samples)
        scores = for_each_choice(lambda actions: critic.scores(states, goals, actions).T, candidates)
        return best_of(candidates, jnp.moveaxis(scores, -1, 0))


@dataclass(frozen=True)
class FlowRejection(Rejection):
    """For continuous actions."""

    bound: float = 1.0  # Samples are clipped to it.

    def init(self, key: Array, states: Array, goals: Array, actions: Array) -> Params:
        return self.network.init(key, states, self.shown(goals), actions, actions[:, :1])["params"]

    def loss(
        self, params: Params, critic: Critic | None, states: Array, goals: Array, actions: Array, key: Array
    ) -> tuple[Array, Metrics]:
        """mean (v(s, g, x_t, t) − (a − x₀))², with x_t = (1 − t)·x₀ + t·a."""
        noise_key, time_key = jax.random.split(key)
        noise = jax.random.normal(noise_key, actions.shape)
        times = jax.random.uniform(time_key, (len(actions), 1))
        velocities = self.outputs(params, states, goals, (1 - times) * noise + times * actions, times)
        return jnp.mean((velocities - (actions - noise)) ** 2), {}

    def draw(self, params: Params, states: Array, goals: Array, keys: Array, samples: int) -> Array:
        steps, size = self.config.flow_steps, self.network.outputs
        noise = jax.vmap(lambda key: jax.random.normal(key, (samples, size)))(keys)

        def euler_step(step: Array, points: Array) -> Array:
            times = jnp.full((len(points), 1), step / steps)
            return points + for_each_choice(lambda x: self.outputs(params, states, goals, x, times), points) / steps

        return jnp.clip(jax.lax.fori_loop(0, steps, euler_step, noise), -self.bound, self.bound)


class CategoricalRejection(Rejection):
    """For discrete actions."""

    def loss(
        self, params: Params, critic: Critic | None, states: Array, goals: Array, actions: Array, key: Array
    ) -> tuple[Array, Metrics]:
        logits = self.outputs(params, states, goals)
        return self.distribution.cloning_losses(logits, actions).mean(), self.distribution.metrics(logits, actions)

    def draw(self, params: Params, states: Array, goals: Array, keys: Array, samples: int) -> Array:
        logits = self.outputs(params, states, goals)
        choices = jax.vmap(lambda key, row: jax.random.categorical(key, row, shape=(samples,)))(keys, logits)
        return jax.nn.one_hot(choices, logits.shape[-1])


def best_of(candidates: Array, scores: Array) -> Array:
    """[batch, N, action size] and [members, batch, N] → the candidate whose lowest member's score is highest."""
    return candidates[jnp.arange(len(candidates)), scores.min(axis=0).argmax(axis=-1)]
