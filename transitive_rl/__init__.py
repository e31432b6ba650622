"""Offline goal-conditioned RL: Transitive RL, TD-n, Monte Carlo and other methods.

Each name is imported on first use, because simulator processes import this package too, and must not start JAX.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transitive_rl.analysis.frames import load_curves, load_results
    from transitive_rl.api import train
    from transitive_rl.cli.compose import load_config
    from transitive_rl.envs.ogbench.physics import restore_physics
    from transitive_rl.envs.robotics import mend_robotics
    from transitive_rl.errors import UserError
    from transitive_rl.training.stored import load_agent

__all__ = [
    "UserError",
    "load_agent",
    "load_config",
    "load_curves",
    "load_results",
    "mend_robotics",
    "restore_physics",
    "train",
]
_MODULES = {
    "UserError": "errors",
    "load_agent": "training.stored",
    "load_config": "cli.compose",
    "load_curves": "analysis.frames",
    "load_results": "analysis.frames",
    "mend_robotics": "envs.robotics",
    "restore_physics": "envs.ogbench.physics",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
