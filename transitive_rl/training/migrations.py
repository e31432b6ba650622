"""Reading what earlier releases wrote."""

from collections.abc import Mapping
from typing import Any

from transitive_rl.config import Config
from transitive_rl.schema import validate


def stored_config(values: Mapping[str, Any]) -> Config:
    """Release 0.1 had no `agent.split`, and its TRL+ split uniformly."""
    agent = values.get("agent") if isinstance(values, Mapping) else None
    if isinstance(agent, Mapping) and agent.get("implementation") == "transitive_rl.agents.trl_plus:TRLPlus":
        values = {**values, "agent": {**agent, "split": agent.get("split", "uniform")}}
    return validate(Config, values)


def checkpoint_name(name: str) -> str:
    """Formats 1 and 2 knew only Adam, whose moments are the first part of optax's state."""
    return "optimizer/0/" + name.removeprefix("adam/") if name.startswith("adam/") else name
