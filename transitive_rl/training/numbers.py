"""A run's numbers: the settings that its compiled programs take as arguments.

Runs that differ only in their numbers share those programs. γ is not one of them: float32 would round 1 − γ too much.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from transitive_rl.agents.checks import agent_class
from transitive_rl.config import Config, keys_with
from transitive_rl.schema import Role, flatten, validate

Numbers = dict[str, Any]  # By dotted key.
# Beside its numbers, these may differ between the runs of a pack.
OWN = ("run_dir", "wandb", "agent.label", "train.init_from", "eval.seed")


def numbers_of(config: Config) -> Numbers:
    """The seed, and every setting that is marked `Traced`."""
    settings, given = flatten(config.model_dump()), config.agent.model_extra or {}
    options = validate(agent_class(config).Options, given, prefix="agent.")
    values = {key: settings[key] for key in keys_with(Role.TRACED)}
    values |= {
        f"agent.{key}": getattr(options, key) for key in keys_with(Role.TRACED, of=type(options)) if key in given
    }
    # Python's own numbers take the type of the array that they meet, as they would if they were constants.
    return values | {"seed": np.uint32(config.seed)}


def with_numbers(config: Config, numbers: Mapping[str, Any]) -> Config:
    """Unchecked, because the values are JAX's tracers."""
    for key, value in numbers.items():
        section, _, name = key.rpartition(".")
        changed = {section: getattr(config, section).model_copy(update={name: value})} if section else {name: value}
        config = config.model_copy(update=changed)
    return config


def pack_key(config: Config, traced: Collection[str]) -> str:
    """The same for runs that can train in one pack, if their programs take the `traced` keys as arguments."""
    return json.dumps([sorted(traced), flatten(config.model_dump(mode="json"), (*OWN, *traced))], sort_keys=True)
