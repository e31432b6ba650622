"""`recipes.yaml`, as configs that Hydra can choose from."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from functools import cache
from importlib import resources
from typing import Any

import yaml
from hydra.core.config_store import ConfigNode, ConfigStore
from omegaconf import DictConfig, OmegaConf

from transitive_rl.envs.ogbench.catalog import Task


@cache
def table(name: str) -> dict[str, Any]:
    return yaml.load(resources.files(__package__).joinpath("recipes.yaml").read_text(), yaml.CSafeLoader)[name]


def recipe_for(task: Task) -> str:
    """A visual task takes the recipe of its states, unless that has the large networks that are for 1B rows."""
    row = table("env").get(task.world)
    return task.world if row and not (task.frame and "network" in row) else table("nearest")[task.family]


def words_of(recipe: str, budget: str, named: Task | None) -> frozenset[str]:
    """What chooses a run's adjustments. `named` is the dataset in `env.name=`."""
    family = "pointmaze" if recipe == "quickstart" else recipe.partition("-")[0]
    words = {budget, "pixels" if named and named.frame else family}
    if family == "powderworld":
        words |= {"pixels", family}
    if named:
        words |= {named.behaviour, named.layout, *([] if named.layout in recipe else ["borrowed"])}
    return frozenset(words)


@contextmanager
def registered(words: Set[str]) -> Iterator[None]:
    """Only for a while, because the caller's own program may use Hydra's store too."""
    store = ConfigStore.instance()
    outer = store.repo
    rows = [row for needed, row in table("adjustments").items() if set(needed.split()) <= words]
    store.repo = outer | {"env": _env_group(), "adjustments.yaml": _node("adjustments", OmegaConf.merge({}, *rows))}
    try:
        yield
    finally:
        store.repo = outer


@cache
def _env_group() -> dict[str, ConfigNode]:
    return {f"{name}.yaml": _node(name, OmegaConf.create(row), "env") for name, row in table("env").items()}


def _node(name: str, content: Any, group: str | None = None) -> ConfigNode:
    assert isinstance(content, DictConfig)
    return ConfigNode(f"{name}.yaml", content, group, package="_global_", provider="transitive-rl")
