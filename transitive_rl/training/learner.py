"""The compiled programs of a run: sampling, the gradient and the optimiser, many updates to a call."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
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
from transitive_rl.datasets.crops import cropped
from transitive_rl.datasets.redeal import redealt
from transitive_rl.datasets.sampler import Dataset
from transitive_rl.identity.code import is_shipped
from transitive_rl.networks import kernels
from transitive_rl.networks.ensemble import part_members, stack_members
from transitive_rl.networks.factory import module_classes
from transitive_rl.networks.kernels import jit
from transitive_rl.policies.protocol import Metrics, Params
from transitive_rl.training.numbers import Numbers, numbers_of, with_numbers
from transitive_rl.training.optimizer import Optimizer

INIT, UPDATES, MEASUREMENTS, DEALS = range(4)  # Independent random streams.
CROPS = DEALS + MEASUREMENTS + 1  # Deals take one stream for updates and one for measurements.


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
    """Its programs take a run's `numbers` as arguments, by default those of `config`. So alike runs share them."""

    def __init__(self, agent: Algorithm, config: Config, mesh: Mesh | None = None) -> None:
        """With a `mesh`, each of its devices takes an equal part of every batch."""
        self.agent, self._config, self._mesh, self._numbers = agent, config, mesh, numbers_of(config)
        self._constant = _Rule(agent, config, self._numbers["seed"], mesh)
        self.is_shipped = _is_shipped(agent, config)
        self._init = jax.jit(self._bound(_Rule.init))
        self._update = jit(self._bound(_Rule.update), donate_argnums=1)
        counts = Dataset(*[None] * 4, start_counts=0, row_counts=0)  # type: ignore[arg-type,misc]
        self._update_stacked = jit(jax.vmap(self._bound(_Rule.update), (0, 0, counts, None, None)), donate_argnums=1)
        self._sample = jax.jit(self._bound(_Rule.draw_batch))
        self._measure = jax.jit(self._bound(_Rule.measure))

    @cached_property
    def traced(self) -> tuple[str, ...]:
        """The numbers that are arguments. Other people's code may need a constant, to branch on it or for NumPy."""
        for keys in (tuple(self._numbers), ("seed", "train.learning_rate"), ("seed",)):
            if self.is_shipped or self._can_trace(keys):
                return keys
        return ()

    def init(
        self,
        scale: Scale,
        params: Params | None = None,
        target_params: Params | None = None,
        numbers: Numbers | None = None,
    ) -> State:
        """Networks that are given replace the random ones."""
        return self._init(numbers or self._numbers, scale, params or {}, target_params or {})

    def state_shapes(self) -> State:
        return jax.eval_shape(self._constant.init, unit_scale(self.agent.spaces.state_size), {}, {})

    def update(
        self, state: State, dataset: Dataset, start: int, stop: int, numbers: Numbers | None = None
    ) -> tuple[State, Array]:
        """Take the updates start … stop − 1, consuming `state`. Also returns whether every loss was finite."""
        return self._update(numbers or self._numbers, state, dataset, start, stop)

    def update_stacked(
        self, states: State, dataset: Dataset, start: int, stop: int, numbers: Numbers
    ) -> tuple[State, Array]:
        """`update` with a leading axis of runs on the states, the numbers and the dataset's two counts."""
        return self._update_stacked(numbers, states, dataset, start, stop)

    def measure(self, state: State, dataset: Dataset, step: int, numbers: Numbers | None = None) -> dict[str, float]:
        """Losses and gradient norms on a batch that training does not use."""
        numbers = numbers or self._numbers
        metrics = self._measure(numbers, state, *self._sample(numbers, dataset, state.scale, MEASUREMENTS, step))
        return {name: float(value) for name, value in jax.device_get(metrics).items()}

    def _bound(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def program(numbers: Numbers, *arguments: Any) -> Any:
            return method(self._rule(numbers, self.traced), *arguments)

        program.__name__ = method.__name__  # For profiles.
        return program

    def _rule(self, numbers: Numbers, keys: tuple[str, ...]) -> "_Rule":
        """The agent is built anew, so that whatever it derives from a number follows that number too."""
        config = with_numbers(self._config, {key: numbers[key] for key in keys})
        agent = type(self.agent)(config, self.agent.spaces)
        agent.policy_names = self.agent.policy_names  # Slow to find again.
        return _Rule(agent, config, numbers["seed"], self._mesh)

    def _can_trace(self, keys: tuple[str, ...]) -> bool:
        def first_update(numbers: Numbers) -> Any:
            rule, spaces, rows = self._rule(numbers, keys), self.agent.spaces, jnp.ones(2, int)
            states, _, actions = map(jnp.asarray, spaces.blank_rows(2))
            dataset = Dataset(states, actions, rows, rows, rows, rows)
            return rule.update(rule.init(unit_scale(spaces.state_size), {}, {}), dataset, 0, 1)

        with suppress(Exception):  # An error that has another cause comes again with constants.
            return bool(jax.eval_shape(first_update, self._numbers))
        return False


class _Rule:
    """The pure functions of one run."""

    def __init__(self, agent: Algorithm, config: Config, seed: Array, mesh: Mesh | None) -> None:
        self._agent, self._config, self._seed, self._mesh = agent, config, seed, mesh
        self._optimizer = Optimizer(config.train)

    def init(self, scale: Scale, given: Params, given_slow: Params) -> State:
        params, slow = self._agent.init(_key(self._seed, INIT, 0))
        params |= given
        slow = {name: given_slow.get(name, params[name]) for name in slow}
        return State(params, slow, self._optimizer.init(self._trained(params)), scale)

    def update(self, state: State, dataset: Dataset, start: int, stop: int) -> tuple[State, Array]:
        def update(step: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, finite = carry
            loss = partial(self._loss, state, *self.draw_batch(dataset, state.scale, UPDATES, step))
            trained = self._trained(state.params)
            (value, _), gradients = jax.value_and_grad(loss, has_aux=True)(trained)
            trained, optimizer = self._optimizer.step(
                trained, state.optimizer, step, value, gradients, lambda other: loss(other)[0]
            )
            slow = {name: old for name, old in state.target_params.items() if name in trained}
            slow = optax.incremental_update({name: trained[name] for name in slow}, slow, self._config.agent.tau)
            state = State(state.params | trained, state.target_params | slow, optimizer, state.scale)
            return state, finite & jnp.isfinite(value)

        # Once a call, and not once an update. Other people's code may read a member by name, or depend on its shapes.
        modules = (kind.__module__ for kind in module_classes(self._config).values())
        stacks = kernels.on_gpu() and _is_shipped(self._agent, self._config) and all(map(is_shipped, modules))
        first = stack_members(state) if stacks else state
        # Unlike a scan, this is one program for any number of updates. So the parameters do not depend, even in the
        # last bit, on where logging, evaluation or a signal cuts the run.
        return part_members(jax.lax.fori_loop(start, stop, update, (first, jnp.bool(True))))

    def draw_batch(self, dataset: Dataset, scale: Scale, stream: int, step: Array) -> tuple[Any, Array]:
        batch_key, loss_key = jax.random.split(_key(self._seed, stream, step))
        size = self._config.train.batch_size
        if self._config.data.redeal:
            dataset = redealt(dataset, self._config.environment.lights, _key(self._seed, DEALS + stream, step), size)
        if self._config.data.crop:
            chance = jnp.where(stream == UPDATES, self._config.data.crop, 0)  # Losses are measured without crops.
            dataset = cropped(dataset, self._agent.spaces.frame, chance, _key(self._seed, CROPS, step), size)
        batch = self._agent.sample(dataset, scale, batch_key, size)
        if self._mesh is not None:
            batch = jax.lax.with_sharding_constraint(batch, NamedSharding(self._mesh, PartitionSpec("batch")))
        return batch, loss_key

    def measure(self, state: State, batch: Any, key: Array) -> Metrics:
        gradients, metrics = jax.grad(partial(self._loss, state, batch, key), has_aux=True)(self._trained(state.params))
        return metrics | {f"{name}_grad_norm": optax.tree.norm(gradient) for name, gradient in gradients.items()}

    def _trained(self, params: Params) -> Params:
        return {name: params[name] for name in self._agent.policy_names} if self._agent.frozen else params

    def _loss(self, state: State, batch: Any, key: Array, trained: Params) -> tuple[Array, Metrics]:
        return self._agent.loss(state.params | trained, state.target_params, batch, key)


def _is_shipped(agent: Algorithm, config: Config) -> bool:
    return is_shipped(type(agent).__module__) and config.train.optimizer == "adam"


def _key(seed: Array, stream: int, step: Array | int) -> Array:
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), stream), step)
