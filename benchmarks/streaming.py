"""Rotating through puzzle-size shards, for a consumer that leaves the cores idle, as a GPU does."""

import os
import shutil
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import jax

from benchmarks.harness import Bench, heading, row, spread, watch
from benchmarks.synthetic import synthetic_file
from transitive_rl.cli.compose import load_config
from transitive_rl.datasets.collection import open_collection
from transitive_rl.datasets.shards import inspect_shard
from transitive_rl.datasets.window import Window
from transitive_rl.envs.ogbench.catalog import find_task

SHARDS = 20
SECONDS_A_SHARD = 1.5


def run(bench: Bench) -> None:
    heading("Streaming synthetic puzzle-4x5 shards of 1M rows.", "measure", "result")
    source = synthetic_file(find_task("puzzle-4x5-play"), 1000, bench.folder)
    copies, links = bench.folder / "copies", bench.folder / "links"
    for folder, count in {copies: SHARDS, links: 10 * SHARDS}.items():
        folder.mkdir(exist_ok=True)
        for path in (folder / f"{number:03d}.npz" for number in range(count)):
            if not path.exists():
                shutil.copy(source, path) if folder == copies else path.symlink_to(source)
    for path in copies.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    for cache in ("cold", "warm"):
        filling, waiting = consume(copies, SECONDS_A_SHARD)
        row(
            f"share of time spent waiting, {cache} page cache",
            f"{waiting:.2%}, after {filling:.1f} s to fill the window",
        )
    for folder in (copies, links):
        usage, count = watch([sys.executable, "-m", __name__, folder]), len(list(folder.iterdir()))
        row(f"peak memory over {count} shards", f"{usage.megabytes.max():,.0f} MB")
    with ExitStack() as stack:
        timers = {"ours": partial(_load_seconds, source)}
        if peer := bench.start_peer(load_config(["env=puzzle-4x5", f"data.path='{source}'"]), stack):
            timers["peer"] = partial(peer.call, "change_shard")
        times = bench.alternate(timers)
    row("the loader on one core", spread(inspect_shard(source).rows / 1e6 / times["ours"], "M rows/s"))
    if peer:
        row("the authors' code stops training at each shard for", spread(times["peer"], " s"))


def consume(folder: Path, seconds_a_shard: float) -> tuple[float, float]:
    """Once through the shards. Returns the seconds until the first step, and the share of later time spent waiting."""
    shards, data = open_collection(folder).shards, load_config().data
    placement = jax.numpy.zeros(()).sharding
    with Window(shards, size=data.window, interval=1, seeds=[0], placement=placement) as window:
        waits = []
        for step in range(len(shards) + 1):
            started = time.perf_counter()
            jax.block_until_ready(window.at(step))
            waits.append(time.perf_counter() - started)
            time.sleep(seconds_a_shard)
    return waits[0], sum(waits[1:]) / (sum(waits[1:]) + len(shards) * seconds_a_shard)


def _load_seconds(path: Path) -> float:
    started = time.perf_counter()
    inspect_shard(path).load()
    return time.perf_counter() - started


if __name__ == "__main__":
    consume(Path(sys.argv[1]), 0)
