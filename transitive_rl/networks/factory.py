"""From the `network` settings to modules. A user's module is treated exactly like the package's own."""

import dataclasses
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import flax
import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from transitive_rl.config import Config
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError
from transitive_rl.naming import resolve
from transitive_rl.networks import BODIES, CRITICS, PLAIN
from transitive_rl.networks.ensemble import Ensemble, checked
from transitive_rl.networks.impala import Impala, OnFrames

SMALL_OUTPUT = 0.01  # A Gaussian policy starts near the middle of the action range.
SUPPLIED = ("depth", "width", "outputs", "mixed", "output_variance", "network", "parent", "name")


class Network(nn.Module):
    """A body on several inputs, [batch, ·] each, which are concatenated: → [batch, outputs]."""

    body: Callable[..., nn.Module]
    outputs: int
    mixed: bool = False
    compared: tuple[int, ...] = ()  # If any: inputs start with states and goals, and their gap in these columns joins.
    steered: tuple[int, ...] = ()  # If any: of these columns of the state and the goal, it sees only the direction.

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        if self.compared:
            states, goals = inputs[:2]
            there = goals if goals.shape[1] == len(self.compared) else goals[:, self.compared]
            inputs = (*inputs, jnp.abs(there - states[:, self.compared]))
        if self.steered:
            states, goals, *more = inputs
            offsets = goals - states[:, self.steered]
            direction = offsets / jnp.sqrt((offsets**2).sum(axis=1, keepdims=True) + 1e-12)
            inputs = (jnp.delete(states, np.array(self.steered), axis=1), direction, *more)
        body = self.body(outputs=self.outputs)
        nn.share_scope(self, body)  # Its parameters are this module's, with no level between.
        # Unless told otherwise, a GPU or a TPU rounds the factors of a float32 product.
        with nullcontext() if self.mixed else jax.default_matmul_precision("highest"):
            outputs = body(jnp.concatenate(inputs, axis=-1))
        return checked(outputs, body, len(inputs[0]), self.outputs)


class Networks:
    """Makes a run's networks. `compares` gives one the goal gaps, if the run has them."""

    def __init__(self, config: Config, spaces: Spaces) -> None:
        self._config, self._mixed, self._frame = config.network, config.train.precision == "mixed", spaces.frame
        self._compared = spaces.goal_columns if config.network.goal_gaps else ()
        self._steered = spaces.goal_columns if config.policy.subgoal_steps else ()
        self._classes, self._policy_width = module_classes(config), config.policy.width or config.network.width
        _check_options(config)

    def plain(self, outputs: int, compares: bool = False, **keywords: Any) -> nn.Module:
        """For values, encoders and models."""
        network = partial(self._network, outputs, compares)
        return self._seeing(network, outputs, self._config.width, compares, **keywords)

    def policy(self, outputs: int, compares: bool = True, starts_small: bool = True) -> nn.Module:
        sizes = {"width": self._policy_width, "output_variance": SMALL_OUTPUT if starts_small else 1.0}
        body = partial(self._make, self._classes["policy.body"], **sizes)
        network = partial(Network, body, outputs, self._mixed, self._compared if compares else (), self._steered)
        return self._seeing(network, outputs, self._policy_width, compares)

    def ensemble(self, compares: bool = True) -> nn.Module:
        """Of plain networks with one output. They share one encoder of frames."""
        members = partial(Ensemble, partial(self._network, 1, compares), self._config.members)
        return self._seeing(members, 1, self._config.width, compares)

    def critic(self) -> nn.Module:
        """On states, goals and actions. Unlike `ensemble`, it is of the kind that `network.critic` names."""
        if "network.critic" not in self._classes:
            return self.ensemble()
        member = partial(self._make, self._classes["network.critic"], network=self.plain)
        return Ensemble(member, self._config.members)

    def _network(self, outputs: int, compares: bool, **keywords: Any) -> Network:
        body = partial(self._make, self._classes["network.body"])
        return Network(body, outputs, self._mixed, self._compared if compares else (), **keywords)

    def _seeing(
        self, head: Callable[..., nn.Module], outputs: int, width: int, compares: bool, **keywords: Any
    ) -> nn.Module:
        if not self._config.channels:
            return head(**keywords)
        encoder = partial(Impala, self._config.channels, width, self._mixed)
        return OnFrames(self._frame, encoder, head, outputs, compares and self._config.goal_gaps, **keywords)

    def _make(self, kind: type[nn.Module], **given: Any) -> nn.Module:
        """A module gets the values that it has fields for."""
        values: dict[str, Any] = {"depth": self._config.depth, "width": self._config.width, "mixed": self._mixed}
        values |= self._config.options | given
        return kind(**{name: value for name, value in values.items() if name in _fields(kind)})


def module_classes(config: Config) -> dict[str, type[nn.Module]]:
    """By the key that names them. A plain critic has no class of its own."""
    names = {"network.body": config.network.body, "policy.body": config.policy.body or config.network.body}
    classes = {key: resolve(key, name, BODIES) for key, name in names.items()}
    if config.network.critic != PLAIN:
        classes["network.critic"] = resolve("network.critic", config.network.critic, CRITICS)
    for key, kind in classes.items():
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise UserError(f"{key}: {kind} is not a Flax module; name a subclass of flax.linen.Module")
    return classes


def unread_sizes(config: Config) -> dict[str, str]:
    """The settings that none of the run's modules has a field for."""
    classes = module_classes(config)
    anyones = {name for kind in classes.values() for name in _fields(kind)}
    wanted = {"network.depth": "depth", "network.width": "width", "train.precision": "mixed"}
    missing = {key: name for key, name in wanted.items() if name not in anyones}
    if "width" not in _fields(classes["policy.body"]):
        missing["policy.width"] = "width"
    if config.network.channels:  # The encoder of frames reads them.
        missing = {key: name for key, name in missing.items() if name == "depth"}
    return {key: f"your module has no field `{name}`" for key, name in missing.items()}


def value_options(config: Config) -> dict[str, Any]:
    """`network.options`, without those that only the policy's module takes."""
    taken = {name for key, kind in module_classes(config).items() if key != "policy.body" for name in _fields(kind)}
    return {name: value for name, value in config.network.options.items() if name in taken}


def _fields(kind: type[nn.Module]) -> dict[str, bool]:
    """Whether each one needs a value."""
    fields = dataclasses.fields(kind)
    return {f.name: f.default is dataclasses.MISSING and f.default_factory is dataclasses.MISSING for f in fields}


def _check_options(config: Config) -> None:
    classes, options = module_classes(config), config.network.options
    own = {name: needed for kind in classes.values() for name, needed in _fields(kind).items() if name not in SUPPLIED}
    for name in options.keys() - own.keys():
        raise UserError(f"network.options.{name}: not an option of the modules; they have {', '.join(own) or 'none'}")
    for name in {name for name, needed in own.items() if needed} - options.keys():
        raise UserError(f"your module needs a value for its field `{name}`; give network.options.{name}=VALUE")


def refuse_hidden_state(module: nn.Module, *inputs: Array) -> None:
    """Only parameters are trained and saved, and a network is a function of them and its inputs."""

    def first_call() -> Any:
        variables = module.init(jax.random.key(0), *inputs)
        if others := set(variables) - {"params"}:
            raise UserError(f"your module keeps `{min(others)}`, and only `params` are supported; use LayerNorm")
        return module.apply(variables, *inputs)

    try:
        jax.eval_shape(first_call)
    except flax.errors.InvalidRngError as error:
        raise UserError("your module draws random numbers when it is called, which is not supported") from error
