"""The files that make up a dataset: one `.npz`, or a folder of shards."""

import hashlib
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from transitive_rl.console import warn
from transitive_rl.datasets.npz import open_archive
from transitive_rl.datasets.shards import GOALS, KEYS, Shard, inspect_shard, refuse_if_too_large
from transitive_rl.envs.ogbench.catalog import TASKS
from transitive_rl.envs.protocol import Sample
from transitive_rl.errors import UserError

SHARD_NAME = re.compile(r".*[-_](v0|\d+)|\d+")
NOT_COMPARABLE = "not comparable with published scores"
VALIDATION_NAME = re.compile(r"(^|[-_. ])val(id|idation)?($|[-_. ])", re.IGNORECASE)


@dataclass(frozen=True)
class Collection:
    path: Path
    shards: tuple[Shard, ...]
    validation: Shard | None
    whole: "Collection | None" = None  # If the shards are parts that were cut from other files.

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)

    @property
    def with_validation(self) -> list[Shard]:
        return [*self.shards, *filter(None, [self.validation])]

    def sample(self) -> Sample:
        first = self.shards[0]
        if first.frame:
            raise UserError(f"{first.path}: holds frames, and env=gym takes vectors; name an OGBench task instead")
        refuse_if_too_large(first)
        with open_archive(first.path) as archive:
            whole = archive.header("actions").dtype.kind != "f"
        goals = first.read(GOALS, first.goal_size) if first.goal_size else None
        observations = first.read("observations", first.state_size)
        return Sample(first.path, observations, goals, first.action_size, whole, self._action_range)

    def _action_range(self) -> tuple[np.ndarray, np.ndarray]:
        alike = (shard for shard in self.with_validation if shard.action_size == self.shards[0].action_size)
        lows, highs = zip(*((a.min(axis=0), a.max(axis=0)) for a in map(Shard.played_actions, alike)), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    @property
    def generated(self) -> bool:
        return any(shard.stamp for shard in self.shards)

    @property
    def identity(self) -> dict[str, Any]:
        """What a run records. The fingerprint follows the arrays, wherever the files are."""
        if self.whole:
            return self.whole.identity | {"shards": len(self.shards), "in_parts": True}
        return {
            "path": str(self.path),
            "rows": self.rows,
            "shards": len(self.shards),
            "generated": self.generated,
            "walker": (self.shards[0].stamp or {}).get("walker"),
            "fingerprint": fingerprint_of(self.shards),
        }


def fingerprint_of(shards: Iterable[Shard]) -> str:
    return hashlib.sha256(repr([(shard.rows, *shard.checksums) for shard in shards]).encode()).hexdigest()[:16]


def open_collection(path: Path, with_goals: bool = False) -> Collection:
    """Find the shards and check all their headers. Validation data is the first `-val.npz` twin, or file so named."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder; give an .npz file or a folder of them")
    shards = _folder_shards(path, with_goals) if path.is_dir() else [inspect_shard(path, with_goals)]
    candidates = [validation_twin(shard.path) for shard in shards]
    if path.is_dir():
        candidates += sorted(file for file in path.glob("[!.]*.npz") if VALIDATION_NAME.search(file.stem))
    twins = (inspect_shard(file, with_goals) for file in candidates if file.is_file())
    return Collection(path, tuple(shards), next(twins, None))


def data_label(identity: dict[str, Any]) -> str:
    """What stands beside every score: how much data it was, and who made it."""
    rows = f"{identity['rows']:,} {'generated rows' if identity['generated'] else 'rows'}"
    return f"{rows} from walker {walker} ({NOT_COMPARABLE})" if (walker := identity.get("walker")) else rows


def validation_twin(path: Path) -> Path:
    return path.with_name(f"{path.stem}-val.npz")


def named_dataset(path: Path) -> str | None:
    """The OGBench dataset that a file is named after."""
    return next((name for name in TASKS if path.name.startswith(name)), None)


def _folder_shards(folder: Path, with_goals: bool) -> list[Shard]:
    files = sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() == ".npz"
        and not (file.name[0] == "." or VALIDATION_NAME.search(file.stem) or file.is_dir())
    )
    if len(datasets := {name: file.name for file in files if (name := named_dataset(file))}) > 1:
        raise UserError(f"{folder}: mixes different datasets ({', '.join(datasets.values())}); give one of them")
    shards: list[Shard] = []
    for file in sorted(files, key=lambda file: not SHARD_NAME.fullmatch(file.stem)):
        numbered = bool(SHARD_NAME.fullmatch(file.stem))
        if _is_stray(file, numbered):
            warn(f"ignoring {file}: it holds no trajectories")
            continue
        shard = inspect_shard(file, with_goals)
        if not numbered and shard.checksums in (other.checksums for other in shards):
            warn(f"ignoring {file}: it is a copy of another shard")
        else:
            shards.append(shard)
    if not shards:
        raise UserError(f"{folder}: has no training data; it needs .npz files that do not end in -val.npz")
    numbers = {int(found[0]) for shard in shards if (found := re.search(r"(?<=-v0-)\d+$", shard.path.stem))}
    if numbers and (absent := max(numbers) + 1 - len(numbers)):
        first = next(number for number in itertools.count() if number not in numbers)
        warn(f"{folder} lacks {absent} of its numbered shards, the first being {first:03d}")
    return sorted(shards, key=lambda shard: shard.path)


def _is_stray(file: Path, numbered: bool) -> bool:
    """A file that may be a damaged shard is not a stray: it must be refused, not skipped."""
    with file.open("rb") as stream:
        if stream.read(2) != b"PK" and not numbered:
            return True
    with open_archive(file) as archive:
        return not any(key in archive.members for key in (*KEYS, "terminals"))
