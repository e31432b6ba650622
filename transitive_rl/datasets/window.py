"""The shards that are on the device.

With W slots and an interval of T steps, step s trains on the positions s // T … s // T + W − 1 of one seeded, endlessly
repeated order of the shards, and position p sits in slot p mod W. So a batch depends on the step alone, and a resumed
run needs no record of the stream. Each seed of a pack has its own order, and so its own lane of W slots.
"""

import itertools
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Sharding

from transitive_rl.datasets.sampler import Dataset
from transitive_rl.datasets.shards import Shard, Trajectories, refuse_if_too_large
from transitive_rl.errors import UserError

MAX_ROWS = 2**31 - 1  # In the window, whose rows are indexed by int32. The dataset may have any number.
READERS = 3  # Shards loaded ahead, each by its own thread: a GPU can use one faster than a core inflates it.
Place = tuple[int, int]  # A position, and a lane.


def to_device(trajectories: Trajectories, placement: Sharding | None = None) -> Dataset:
    """A dataset of one slot."""
    *arrays, start_count, row_count = trajectories
    counts = (np.array([count], np.int32) for count in (start_count, row_count))
    return Dataset(*jax.device_put([*arrays, *counts], placement))


class Held(NamedTuple):
    """Numbers of shards."""

    placed: int
    in_transit: int


def shards_held(shards: Sequence[Shard], size: int, seeds: Collection[int]) -> Held:
    if len(shards) <= size:
        return Held(len(shards), min(READERS, len(shards)) if len(shards) > 1 else 0)
    return Held(size * len(seeds), max(min(READERS, len(shards)), len(seeds)))


class Window:
    def __init__(
        self,
        shards: Sequence[Shard],
        *,
        size: int,
        interval: int,
        seeds: Sequence[int],
        placement: Sharding,
        load: Callable[[Shard, int], Trajectories] = Shard.load,
    ) -> None:
        self.slots = min(size, len(shards))  # In a lane.
        self.rotates = len(shards) > size
        self._seeds = list(dict.fromkeys(seeds))
        orders = [np.random.default_rng(seed).permutation(len(shards)).tolist() for seed in self._seeds]
        self._lanes = [[shards[index] for index in order] for order in orders] if self.rotates else [list(shards)]
        self._capacity, self._held = max(shard.rows for shard in shards), shards_held(shards, size, self._seeds)
        self._interval, self._placement, self._read = interval, placement, load
        self._check_size(max(shards, key=lambda shard: shard.rows))
        self._ahead = max(self._held.in_transit, 1)
        self._readers = ThreadPoolExecutor(self._ahead, "shard-reader")
        self._loading: dict[Place, Future[Dataset]] = {}
        self._positions = range(0)
        self._dataset: Dataset | None = None
        self._views: list[Dataset] = []

    def next_change(self, step: int) -> float:
        """The first step after `step` that trains on other shards."""
        return (step // self._interval + 1) * self._interval if self.rotates else float("inf")

    def at(self, step: int, seed: int | None = None) -> Dataset:
        """The data for the update from `step` to `step + 1`, by default of the first seed.

        When the shards change, this consumes the datasets that it returned before.
        """
        first = step // self._interval if self.rotates else 0
        if (wanted := range(first, first + self.slots)) != self._positions:
            self._move_to(wanted)
        return self._views[self._lane_of(seed)]

    def first_shard(self, step: int, seed: int, most_rows: int | None = None) -> Dataset:
        """The seed's first slot, as a dataset that is never consumed."""
        *arrays, start_counts, row_counts = self.at(step, seed)
        slot, rows = self._lane_of(seed) * self.slots, min(most_rows or self._capacity, self._capacity)
        counts = (count[slot : slot + 1] for count in (start_counts, row_counts))
        return Dataset._make(
            [*(array[slot * self._capacity : slot * self._capacity + rows] for array in arrays), *counts]
        )

    def _lane_of(self, seed: int | None) -> int:
        return self._seeds.index(seed) if self.rotates and seed is not None else 0

    def _move_to(self, wanted: range) -> None:
        lanes, later = range(len(self._lanes)), range(wanted.stop, wanted.stop + self._ahead * self.rotates)
        missing = [(position, lane) for position in wanted if position not in self._positions for lane in lanes]
        upcoming = [*missing, *itertools.product(later, lanes)]
        self._positions = range(0)  # Should a shard be bad, the slots are in no known state.
        for done, (position, lane) in enumerate(missing):
            self._load_ahead(upcoming[done:])
            self._place(self._loading.pop((position, lane)).result(), lane * self.slots + position % self.slots)
        self._load_ahead(upcoming[len(missing) :])
        assert self._dataset is not None
        self._positions, self._views = wanted, [self._view(self._dataset, lane) for lane in lanes]

    def _view(self, dataset: Dataset, lane: int) -> Dataset:
        if len(self._lanes) == 1:
            return dataset
        own = np.arange(self._held.placed) // self.slots == lane
        return dataset._replace(start_counts=dataset.start_counts * own, row_counts=dataset.row_counts * own)

    def _load_ahead(self, places: Sequence[Place]) -> None:
        self._loading = {p: self._loading.get(p) or self._readers.submit(self._load, *p) for p in places[: self._ahead]}

    def _load(self, position: int, lane: int) -> Dataset:
        shards = self._lanes[lane]
        trajectories = self._read(shards[position % len(shards)], self._capacity)
        return jax.block_until_ready(to_device(trajectories, self._placement))

    def _place(self, shard: Dataset, slot: int) -> None:
        if (slots := self._held.placed) == 1:
            self._dataset = shard
            return
        if self._dataset is None:
            self._dataset = jax.tree.map(
                lambda a: jnp.zeros((slots * len(a), *a.shape[1:]), a.dtype, device=self._placement), shard
            )
        self._dataset = jax.block_until_ready(_overwrite(self._dataset, shard, slot))
        # On a CPU, freeing a shard takes longer than copying it, so a reader does that.
        self._readers.submit(jax.tree.map, lambda array: array.delete(), shard)

    def _check_size(self, largest: Shard) -> None:
        on_host, on_device = max(self._held.in_transit, 1), sum(self._held)
        device: Any
        device, *others = self._placement.device_set
        if limit := (device.memory_stats() or {}).get("bytes_limit"):
            refuse_if_too_large(largest, on_host)
            refuse_if_too_large(largest, on_device, limit, f"{device.device_kind} memory")
        else:
            refuse_if_too_large(largest, on_host + on_device * (1 + len(others)))
        if (rows := self._held.placed * largest.rows) > MAX_ROWS:
            raise UserError(f"the window would hold {rows:,} rows, and its limit is {MAX_ROWS:,}; lower data.window")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._loading, self._dataset, self._views = {}, None, []


@partial(jax.jit, donate_argnums=0)
def _overwrite(dataset: Dataset, shard: Dataset, slot: int) -> Dataset:
    return jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, slot * len(new), 0), dataset, shard
    )
