"""The shards that are on the device.

With W slots and an interval of T steps, step s trains on the positions s // T … s // T + W − 1 of one seeded, endlessly
repeated order of the shards, and position p sits in slot p mod W. So a batch depends on the step alone, and a resumed
run needs no record of the stream.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Sharding

from transitive_rl.datasets.sampler import Dataset
from transitive_rl.datasets.shards import Shard, Trajectories, refuse_if_too_large
from transitive_rl.errors import UserError

MAX_ROWS = 2**31 - 1  # In the window, whose rows are indexed by int32. The dataset may have any number.
READERS = 3  # Shards loaded ahead, each by its own thread: a GPU can use one faster than a core inflates it.


def to_device(trajectories: Trajectories, placement: Sharding | None = None) -> Dataset:
    """A dataset of one slot."""
    *arrays, start_count, row_count = trajectories
    counts = (np.array([count], np.int32) for count in (start_count, row_count))
    return Dataset(*jax.device_put([*arrays, *counts], placement))


class Window:
    def __init__(
        self,
        shards: Sequence[Shard],
        *,
        size: int,
        interval: int,
        seed: int,
        placement: Sharding,
        load: Callable[[Shard, int], Trajectories] = Shard.load,
    ) -> None:
        self.slots = min(size, len(shards))
        self.rotates = len(shards) > size
        order = np.random.default_rng(seed).permutation(len(shards)) if self.rotates else range(len(shards))
        self._shards = [shards[index] for index in order]
        self._capacity = max(shard.rows for shard in shards)
        self._interval, self._placement, self._read = interval, placement, load
        self._check_size(max(shards, key=lambda shard: shard.rows))
        self._readers = ThreadPoolExecutor(READERS, "shard-reader")
        self._loading: dict[int, Future[Dataset]] = {}
        self._positions = range(0)
        self._dataset: Dataset | None = None

    def next_change(self, step: int) -> float:
        """The first step after `step` that trains on other shards."""
        return (step // self._interval + 1) * self._interval if self.rotates else float("inf")

    def at(self, step: int) -> Dataset:
        """The data for the update from `step` to `step + 1`. This consumes the dataset that it returned before."""
        first = step // self._interval if self.rotates else 0
        wanted = range(first, first + self.slots)
        if wanted != self._positions:
            missing = [position for position in wanted if position not in self._positions]
            upcoming = [*missing, *range(wanted.stop, wanted.stop + READERS * self.rotates)]
            for done, position in enumerate(missing):
                self._load_ahead(upcoming[done:])
                self._place(self._loading.pop(position).result(), position % self.slots)
            self._load_ahead(upcoming[len(missing) :])
            self._positions = wanted
        assert self._dataset is not None
        return self._dataset

    def _load_ahead(self, positions: Sequence[int]) -> None:
        self._loading = {p: self._loading.get(p) or self._readers.submit(self._load, p) for p in positions[:READERS]}

    def _load(self, position: int) -> Dataset:
        shard = self._shards[position % len(self._shards)]
        trajectories = self._read(shard, self._capacity)
        return jax.block_until_ready(to_device(trajectories, self._placement))

    def _place(self, shard: Dataset, slot: int) -> None:
        if self.slots == 1:
            self._dataset = shard
            return
        if self._dataset is None:
            self._dataset = jax.tree.map(
                lambda a: jnp.zeros((self.slots * len(a), *a.shape[1:]), a.dtype, device=self._placement), shard
            )
        self._dataset = jax.block_until_ready(_overwrite(self._dataset, shard, slot))
        # On a CPU, freeing a shard takes longer than copying it, so a reader does that.
        self._readers.submit(jax.tree.map, lambda array: array.delete(), shard)

    def _check_size(self, largest: Shard) -> None:
        in_transit = min(READERS, len(self._shards)) if len(self._shards) > 1 else 0
        on_host, on_device = max(in_transit, 1), self.slots + in_transit
        device: Any
        device, *others = self._placement.device_set
        if limit := (device.memory_stats() or {}).get("bytes_limit"):
            refuse_if_too_large(largest, on_host)
            refuse_if_too_large(largest, on_device, limit, f"{device.device_kind} memory")
        else:
            refuse_if_too_large(largest, on_host + on_device * (1 + len(others)))
        if (rows := self.slots * largest.rows) > MAX_ROWS:
            raise UserError(f"the window would hold {rows:,} rows, and its limit is {MAX_ROWS:,}; lower data.window")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._loading, self._dataset = {}, None


@partial(jax.jit, donate_argnums=0)
def _overwrite(dataset: Dataset, shard: Dataset, slot: int) -> Dataset:
    return jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, slot * len(new), 0), dataset, shard
    )
