"""`train.init_from`: the finished run that another one starts from. Imports no JAX."""

import hashlib
import json
from pathlib import Path
from typing import Any

from transitive_rl.config import Config
from transitive_rl.errors import UserError
from transitive_rl.identity.settings import differences, identity
from transitive_rl.training.run_directory import RunDirectory

# Keys, by their beginnings. With other values, the same parameters would compute something else.
NETWORKS = ("env.goals", "network.", "policy.chunk")
POLICY = ("policy.body", "policy.width", "policy.sees_goal")


def describe_origin(path: str) -> dict[str, Any]:
    """What a run records. Runs that start from different seeds of one experiment get the same `name`."""
    run = RunDirectory(Path(path))
    summary, config = run.read_summary(), run.read_config()
    if summary["status"] != "finished":
        raise UserError(f"train.init_from: {path} is not finished, so it may still change; finish it first")
    trained = {key: value for key, value in identity(config, summary).items() if not key.startswith("eval.")}
    # Without the settings that are at a later release's defaults, so that an upgrade does not change the name.
    known = {key: value for key, value in trained.items() if key not in config.keys_at_default()}
    digest = hashlib.sha256(json.dumps(known, sort_keys=True).encode()).hexdigest()[:8]
    return {"name": f"{config.agent.label} #{digest}", "seed": config.seed, "path": path}


def check_fit(config: Config, unused: list[str]) -> None:
    """The shapes of the parameters are compared later, when they are loaded."""
    train, source = config.train, RunDirectory(Path(str(config.train.init_from)))
    binding = (*NETWORKS, *(() if train.init_parts == "critic" else POLICY))
    if train.freeze_critic:  # Its results would otherwise be labelled with a method that it was not trained by.
        binding += ("agent.",)
    theirs = identity(source.read_config(), source.read_summary())
    changed = differences(theirs, identity(config, {"unused": unused}))
    if wrong := [f"{key}={old} (not {new})" for key, (old, new) in changed.items() if key.startswith(binding)]:
        raise UserError(f"train.init_from: {source.path} has {', '.join(wrong)}; use those values")
