"""Making datasets with OGBench's simulators and rules."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from transitive_rl.console import progress_bar, say
from transitive_rl.datasets.collection import validation_twin
from transitive_rl.datasets.npz import write_archive
from transitive_rl.datasets.ogbench.protocols import Protocol, protocol
from transitive_rl.datasets.shards import inspect_shard
from transitive_rl.envs.ogbench.arm_player import ArmPlayer
from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.physics import RESTORED, physics_of, require_original_physics
from transitive_rl.envs.ogbench.pointmaze_walker import PointmazeWalker
from transitive_rl.envs.ogbench.powder_player import PowderPlayer
from transitive_rl.envs.ogbench.survey import require_renderer
from transitive_rl.envs.protocol import ORIGINAL
from transitive_rl.envs.workers import NO_RENDERING, Workers
from transitive_rl.errors import UserError
from transitive_rl.hardware import core_count, free_memory
from transitive_rl.walkers.collector import LeggedCollector
from transitive_rl.walkers.files import Walker

FORMAT = 1
MOST_SHARDS = 10_000
TRAINING, VALIDATION = range(2)


@dataclass(frozen=True)
class Plan:
    """A dataset to make. An episode depends on the seed and its own number, not on the sharding or the workers."""

    task: Task
    folder: Path
    seed: int
    episodes: int
    shard_episodes: int
    walker: Walker | None  # For the ant and the humanoid.

    @property
    def shard_count(self) -> int:
        return math.ceil(self.episodes / self.shard_episodes)

    def files(self, shard: int) -> dict[Path, tuple[int, range]]:
        """The shard's validation and training file, each with its random stream and episode numbers."""
        suffix = f"-{shard:03d}" if self.shard_count > 1 else ""
        path = self.folder / f"{self.task.dataset}{suffix}.npz"
        episodes = range(self.episodes)[shard * self.shard_episodes :][: self.shard_episodes]
        # The twin comes first: once a shard exists, so does its twin.
        return {
            validation_twin(path): (VALIDATION, episodes[: max(1, len(episodes) // 10)]),
            path: (TRAINING, episodes),
        }

    def stamp(self, stream: int, episodes: range) -> dict[str, Any]:
        return {
            "generator": "transitive-rl",
            "format": FORMAT,
            "dataset": self.task.dataset,
            "seed": self.seed,
            "stream": stream,
            "episodes": [episodes.start, episodes.stop],
            **({"walker": self.walker.name} if self.walker else {}),
        }


def check_size(plan: Plan) -> None:
    if plan.shard_count > MOST_SHARDS:
        raise UserError(f"that makes {plan.shard_count:,} shards, and the limit is {MOST_SHARDS:,}; ask for fewer")
    task, rows = plan.task, min(plan.episodes, plan.shard_episodes) * protocol(plan.task).rows
    # Beside the states, a file has qpos and qvel, which are about as wide.
    row_bytes = task.state_size if task.frame else 4 * (2 * task.state_size + task.action_size)
    if (needed := rows * row_bytes) > free_memory():
        raise UserError(f"one shard would need {needed / 1e9:,.0f} GB of memory; lower --shard-episodes")


def generate(plan: Plan, shards: Iterable[int] | None = None, workers: int | None = None) -> None:
    """Write the files of `shards` (by default, all) that are not there yet."""
    _refuse_other_data(plan)
    wanted = range(plan.shard_count) if shards is None else shards
    missing = {path: part for shard in wanted for path, part in plan.files(shard).items() if not path.exists()}
    if not missing:
        return
    require_original_physics(plan.task)
    require_renderer(plan.task)
    method, versions = protocol(plan.task), {name: version(name) for name in ("ogbench", "mujoco")}
    total = sum(len(episodes) for _, episodes in missing.values())
    say(f"Generating {total:,} episodes of {plan.task.dataset} in {plan.folder}")
    plan.folder.mkdir(parents=True, exist_ok=True)
    count = min(workers or core_count(), math.ceil(total / method.episodes_per_job))
    environ = {} if plan.task.is_filmed else NO_RENDERING
    with Workers(partial(_Collector, plan), count, environ) as pool, progress_bar() as progress:
        bar = progress.add_task("Generating", total=total)
        for path, (stream, episodes) in missing.items():
            with FileLock(path.with_name(f".{path.name}.lock")):
                if path.exists():  # Another job made it while this one waited.
                    _refuse_other_data(plan)
                    continue
                seeds = [(plan.seed, stream, episode) for episode in episodes]
                arrays = _collect(pool, method, seeds, partial(progress.advance, bar))
                with FileLock(plan.folder / ".lock"):  # Another plan may have begun to fill the folder meanwhile.
                    _refuse_other_data(plan)
                    # A walker's numbers look random, so deflating them would take a fifth of the time and save little.
                    compress = plan.walker is None or bool(plan.task.frame)
                    stamp = plan.stamp(stream, episodes) | versions | RESTORED
                    write_archive(path, arrays, json.dumps(stamp), compress)
                say(f"Wrote {path.name}: {len(arrays['terminals']):,} rows")


def _refuse_other_data(plan: Plan) -> None:
    """A folder that mixed two plans would train as one dataset, with repeated or foreign episodes."""
    planned = {path: part for shard in range(plan.shard_count) for path, part in plan.files(shard).items()}
    for path in plan.folder.glob(f"{plan.task.dataset}*.npz"):
        stamp = inspect_shard(path).stamp or {}
        if path not in planned or not plan.stamp(*planned[path]).items() <= stamp.items():
            raise UserError(
                f"{path} was not made with this seed, size, sharding and walker; generate into another folder"
            )
        if (physics := physics_of(plan.task, stamp)) != ORIGINAL:
            raise UserError(f"{path} was made with the other physics of {physics}; generate into another folder")


def _collect(
    pool: Workers, method: Protocol, seeds: list[tuple[int, int, int]], advance: Callable[[int], None]
) -> dict[str, np.ndarray]:
    size = min(method.episodes_per_job, math.ceil(len(seeds) / len(pool)))
    jobs = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    rows = len(seeds) * method.rows
    arrays: dict[str, np.ndarray] = {}
    episodes = (episode for job in pool.map("collect", jobs) for episode in job)
    for number, episode in enumerate(episodes):
        for key, values in episode.items():
            if key not in arrays:
                arrays[key] = np.empty((rows, *values.shape[1:]), values.dtype)
            arrays[key][number * method.rows :][: method.rows] = values
        advance(1)
    return arrays | {"terminals": np.tile(np.arange(method.rows) == method.rows - 1, len(seeds))}


class _Collector:
    def __init__(self, plan: Plan) -> None:
        task, self._rows = plan.task, protocol(plan.task).rows
        scripted = PointmazeWalker if task.has_maze else PowderPlayer if task.is_discrete else ArmPlayer
        self._expert = LeggedCollector(task, plan.walker) if plan.walker else scripted(task)

    def collect(self, seeds: list[tuple[int, ...]]) -> list[dict[str, np.ndarray]]:
        return [self._expert.episode(entropy, self._rows) for entropy in seeds]
