"""From Hydra overrides to a validated `Config`."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from transitive_rl.config import LOGISTICS, Config, EnvConfig, differences, flatten, validate
from transitive_rl.configs import resolvers  # noqa: F401  (registers them)
from transitive_rl.envs.catalog import Task
from transitive_rl.errors import UserError

CONFIGS = "transitive_rl.configs"
# For a dataset with no recipe of its own: the nearest one of its family.
NEAREST_RECIPE = {
    "pointmaze": "pointmaze-large",
    "antmaze": "antmaze-large",
    "humanoidmaze": "humanoidmaze-large",
    "antsoccer": "antsoccer-arena",
    "cube": "cube-double",
}


def load_config(overrides: Sequence[str] = ()) -> Config:
    """The config that `train.py` would run with these arguments."""
    return validate(Config, _compose([*implied_overrides(overrides), *overrides]))


def recipe_notes(overrides: Sequence[str], config: Config) -> list[str]:
    """Which recipe the run follows, and where it departs from it."""
    choices = choices_of([*implied_overrides(overrides), *overrides])
    kept = [f"{key}={choices[key]}" for key in ("env", "agent") if key in choices]
    recipe = validate(Config, _compose(kept + [o for o in overrides if o.lstrip("+").startswith("hydra.searchpath")]))
    notes = []
    if recipe.env.name != config.env.name:
        notes.append(f"{config.env.name} takes the recipe of {recipe.env.name}.")
    ignored = (*LOGISTICS, "seed", "eval", "data", "env.name", "agent.label", "agent.n")
    if changed := differences(recipe, config, ignored):
        listed = ", ".join(f"{key}={new} (recipe: {old})" for key, (old, new) in changed.items())
        notes.append(f"Departs from the recipe: {listed}")
    return notes


def implied_overrides(overrides: Sequence[str]) -> list[str]:
    """Config groups that follow from the arguments, which a Hydra defaults list cannot see."""
    choices = choices_of(overrides)
    implied = {}
    if "env.name" in choices:
        task = validate(EnvConfig, {"name": choices["env.name"], "goals": "oracle"}, "env.").task
        implied["env"] = recipe = choices.get("env", _recipe_for(task))
        variants = ["giant"] * (task.layout == "giant" and "giant" not in recipe)
        variants += ["stitch"] * (task.behaviour == "stitch")
        if variants:
            implied["variant"] = f"[{','.join(variants)}]"
    if (implied | choices).get("env", "quickstart") == "quickstart":
        implied["budget"] = "laptop"
    return [f"{key}={value}" for key, value in implied.items() if key not in choices]


def parse_overrides(overrides: Sequence[str], loader: ConfigLoader | None = None) -> list[Override]:
    try:
        return OverridesParser.create(loader).parse_overrides(list(overrides))
    except OverrideParseException as error:
        raise UserError(
            f"cannot read the argument {error.override}; write key=value, and quote odd characters: \"key='value'\""
        ) from None


def choices_of(overrides: Sequence[str]) -> dict[str, str]:
    parsed = parse_overrides(overrides)
    if swept := [override.input_line for override in parsed if override.is_sweep_override()]:
        raise UserError(f"{swept[0]} has several values; add -m to sweep over them")
    return {override.key_or_group: str(override.value()) for override in parsed if not override.is_delete()}


def _recipe_for(task: Task) -> str:
    has_own = resources.files(CONFIGS).joinpath("env", f"{task.environment}.yaml").is_file()
    return task.environment if has_own else NEAREST_RECIPE[task.family]


@contextmanager
def own_hydra() -> Iterator[None]:
    """Hydra is a singleton, and a sweep or the caller's own program may be using it."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_module(CONFIGS, version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = outer


def _compose(overrides: Sequence[str]) -> dict[str, Any]:
    with hydra_errors(), own_hydra():
        values: Any = OmegaConf.to_container(compose("train", list(overrides)), resolve=True, throw_on_missing=True)
        return values


@contextmanager
def hydra_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        raise UserError(f"{group}={name} does not exist; choose from {', '.join(error.options or [])}") from None
    except (HydraException, OmegaConfBaseException) as error:
        if unknown := re.match(r"Could not override '(.+?)'", str(error)):
            raise UserError(_unknown_key(unknown[1])) from None
        raise UserError(" ".join(str(error).splitlines()[:2])) from None


def _unknown_key(key: str) -> str:
    if key == "agent.n":
        return "agent.n: this agent has no n; use agent=td"
    nearest = difflib.get_close_matches(key, [*flatten(_compose([])), "env", "agent", "budget"], n=1)
    return f"{key}: unknown key; " + (f"did you mean {nearest[0]}?" if nearest else "--cfg job lists the keys")
