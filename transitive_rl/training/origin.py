"""`train.init_from`: the finished run that another one starts from. Imports no JAX."""

import hashlib
import json
from pathlib import Path
from typing import Any

from transitive_rl.errors import UserError
from transitive_rl.identity.settings import identity
from transitive_rl.training.run_directory import RunDirectory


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
    return {
        "name": f"{config.agent.label} #{digest}",
        "seed": config.seed,
        "path": path,
        "spaces": summary.get("spaces"),
    }
