"""From Hydra overrides to a validated `Config`."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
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

from transitive_rl.config import Config, EnvConfig, Recipe, flatten, validate
from transitive_rl.configs import resolvers  # noqa: F401  (registers them)
from transitive_rl.envs.catalog import Task
from transitive_rl.errors import UserError
from transitive_rl.identity.settings import identity

CONFIGS = "transitive_rl.configs"
# For a dataset with no recipe of its own: the nearest one of its family.
NEAREST_RECIPE = {
    "pointmaze": "pointmaze-large",
    "antmaze": "antmaze-large",
    "humanoidmaze": "humanoidmaze-large",
    "antsoccer": "antsoccer-arena",
    "cube": "cube-double",
}
ADDITIVE_GROUPS = ("variant", "ablation")  # Naming one twice applies both choices.


def load_config(overrides: Sequence[str] = ()) -> Config:
    """The config that `train.py` would run with these arguments. One that would have no effect is refused."""
    config = compose_config(overrides)
    for override, reason in idle_overrides(overrides, config).items():
        raise UserError(f"{override}: {reason}; remove it")
    return config


def compose_config(overrides: Sequence[str]) -> Config:
    """With the recipe of its dataset, agent and budget, from which labels tell how it departs."""
    complete = _with_groups(overrides)
    config, choices = validate(Config, _compose(complete)), choices_of(complete)
    own = [f"{key}={choices[key]}" for key in ("agent", "budget") if key in choices]
    own += [override for override in overrides if key_of(override) == "hydra.searchpath"]
    return config.model_copy(update={"recipe": _recipe(f"env.name={config.env.name}", *own)})


def idle_overrides(overrides: Sequence[str], config: Config) -> dict[str, str]:
    """Those of the overrides that made `config` which nothing reads, each with the reason."""
    from transitive_rl.agents.algorithm import agent_class

    unused, idle = agent_class(config).unused_settings(config), {}
    for override, parsed in zip(overrides, parse_overrides(overrides), strict=True):
        for key, value in flatten({parsed.key_or_group: parsed.value()}).items():
            if reasons := [reason for part, reason in unused.items() if f"{key}.".startswith(f"{part}.")]:
                idle[override] = reasons[0]
            elif key == "ablation" and value not in ("none", None):
                without = compose_config([other for other in overrides if other != override])
                if identity(without, {"unused": unused}) == identity(config, {"unused": unused}):
                    idle[override] = "this run does not have that addition"
    return idle


def parse_overrides(overrides: Sequence[str], loader: ConfigLoader | None = None) -> list[Override]:
    return [_parse(override, loader) for override in overrides] if loader else list(map(_parse_once, overrides))


def choices_of(overrides: Sequence[str]) -> dict[str, str]:
    parsed = parse_overrides(overrides)
    if swept := [override.input_line for override in parsed if override.is_sweep_override()]:
        raise UserError(f"{swept[0]} has several values; add -m to sweep over them")
    return {override.key_or_group: str(override.value()) for override in parsed if not override.is_delete()}


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


@cache
def _parse_once(override: str) -> Override:
    return _parse(override, None)


def _parse(override: str, loader: ConfigLoader | None) -> Override:
    try:
        return OverridesParser.create(loader).parse_overrides([override])[0]
    except OverrideParseException:
        raise UserError(
            f"cannot read the argument {override}; write key=value, and quote odd characters: \"key='value'\""
        ) from None


@cache
def _recipe(*overrides: str) -> Recipe:
    complete = _with_groups(overrides)
    settings, choices = identity(validate(Config, _compose(complete)), {}), choices_of(complete)
    return Recipe(env=choices["env"], budget=choices["budget"], settings=settings)


def _with_groups(overrides: Sequence[str]) -> list[str]:
    """The overrides, and the config groups that follow from them, which a Hydra defaults list cannot see."""
    choices = choices_of(overrides)
    lists: dict[str, list[Any]] = {group: [] for group in ADDITIVE_GROUPS}
    env = choices.get("env", "quickstart")
    if "env.name" in choices:
        task = validate(EnvConfig, {"name": choices["env.name"], "goals": "oracle"}, "env.").task
        env = choices.get("env", _recipe_for(task))
        if task.layout == "giant" and "giant" not in env:
            lists["variant"].append("giant")
        if _is_shipped("variant", task.behaviour):
            lists["variant"].append(task.behaviour)
    budget = choices.get("budget", "laptop" if env == "quickstart" else "paper")
    implied = {"env": env, "budget": budget}
    if _is_shipped("retune", retune := f"{budget}-{env.replace('quickstart', 'pointmaze').partition('-')[0]}"):
        implied["retune"] = retune
    for override in parse_overrides(overrides):
        if override.key_or_group in lists and (chosen := override.value()):
            lists[override.key_or_group] += chosen if isinstance(chosen, list) else [chosen]
    return [
        *(f"{group}={choice}" for group, choice in implied.items() if group not in choices),
        *(f"{group}=[{','.join(map(str, dict.fromkeys(chosen)))}]" for group, chosen in lists.items() if chosen),
        *(override for override in overrides if key_of(override) not in lists),
    ]


def _is_shipped(group: str, choice: str) -> bool:
    return resources.files(CONFIGS).joinpath(group, f"{choice}.yaml").is_file()


def _recipe_for(task: Task) -> str:
    return task.environment if _is_shipped("env", task.environment) else NEAREST_RECIPE[task.family]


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
