"""Tables in a YAML file, whose entry depends on the task, the agent or the policy. Importing this registers them."""

from collections.abc import Mapping
from typing import Any

from omegaconf import DictConfig, OmegaConf

from transitive_rl.config import EnvConfig
from transitive_rl.schema import validate


def by_task(table: Mapping[str, Any], *, _root_: DictConfig) -> Any:
    """`${by_task:{…}}`: the entry for `puzzle-4x5-play`, or else for `play`, `puzzle-4x5`, `puzzle` or `default`."""
    env = validate(EnvConfig, {"kind": _root_.env.kind, "name": _root_.env.name, "goals": "oracle"}, "env.")
    return next(table[key] for key in (*env.open().words, "default") if key in table)


def by_agent(table: Mapping[str, Any], *, _root_: DictConfig) -> Any:
    return table.get(_root_.agent.name, table["default"])


def by_policy(table: Mapping[str, Any], *, _root_: DictConfig) -> Any:
    return table.get(_root_.policy.kind, table["default"])


OmegaConf.register_new_resolver("by_policy", by_policy)
OmegaConf.register_new_resolver("by_task", by_task)
OmegaConf.register_new_resolver("by_agent", by_agent)
