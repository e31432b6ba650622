"""`transitive_rl.train`."""

from collections.abc import Sequence

from transitive_rl.cli.compose import load_config
from transitive_rl.config import Config
from transitive_rl.training import train as training
from transitive_rl.training.run_directory import RunDirectory


def train(settings: Config | Sequence[str] | str = (), *more: str, config_dir: str | None = None) -> RunDirectory:
    """Train, resume or find a run, from the arguments of `train.py` (in a list, or one by one) or from a config."""
    if isinstance(settings, Config):
        if more or config_dir:
            raise TypeError("a Config is complete; give the other arguments to load_config")
        return training.train(settings)
    return training.train(load_config([*([settings] if isinstance(settings, str) else settings), *more], config_dir))
