"""Our end of the line to `peer_server.py`."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from transitive_rl.config import Config


@dataclass(frozen=True)
class Checkout:
    folder: Path
    python: Path


class Peer:
    """Another code base, in a process of its own."""

    def __init__(self, checkout: Checkout) -> None:
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = subprocess.Popen(
            [checkout.python, Path(__file__).with_name("peer_server.py")],
            cwd=checkout.folder,
            env=os.environ | {"MUJOCO_GL": "disable", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )

    def prepare_iql(self, config: Config) -> None:
        """OGBench's GCIQL on frames, set up like `config`."""
        settings = _sizes(config) | {
            "encoder": "impala_small",
            "actor_loss": config.policy.kind,
            "discrete": config.env.name.startswith("powderworld"),
            "p_aug": config.data.crop,
        }
        self.call("prepare_iql", config.data.path, settings)

    def prepare_trl(self, config: Config) -> None:
        """The authors' TRL, set up like `config`."""
        settings = _sizes(config) | {
            "discount": config.agent.discount,
            "lam": config.agent.lam,
            "oracle_distill": not config.env.name.startswith("pointmaze"),
            "pe_type": {"ddpgbc": "rpg", "rejection": "frs"}[config.policy.kind],
            "dataset.value_geom_sample": config.agent.goals.geometric,
            "dataset.actor_geom_sample": config.policy.goals.geometric,
            "dataset.actor_p_trajgoal": config.policy.goals.future,
            "dataset.actor_p_randomgoal": config.policy.goals.random,
        }
        self.call("prepare_trl", config.env.name, config.data.path, settings)

    def call(self, method: str, *arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps([method, arguments]), file=self._process.stdin, flush=True)
        if reply := self._process.stdout.readline():
            return json.loads(reply)
        self._log.seek(0)
        raise SystemExit(f"the authors' code failed:\n{self._log.read()[-3000:]}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        self._log.close()


def _sizes(config: Config) -> dict[str, Any]:
    layers = [config.network.width] * config.network.depth
    return {"batch_size": config.train.batch_size, "actor_hidden_dims": layers, "value_hidden_dims": layers}
