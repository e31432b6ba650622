"""From the `env` settings to an environment."""

from collections.abc import Mapping
from typing import Any

from transitive_rl.envs.gym import GymEnvironment
from transitive_rl.envs.ogbench.environment import OGBenchEnvironment
from transitive_rl.envs.protocol import Environment


def open_environment(kind: str, name: str, goals: str, success: str, options: Mapping[str, Any]) -> Environment:
    """Raises `ValueError` for settings that this kind of environment does not have."""
    if kind == "gym":
        if goals == "state":
            raise ValueError("a Gymnasium environment gives only its desired_goal; drop env.goals=state")
        return GymEnvironment(name, options, ends_at_success=success == "any")
    if options or success != "any":
        raise ValueError("env.options and env.success are for env=gym; OGBench's tasks are fixed")
    return OGBenchEnvironment(name, oracle_goals=goals == "oracle")
