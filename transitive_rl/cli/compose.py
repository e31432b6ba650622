"""From Hydra overrides to a validated `Config`."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from transitive_rl.config import Config, Recipe
from transitive_rl.configs import recipes, resolvers  # noqa: F401  (registers the resolvers)
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.errors import UserError
from transitive_rl.identity.settings import identity
from transitive_rl.schema import KEYWORD_TABLES, flatten, user_path, validate

CONFIGS = "transitive_rl.configs"
ADDITIVE_GROUP = "ablation"  # Naming it twice applies both choices.
PATH_KEYS = ("run_dir", "sweep_dir", "data.path", "data.dir", "train.init_from")
# The choice of a group that changes nothing, and why another one may have no effect.
OPTIONAL_GROUPS = {
    "ablation": ("none", "this run does not have that addition"),
    "network": ("mlp", "this run has no network that it would change"),
}


def load_config(overrides: Sequence[str] = (), config_dir: str | None = None) -> Config:
    """The config that `train.py` would run with these arguments. One that would have no effect is refused."""
    overrides = as_typed(overrides, config_dir)
    config = compose_config(overrides)
    for override, reason in idle_overrides(overrides, config).items():
        raise UserError(f"{override}: {reason}; remove it")
    return config


def as_typed(overrides: Sequence[str], config_dir: object = None, sweeping: bool = False) -> list[str]:
    """Hydra's grammar rejects a bare path with `~`, brackets or non-ASCII letters, and reads `007` as a number."""

    def quoted(text: str) -> str:
        return "'" + text.replace("'", "\\'") + "'"

    def with_quoted_paths(override: str) -> str:
        key, _, value = override.partition("=")
        if key not in PATH_KEYS or value in ("", "null") or value[0] in "'\"":
            return override
        return f"{key}={','.join(map(quoted, value.split(',') if sweeping else [value]))}"

    search = [f"hydra.searchpath=[{quoted(f'file://{user_path(str(config_dir))}')}]"] if config_dir else []
    return [*map(with_quoted_paths, overrides), *search]


def compose_config(overrides: Sequence[str]) -> Config:
    """With the recipe of its dataset, agent and budget, from which labels tell how it departs."""
    values, choices = _compose(overrides)
    config = validate(Config, values)
    own = [f"{key}={choices[key]}" for key in ("agent", "budget") if key in choices]
    own += [override for override in overrides if key_of(override) == "hydra.searchpath"]
    # The recipe does not depend on which data it is.
    own += ["env=gym", "data.path=any"] if config.env.kind == "gym" else []
    return config.model_copy(update={"recipe": _recipe(f"env.name='{config.env.name}'", *own)})


def idle_overrides(overrides: Sequence[str], config: Config) -> dict[str, str]:
    """Those of the overrides that made `config` which nothing reads, each with the reason."""
    from transitive_rl.agents.checks import unused_settings

    unused, idle = unused_settings(config), {}
    for override, parsed in zip(overrides, parse_overrides(overrides), strict=True):
        for key, value in flatten({parsed.key_or_group: parsed.value()}).items():
            if reasons := [reason for part, reason in unused.items() if f"{key}.".startswith(f"{part}.")]:
                idle[override] = reasons[0]
            elif key in OPTIONAL_GROUPS and value not in (OPTIONAL_GROUPS[key][0], None):
                without = compose_config([other for other in overrides if other != override])
                if identity(without, {"unused": unused}) == identity(config, {"unused": unused}):
                    idle[override] = OPTIONAL_GROUPS[key][1]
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
    values, choices = _compose(overrides)
    return Recipe(env=choices["env"], budget=choices["budget"], settings=identity(validate(Config, values), {}))


def _compose(overrides: Sequence[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The values; and the choices, with the `env=` and `budget=` that follow from the others."""
    typed, named = choices_of(overrides), None
    if "env.name" in typed and typed.get("env") != "gym":
        with suppress(ValueError):  # Validation says what is wrong with the name, if the environment is OGBench's.
            named = find_task(typed["env.name"])
    env = typed.get("env") or (recipes.recipe_for(named) if named else "quickstart")
    implied = {"env": env, "budget": typed.get("budget", "laptop" if env == "quickstart" else "paper")}
    complete = [f"{key}={choice}" for key, choice in implied.items() if key not in typed] + _for_hydra(overrides)
    with hydra_errors(), own_hydra(recipes.words_of(env, implied["budget"], named)):
        values: Any = OmegaConf.to_container(compose("train", complete), resolve=True, throw_on_missing=True)
    return values, typed | implied


def _for_hydra(overrides: Sequence[str]) -> list[str]:
    """Hydra wants a `+` before a key that it does not know yet, and several choices of a group in one list."""
    arguments: list[str] = []
    added: list[Any] = []
    for override, parsed in zip(overrides, parse_overrides(overrides), strict=True):
        if parsed.key_or_group == ADDITIVE_GROUP:
            chosen = parsed.value() or []
            added += chosen if isinstance(chosen, list) else [chosen]
        else:
            arguments.append(f"++{override}" if override.startswith(KEYWORD_TABLES) else override)
    return [*arguments, f"{ADDITIVE_GROUP}=[{','.join(map(str, dict.fromkeys(added)))}]"] if added else arguments


@contextmanager
def own_hydra(words: frozenset[str] = frozenset()) -> Iterator[None]:
    """Hydra is a singleton, and a sweep or the caller's own program may be using it."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with recipes.registered(words), initialize_config_module(CONFIGS, version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = outer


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
    nearest = difflib.get_close_matches(key, [*flatten(_compose([])[0]), "env", "agent", "budget"], n=1)
    return f"{key}: unknown key; " + (f"did you mean {nearest[0]}?" if nearest else "--cfg job lists the keys")
