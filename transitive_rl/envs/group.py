"""The simulators that one evaluation worker holds."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from transitive_rl.envs.protocol import Simulator


class EpisodeId(NamedTuple):
    task: int  # From 1, as in OGBench.
    episode: int


class SimulatorGroup:
    """Simulators by slot number, each built on first use."""

    def __init__(self, make: Callable[[], Simulator]) -> None:
        self._simulators: dict[int, Simulator] = defaultdict(make)

    def reset(self, request: tuple[int, dict[int, EpisodeId]]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """A seed, and the episode to start in each slot → its state and goal."""
        seed, episodes = request
        return {slot: self._simulators[slot].reset(seed, *episode) for slot, episode in episodes.items()}

    def step(self, request: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
        """Slots and their actions → an array for each field of `Step`."""
        steps = [self._simulators[slot].step(action) for slot, action in zip(*request, strict=True)]
        return tuple(map(np.array, zip(*steps, strict=True)))
