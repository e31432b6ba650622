"""Which code and libraries produced a result."""

import json
import platform
import shutil
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGES = ("transitive-rl", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "ogbench", "mujoco")


def provenance() -> dict[str, Any]:
    installed = {name: found for name in PACKAGES if (found := next(iter(metadata.distributions(name=name)), None))}
    versions = {name: distribution.version for name, distribution in installed.items()}
    return {
        "versions": {"python": platform.python_version(), **versions},
        "git_commit": _git_commit(installed.get("transitive-rl")),
    }


def _git_commit(distribution: metadata.Distribution | None) -> str | None:
    """Of this package's checkout, with `-dirty` if it has changes; or the commit that it was installed from."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    origin = json.loads((distribution and distribution.read_text("direct_url.json")) or "{}")
    return origin.get("vcs_info", {}).get("commit_id")
