"""Contrastive RL: tell a state and action's own future from the futures of the rest of the batch."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Batch
from transitive_rl.agents.losses import cross_entropy
from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.networks.ensemble import member_names, part_members
from transitive_rl.networks.kernels import product
from transitive_rl.policies.protocol import Metrics, Params


class CRL(Algorithm):
    goal_kinds = ("future",)
    has_codes = True
    tracked = ()
    reads = ("discount", "goals")

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        self.encoder = self.networks.plain(config.network.width)
        self.members = member_names(config.network.members)

    @classmethod
    def ignored_settings(cls, spaces: Spaces | None) -> tuple[str, ...]:
        return ("network.critic",)

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        def ensemble(key: Array, *inputs: Array) -> Params:
            member_keys = zip(self.members, jax.random.split(key, len(self.members)), strict=True)
            return {name: self.encoder.init(key, *inputs)["params"] for name, key in member_keys}

        return {"critic": ensemble(keys[0], state, action), "goal_encoder": ensemble(keys[1], goal)}

    def value_losses(self, params: Params, target_params: Params, batch: Batch) -> tuple[Metrics, Metrics]:
        codes = self._codes(params, batch.i.state, batch.j.goal, batch.i.action)
        logits = jnp.stack([product(f, h.T, False) for f, h in codes])
        own = jnp.arange(len(batch.i.row))
        accuracy = jnp.mean(logits.argmax(axis=2) == own)
        return {"value_loss": cross_entropy(logits, own[:, None] == own).mean()}, {"accuracy": accuracy}

    def logits(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        return jnp.stack([(f * h).sum(axis=1) for f, h in self._codes(params, states, goals, actions)])

    def distances(self, params: Params, states: Array, goals: Array, actions: Array) -> Array:
        """A logit is log p(g | s, a) − log p(g) + a constant, so its drop from that of g itself is about d · log γ.

        An oracle goal is no state to start from. Then the drop is from the logit of s itself, which is rougher.
        """
        home = goals if goals.shape == states.shape else states
        at_home = self.logits(params, home, self.spaces.goal_in(home), actions)
        gaps = (self.logits(params, states, goals, actions) - at_home).mean(axis=0)
        return jnp.maximum(gaps / math.log(self.config.discount), 0)

    def advantages(self, params: Params, states: Array, goals: Array, actions: Array, usual: Array) -> Array:
        """In logits, because its distances are too rough."""
        return (self.logits(params, states, goals, actions) - self.logits(params, states, goals, usual)).mean(axis=0)

    def _codes(self, params: Params, states: Array, goals: Array, actions: Array) -> list[tuple[Array, Array]]:
        """f(s, a) / √width and h(g), for each member."""

        def encode(network: Params, *inputs: Array) -> Array:
            return jnp.asarray(self.encoder.apply({"params": network}, *inputs))

        params, root = part_members(params), math.sqrt(self.encoder.outputs)
        return [
            (encode(params["critic"][name], states, actions) / root, encode(params["goal_encoder"][name], goals))
            for name in self.members
        ]
