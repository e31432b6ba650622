"""Hierarchical implicit Q-learning (Park, Ghosh, Eysenbach and Levine; arXiv 2307.11949), as OGBench has it.

One value V(s, φ(s, g)) of a reward of −1 a step teaches two policies. φ is a short code of a goal, as seen from s.
With w the row `subgoal_steps` after s, or the goal if that comes first:

    value   as in `ivl.py`
    high    π(φ(s, w) | s, g), by AWR with the advantage V(w, g) − V(s, g)
    low     π(a | s, φ(s, w)), by AWR with the advantage V(s′, w) − V(s, w)
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import NonNegativeFloat

from transitive_rl.agents.batches import Scale
from transitive_rl.agents.ivl import IVL
from transitive_rl.agents.two_levels import TwoLevelBatch, sample_two_levels
from transitive_rl.config import Config
from transitive_rl.datasets.sampler import Dataset
from transitive_rl.envs.spaces import Spaces
from transitive_rl.policies.awr import AWR
from transitive_rl.policies.distributions import Gaussian
from transitive_rl.policies.factory import build_policy
from transitive_rl.policies.protocol import Metrics, Params
from transitive_rl.schema import Steps, Traced, Width


class HIQL(IVL):
    class Options(IVL.Options):
        subgoal_steps: Traced[Steps]
        code_size: Width
        high_beta: Traced[NonNegativeFloat]

    options: Options
    reads = ("discount", "expectile", "tau", "goals")

    def __init__(self, config: Config, spaces: Spaces) -> None:
        super().__init__(config, spaces)
        size, high = self.options.code_size, config.policy.model_copy(update={"beta": self.options.high_beta})
        self.encoder, self.critic = self.networks.plain(size, compares=True), self.networks.ensemble(compares=False)
        self.high_policy = AWR(high, self.networks.policy(size), Gaussian())
        self.policy = build_policy(config.policy, self.networks, spaces, compares=False)  # type: ignore[assignment]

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
        return sample_two_levels(self, self.options.subgoal_steps, dataset, scale, key, size)

    def loss(self, params: Params, target_params: Params, batch: TwoLevelBatch, key: Array) -> tuple[Array, Metrics]:
        """On frames, the low policy trains φ too."""
        total, metrics = super().loss(params, target_params, batch, key)
        if self.spaces.frame:
            own, _ = self._low_loss(params | {"policy": jax.lax.stop_gradient(params["policy"])}, batch)
            total += own - jax.lax.stop_gradient(own)
        return total, metrics

    def policy_losses(self, params: Params, batch: TwoLevelBatch, key: Array) -> tuple[Metrics, Metrics]:
        i, subgoal, goals = batch.i, batch.subgoal, batch.high_goal
        low_loss, metrics = self._low_loss(params, batch)
        high = self.high_policy.outputs(params["high_policy"], i.state, goals)
        wanted = self.code(params, i.state, subgoal.goal)
        high_loss, high_metrics = self.high_policy.weighted_loss(high, wanted, self.gain(params, i, subgoal, goals))
        metrics |= {f"high_{name}": value for name, value in high_metrics.items()}
        return {"policy_loss": low_loss, "high_policy_loss": high_loss}, metrics

    def _low_loss(self, params: Params, batch: TwoLevelBatch) -> tuple[Array, Metrics]:
        i, goals = batch.i, batch.low_goal
        outputs = self.policy.outputs(params["policy"], i.state, self.code(params, i.state, goals))
        return self.policy.weighted_loss(outputs, i.action, self.gain(params, i, batch.k, goals))

    def act(self, params: Params, memory: Any, states: Array, goals: Array, keys: Array) -> tuple[Array, Any]:
        code = _on_sphere(self.high_policy.outputs(params["high_policy"], states, goals))
        return self.policy.act(params["policy"], None, states, code, keys), memory

    def code(self, params: Params, states: Array, goals: Array) -> Array:
        return _on_sphere(jnp.asarray(self.encoder.apply({"params": params["critic"]["encoder"]}, states, goals)))

    def values(self, params: Params, states: Array, goals: Array) -> Array:
        """[members, batch]."""
        code = self.code(params, states, goals)
        return jnp.asarray(self.critic.apply({"params": params["critic"]["values"]}, states, code))


def _on_sphere(codes: Array) -> Array:
    """Of radius √size, so that a part's mean square is 1."""
    return codes * math.sqrt(codes.shape[1]) * jax.lax.rsqrt((codes**2).sum(axis=1, keepdims=True) + 1e-12)
