"""Any optax optimiser, with clipping and weight decay."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from transitive_rl.config import TrainConfig
from transitive_rl.errors import UserError
from transitive_rl.naming import resolve
from transitive_rl.policies.protocol import Params


class Optimizer:
    """The learning rate is a function of the step, so the optimiser's state does not depend on its schedule."""

    def __init__(self, config: TrainConfig) -> None:
        self._config, name = config, config.optimizer
        self._make = resolve("train.optimizer", name if ":" in name else f"optax:{name}")
        self._options = dict(config.optimizer_options)
        try:
            self._decays_itself = "weight_decay" in inspect.signature(self._make).parameters
            if self._decays_itself and config.weight_decay:
                if "weight_decay" in self._options:
                    raise ValueError("train.weight_decay is given too")
                self._options["weight_decay"] = config.weight_decay
            jax.eval_shape(self._try_once, {"network": jnp.zeros((2, 2))})
        except (TypeError, ValueError, AttributeError) as error:
            raise UserError(
                f"train.optimizer={name}: {error}; name a function such as `adam`, which takes a learning rate first, "
                "and give its other arguments under train.optimizer_options"
            ) from error

    def init(self, params: Params) -> Any:
        return self._transformation(self._config.learning_rate).init(params)

    def step(
        self, params: Params, state: Any, step: Array | int, value: Array, gradients: Params, loss: Callable[..., Array]
    ) -> tuple[Params, Any]:
        """A few optimisers, such as L-BFGS, also use the loss's `value`, and call `loss` on other parameters."""
        config, rate = self._config, self._config.learning_rate
        if config.cosine_decay:
            rate = optax.cosine_decay_schedule(rate, config.steps)(step)
        clipped = gradients
        if config.clip_norm:
            clipped, _ = optax.clip_by_global_norm(config.clip_norm).update(gradients, optax.EmptyState())
        extra = {"value": value, "grad": gradients, "value_fn": loss}
        updates, state = self._transformation(rate).update(clipped, state, params, **extra)
        if config.weight_decay and not self._decays_itself:
            updates = optax.tree.add_scale(updates, -rate * config.weight_decay, params)
        return optax.apply_updates(params, updates), state

    def _transformation(self, rate: Any) -> Any:
        return optax.with_extra_args_support(self._make(rate, **self._options))

    def _try_once(self, params: Params) -> Any:
        return self.step(params, self.init(params), 0, jnp.zeros(()), params, optax.tree.sum)
