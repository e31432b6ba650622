"""The one function that decides a run's identity, and the names that follow from it."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from transitive_rl.config import Config, Recipe, keys_with
from transitive_rl.identity.code import recorded_code
from transitive_rl.schema import Role, flatten

Identity = dict[str, Any]
OWN_EPISODES = "the training seed"


def identity(config: Config, record: Mapping[str, Any]) -> Identity:
    """Everything but the seed that decides a run's results, by dotted key. Runs are alike if these are equal.

    `record` is the run's summary, or as much of one as is known. A key that depends on an unknown part is left out.
    """
    ignored = (*keys_with(Role.LOGISTIC, Role.NAME), *record.get("unused", ()), "seed", "eval.times")
    found = flatten(config.model_dump(mode="json"), ignored)
    found["eval.every"] = config.eval_every
    if "unused" in record and not config.policy.subgoal_steps:
        found.pop("policy.stall_noise", None)  # A run from before this key does not list it.
    found.pop("eval.planner_nodes", None)
    if config.has_planner_nodes:  # Not by the record: a run may be scored with a planner that it did not train with.
        found["eval.planner_nodes"] = config.eval.planner_nodes
    for size in ("width", "body"):  # The policy's follow the network's, unless they are given.
        if f"policy.{size}" in found:
            found[f"policy.{size}"] = getattr(config.policy, size) or getattr(config.network, size)
    if record.get("origin") or not config.train.init_from:
        found["train.init_from"] = record["origin"]["name"] if config.train.init_from else None
    found["eval.seed"] = OWN_EPISODES if config.eval.seed is None else config.eval.seed
    if not config.eval.episodes:
        del found["eval.every"], found["eval.seed"]
    if found.pop("train.precision", "auto") != "auto" or "precision" in record:
        found["train.precision"] = record["precision"] if config.train.precision == "auto" else config.train.precision
    if dataset := record.get("dataset"):
        found["data"] = f"{dataset['rows']:,} rows #{dataset['fingerprint'][:8]}"
        found["data"] += ", in parts" if dataset.get("in_parts") else ""
        if dataset["shards"] <= config.data.window:  # Then all of it stays on the device.
            del found["data.window"], found["data.interval"]
    if versions := record.get("versions"):
        found["env.physics"] = config.environment.physics(versions)
        found["code"] = recorded_code(config, record)["fingerprint"]
        found["env.code"] = record.get("simulator_code")
    return found


def differences(first: Identity, second: Identity) -> dict[str, tuple[Any, Any]]:
    """Each key that both have with unequal values, with the value in `first` and in `second`."""
    return {key: (value, second[key]) for key, value in first.items() if second.get(key, value) != value}


def as_stored(changed: Mapping[str, tuple[Any, Any]]) -> str:
    """For a refusal: each key with a stored run's value, and the one that was asked for."""
    return ", ".join(f"{key}={old} (not {new})" for key, (old, new) in changed.items())


def changes(found: Identity, recipe: Recipe) -> dict[str, tuple[Any, Any]]:
    """Where a run differs from its recipe: the run's value, and the recipe's."""
    changed = differences(found, recipe.settings)
    for size in ("width", "body"):
        if changed.get(f"policy.{size}") == changed.get(f"network.{size}"):  # The first only followed the second.
            changed.pop(f"policy.{size}", None)
    return changed


def departures(found: Identity, recipe: Recipe) -> dict[str, tuple[Any, Any]]:
    """The changes that a label names. The evaluation and the precision are free choices, and n is part of a name."""
    free = ("train.precision", "agent.n")
    return {
        key: pair for key, pair in changes(found, recipe).items() if not key.startswith("eval.") and key not in free
    }


def safe_name(text: str) -> str:
    """For a file or a folder."""
    return re.sub(r"[^\w+-]+", "_", text)


def experiment_name(config: Config) -> str:
    """The method's label and a hash of the config: the same for runs that differ only in their seed.

    Stored runs are found by this hash, so what goes into it must never change.
    """
    settings = flatten(config.model_dump(mode="json", exclude_defaults=True), (*keys_with(Role.LOGISTIC), "seed"))
    digest = hashlib.sha256(json.dumps(settings | {"eval.parallel": None}, sort_keys=True).encode()).hexdigest()
    return safe_name(config.agent.label.lower()) + f"-{digest[:8]}"
