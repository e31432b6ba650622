"""From the `data` settings to checked files on disk."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import platformdirs

from transitive_rl.config import DataConfig
from transitive_rl.console import warn
from transitive_rl.datasets.collection import Collection, named_dataset, open_collection
from transitive_rl.datasets.download import Downloader
from transitive_rl.datasets.fit import check_shape
from transitive_rl.datasets.generate import FORMAT, Plan, generate
from transitive_rl.datasets.protocols import protocol
from transitive_rl.envs.catalog import Task
from transitive_rl.envs.physics import ORIGINAL, physics_of
from transitive_rl.walkers.files import load_walker


def obtain(config: DataConfig, task: Task, recorded: dict[str, Any] | None = None) -> Collection:
    """Download or generate the data if need be, and check every header against the task.

    `recorded` is a stored run's dataset. That run keeps its own generated data, even if new runs get other data.
    """
    keeps_own = recorded and recorded["generated"] and config.source == "generated" and not config.path
    own = Path(recorded["path"]) if recorded and keeps_own else None
    collection = open_collection(own if own and own.exists() else _locate(config, task))
    for shard in filter(None, [*collection.shards, collection.validation]):
        check_shape(shard, task)
    if (name := named_dataset(collection.shards[0].path)) not in (None, task.dataset):
        warn(f"the data is named {name}, but the run is recorded as {task.dataset}; env.name={name} would match it")
    if (stamp := collection.shards[0].stamp) and (physics := physics_of(task, stamp["mujoco"])) != ORIGINAL:
        warn(
            f"the data was made with {physics}, which moves the body differently from the simulator; generate it again"
        )
    if config.recipe_rows and collection.rows < config.recipe_rows:
        warn(
            f"the recipe is for {config.recipe_rows:,} rows and this data has {collection.rows:,}, "
            "so expect a lower score than the paper's"
        )
    return collection


def _locate(config: DataConfig, task: Task) -> Path:
    if config.path:
        return Path(config.path)
    if config.source == "generated":
        return _generated(task)
    downloader = Downloader(Path(config.dir), config.mirrors)
    return downloader.large_set(task) if config.source == "100m" else downloader.standard_set(task)


def _generated(task: Task) -> Path:
    """Not in OGBench's cache, where it would pass for the official file. Each MuJoCo and walker has its own folder."""
    method = protocol(task)
    walker = load_walker(task.walker_body) if task.walker_body else None
    maker = f"mujoco-{version('mujoco')}" + (f"-{walker.name}" if walker else "")
    folder = platformdirs.user_cache_path("transitive-rl") / f"generated-{FORMAT}" / maker / task.dataset
    generate(Plan(task, folder, 0, method.episodes, method.shard_episodes, walker))
    return folder
