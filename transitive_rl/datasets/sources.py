"""From the `data` settings to checked files on disk."""

from pathlib import Path

import platformdirs

from transitive_rl.config import DataConfig
from transitive_rl.console import warn
from transitive_rl.datasets.collection import Collection, named_dataset, open_collection
from transitive_rl.datasets.download import Downloader
from transitive_rl.datasets.fit import check_shape
from transitive_rl.datasets.generate import FORMAT, Plan, generate, protocol
from transitive_rl.envs.catalog import Task


def obtain(config: DataConfig, task: Task) -> Collection:
    """Download or generate the data if need be, and check every header against the task."""
    collection = open_collection(_locate(config, task))
    for shard in filter(None, [*collection.shards, collection.validation]):
        check_shape(shard, task)
    if (name := named_dataset(collection.shards[0].path)) not in (None, task.dataset):
        warn(f"the data is named {name}, but the run is recorded as {task.dataset}; env.name={name} would match it")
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
        # Never in OGBench's cache, where it would pass for the official file.
        folder = platformdirs.user_cache_path("transitive-rl") / f"generated-{FORMAT}" / task.dataset
        method = protocol(task)
        generate(Plan(task, folder, seed=0, episodes=method.episodes, shard_episodes=method.shard_episodes))
        return folder
    downloader = Downloader(Path(config.dir), config.mirrors)
    return downloader.large_set(task) if config.source == "100m" else downloader.standard_set(task)
