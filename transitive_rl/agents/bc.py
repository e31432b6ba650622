"""Goal-conditioned behavioural cloning: the policy's cloning loss, and no values."""

from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Batch
from transitive_rl.policies.protocol import Metrics, Params


class BC(Algorithm):
    has_values = False
    tracked = ()
    reads = ()

    def init_values(self, keys: Array, state: Array, goal: Array, action: Array) -> Params:
        return {}

    def value_losses(self, params: Params, target_params: Params, batch: Batch) -> tuple[Metrics, Metrics]:
        return {}, {}
