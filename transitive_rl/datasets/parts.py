"""Frames that do not fit on the device, cut once into small shards in the user's cache, so that they can stream.

OGBench keeps up to 61 GB of frames in one compressed file, which can be read only from its beginning.
"""

import itertools
import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock

from transitive_rl.console import say
from transitive_rl.datasets.collection import Collection, fingerprint_of, open_collection, validation_twin
from transitive_rl.datasets.ends import read_ends
from transitive_rl.datasets.npz import open_archive, write_archive
from transitive_rl.datasets.shards import Shard

FORMAT = 1
PART_BYTES = 2**29


def in_parts(files: Collection) -> Collection:
    """Of the validation data, only the first part is kept."""
    cache = platformdirs.user_cache_path("transitive-rl") / f"parts-{FORMAT}"
    folder = cache / fingerprint_of(files.with_validation)
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            say(f"The frames do not fit in memory. Cutting them into parts in {folder}, which will stream")
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                (partial := Path(scratch, "parts")).mkdir()
                for number, arrays in enumerate(itertools.chain.from_iterable(map(_parts_of, files.shards))):
                    write_archive(partial / f"{number:05d}.npz", arrays)
                if files.validation:
                    write_archive(validation_twin(partial / "00000.npz"), next(_parts_of(files.validation)))
                partial.rename(folder)
    return replace(open_collection(folder), whole=files)


def _parts_of(shard: Shard) -> Iterator[dict[str, Any]]:
    """Whole trajectories, in parts of about equal size."""
    actions = shard.read("actions", shard.action_size)
    with open_archive(shard.path) as archive:
        ends = read_ends(archive, shard.rows)
        stops = np.append(np.flatnonzero(ends[:-1]) + 1, shard.rows)
        wanted = np.linspace(0, shard.rows, math.ceil(shard.bytes / PART_BYTES) + 1)[1:]
        bounds = list(itertools.pairwise([0, *np.unique(stops[np.searchsorted(stops, wanted)]).tolist()]))
        blocks = archive.read_blocks("observations", [stop - start for start, stop in bounds])
        for (start, stop), frames in zip(bounds, blocks, strict=True):
            yield {"observations": frames, "actions": actions[start:stop], "terminals": ends[start:stop]}
