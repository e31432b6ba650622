"""A trained walker, and the file that holds it."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from transitive_rl.errors import UserError, refuse_newer
from transitive_rl.walkers.bodies import BODIES, Body
from transitive_rl.walkers.network import Network

FORMAT = 1


@dataclass(frozen=True)
class Walker:
    body: Body
    network: Network

    def __call__(self, observation: np.ndarray, direction: Any) -> np.ndarray:
        """The mean action for one row. A batch would round differently, and the body would soon go another way."""
        return self.network(self.body.features(observation, direction))

    @property
    def name(self) -> str:
        """The body and a hash of the weights, which a dataset records."""
        digest = hashlib.sha256(b"".join(array.tobytes() for array in self._arrays().values()))
        return f"{self.body.name}-{digest.hexdigest()[:8]}"

    def save(self, file: BinaryIO) -> None:
        np.savez(file, allow_pickle=False, format=FORMAT, body=self.body.name, **self._arrays())

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {"mean": self.network.mean, "spread": self.network.spread}
        for number, (kernel, bias) in enumerate(self.network.layers):
            arrays |= {f"kernel_{number}": kernel, f"bias_{number}": bias}
        return arrays


def load_walker(body: str, path: Path | None = None) -> Walker:
    """By default, the one that comes with the package."""
    path = path or Path(__file__).with_name(f"{body}.npz")
    try:
        with np.load(path) as file:
            refuse_newer(path, file["format"], FORMAT)
            if file["body"] != body:
                raise UserError(f"{path} walks the {file['body']}, and this dataset is the {body}'s; give another")
            depth = sum(key.startswith("kernel_") for key in file)
            layers = [(file[f"kernel_{number}"], file[f"bias_{number}"]) for number in range(depth)]
            return Walker(BODIES[body], Network(file["mean"], file["spread"], layers))
    except FileNotFoundError:
        raise UserError(f"{path} does not exist; leave out --walker to use the package's own") from None
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile):
        raise UserError(f"{path} is damaged, or is not a walker; make one with: trl-data train-walker") from None
