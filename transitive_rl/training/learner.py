"""The compiled programs of a run: sampling, the gradient and the optimiser, many updates to a call."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Scale
from transitive_rl.config import Config
from transitive_rl.datasets.sampler import Dataset
from transitive_rl.networks.kernels import jit
from transitive_rl.policies.protocol import Metrics, Params
from transitive_rl.training.optimizer import Optimizer

INIT, UPDATES, MEASUREMENTS = range(3)  # Independent random streams.


class State(NamedTuple):
    """All that a checkpoint holds. Randomness is a function of the seed and the step, so it has no state."""

    params: Params
    target_params: Params
    optimizer: Any
    scale: Scale


def input_scale(dataset: Dataset, standardize: bool) -> Scale:
    """From the shard in the first slot."""
    if not standardize:
        return unit_scale(dataset.states.shape[1])
    rows = int(np.asarray(dataset.row_counts)[0])
    sample = np.asarray(dataset.states[: rows : max(1, rows // 100_000)], np.float64)
    spread = sample.std(axis=0)
    # Dividing by the spread of a column that hardly moves would turn its noise into a huge input.
    return Scale(jnp.float32(sample.mean(axis=0)), jnp.float32(np.where(spread > 1e-3, spread, 1)))


def unit_scale(state_size: int) -> Scale:
    return Scale(*jax.device_put([np.zeros(state_size, np.float32), np.ones(state_size, np.float32)]))


class Learner:
    def __init__(self, agent: Algorithm, config: Config, mesh: Mesh | None = None) -> None:
        """With a `mesh`, each of its devices takes an equal part of every batch."""
        self.agent, self._config, self._mesh = agent, config, mesh
        self._optimizer = Optimizer(config.train)
        self._seed = np.uint32(config.seed)  # An argument, not a constant: all seeds compile to the same program.
        self._update = jit(self._run_updates, donate_argnums=0)
        self._sample = jax.jit(self._draw_batch)
        self._measure = jax.jit(self._measure_batch)

    def init(self, scale: Scale, params: Params | None = None, target_params: Params | None = None) -> State:
        """Networks that are given replace the random ones."""

        def build(seed: Array, scale: Scale, given: Params, given_slow: Params) -> State:
            params, slow = self.agent.init(_key(seed, INIT, 0))
            params |= given
            slow = {name: given_slow.get(name, params[name]) for name in slow}
            return State(params, slow, self._optimizer.init(self._trained(params)), scale)

        return jax.jit(build)(self._seed, scale, params or {}, target_params or {})

    def state_shapes(self) -> State:
        return jax.eval_shape(self.init, unit_scale(self.agent.spaces.state_size))

    def update(self, state: State, dataset: Dataset, start: int, stop: int) -> tuple[State, Array]:
        """Take the updates start … stop − 1, consuming `state`. Also returns whether every loss was finite."""
        return self._update(state, dataset, self._seed, start, stop)

    def measure(self, state: State, dataset: Dataset, step: int) -> dict[str, float]:
        """Losses and gradient norms on a batch that training does not use."""
        metrics = self._measure(state, *self._sample(dataset, state.scale, self._seed, MEASUREMENTS, step))
        return {name: float(value) for name, value in jax.device_get(metrics).items()}

    def _run_updates(self, state: State, dataset: Dataset, seed: Array, start: int, stop: int) -> tuple[State, Array]:
        def update(step: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, finite = carry
            loss = partial(self._loss, state, *self._draw_batch(dataset, state.scale, seed, UPDATES, step))
            trained = self._trained(state.params)
            (value, _), gradients = jax.value_and_grad(loss, has_aux=True)(trained)
            trained, optimizer = self._optimizer.step(
                trained, state.optimizer, step, value, gradients, lambda other: loss(other)[0]
            )
            slow = {name: old for name, old in state.target_params.items() if name in trained}
            slow = optax.incremental_update({name: trained[name] for name in slow}, slow, self._config.agent.tau)
            state = State(state.params | trained, state.target_params | slow, optimizer, state.scale)
            return state, finite & jnp.isfinite(value)

        # Unlike a scan, this is one program for any number of updates. So the parameters do not depend, even in the
        # last bit, on where logging, evaluation or a signal cuts the run.
        return jax.lax.fori_loop(start, stop, update, (state, jnp.bool(True)))

    def _draw_batch(self, dataset: Dataset, scale: Scale, seed: Array, stream: int, step: Array) -> tuple[Any, Array]:
        batch_key, loss_key = jax.random.split(_key(seed, stream, step))
        batch = self.agent.sample(dataset, scale, batch_key, self._config.train.batch_size)
        if self._mesh is not None:
            batch = jax.lax.with_sharding_constraint(batch, NamedSharding(self._mesh, PartitionSpec("batch")))
        return batch, loss_key

    def _trained(self, params: Params) -> Params:
        return {name: params[name] for name in self.agent.policy_names} if self.agent.frozen else params

    def _loss(self, state: State, batch: Any, key: Array, trained: Params) -> tuple[Array, Metrics]:
        return self.agent.loss(state.params | trained, state.target_params, batch, key)

    def _measure_batch(self, state: State, batch: Any, key: Array) -> Metrics:
        gradients, metrics = jax.grad(partial(self._loss, state, batch, key), has_aux=True)(self._trained(state.params))
        return metrics | {f"{name}_grad_norm": optax.tree.norm(gradient) for name, gradient in gradients.items()}


def _key(seed: Array, stream: int, step: Array | int) -> Array:
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), stream), step)
