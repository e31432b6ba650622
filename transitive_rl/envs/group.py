"""The simulators that one evaluation worker holds."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from transitive_rl.envs.catalog import Task
from transitive_rl.envs.simulator import Simulator


class EpisodeId(NamedTuple):
    task: int  # From 1, as in OGBench.
    episode: int


class SimulatorGroup:
    """Simulators by slot number, each built on first use."""

    def __init__(self, task: Task, oracle_goals: bool, seed: int) -> None:
        self._simulators: dict[int, Simulator] = defaultdict(partial(Simulator, task, use_oracle_rep=oracle_goals))
        self._seed = seed

    def reset(self, episodes: dict[int, EpisodeId]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Start an episode in each slot. Returns its state and goal."""
        return {slot: self._simulators[slot].reset(self._seed, *episode) for slot, episode in episodes.items()}

    def step(self, request: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
        """Slots and their actions → states, whether each episode is over, and whether it succeeded."""
        steps = [self._simulators[slot].step(action) for slot, action in zip(*request, strict=True)]
        return tuple(map(np.array, zip(*steps, strict=True)))
