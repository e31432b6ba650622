"""Quasimetric RL: push all states apart, while no recorded step is longer than 1."""

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import PositiveFloat

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Batch
from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.networks.quasimetric import check_width, interval_distance
from transitive_rl.policies.protocol import Metrics, Params
from transitive_rl.schema import Traced


class QRL(Algorithm):
    class Options(Algorithm.Options):
        slack: Traced[PositiveFloat]

    options: Options
    has_codes = True
    tracked = ()
    reads = ("goals",)

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        check_width(config.network.width)
        self.encoder, self.critic = self.networks.plain(config.network.width), self.networks.ensemble()
        # A quasimetric joins two states, so for oracle goals a critic copies it.
        self.distills = spaces.has_partial_goals

    @classmethod
    def ignored_settings(cls, spaces: Spaces | None) -> tuple[str, ...]:
        return ("network.critic", "network.members") if spaces and not spaces.has_partial_goals else ("network.critic",)

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        model_key, oracle_key = jax.random.split(keys[1])
        params = {
            "encoder": self.encoder.init(keys[0], state)["params"],
            "model": self.encoder.init(model_key, jnp.zeros((1, self.encoder.outputs)), action)["params"],
            "mix": jnp.zeros(()),
            "log_multiplier": jnp.zeros(()),
        }
        if self.distills:
            params["oracle_critic"] = self.critic.init(oracle_key, state, goal, action)["params"]
        return params

    def value_losses(self, params: Params, target_params: Params, batch: Batch) -> tuple[Metrics, Metrics]:
        i, k, j, stop = batch.i, batch.k, batch.j, jax.lax.stop_gradient
        here, after, goal = (self._apply(params["encoder"], rows.state) for rows in (i, k, j))
        predicted = here + self._apply(params["model"], here, i.action)

        def d(x: Array, y: Array) -> Array:
            return interval_distance(x, y, jax.nn.sigmoid(params["mix"]))

        apart, multiplier = d(here, goal), jnp.exp(params["log_multiplier"])
        excess = jnp.mean(jax.nn.relu(d(here, after) - i.steps_to(k)) ** 2)
        losses = {
            "value_loss": jnp.mean(100 * jax.nn.softplus(5 - apart / 100)) + stop(multiplier) * excess,
            "multiplier_loss": multiplier * (self.options.slack - stop(excess)),
            "model_loss": jnp.mean(d(after, predicted) + d(predicted, after)) / 2,
        }
        if self.distills:
            copies = self.logits(params, i.state, j.goal, i.action)
            losses["distill_loss"] = jnp.mean((copies + stop(d(predicted, goal))) ** 2)
        return losses, {"distance_mean": apart.mean(), "excess": excess, "multiplier": multiplier}

    def logits(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """Q = −d(ẑ′, g), where ẑ′ is the model's next state."""
        if self.distills:
            return jnp.asarray(self.critic.apply({"params": params["oracle_critic"]}, states, goals, actions))
        here, goal = self._apply(params["encoder"], states), self._apply(params["encoder"], goals)
        predicted = here + self._apply(params["model"], here, actions)
        return -interval_distance(predicted, goal, jax.nn.sigmoid(params["mix"]))[None]

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        return self.chunk + jax.nn.relu(-self.logits(params, states, goals, actions).mean(axis=0))

    def _apply(self, network: Params, *inputs: Array) -> Array:
        return jnp.asarray(self.encoder.apply({"params": network}, *inputs))
