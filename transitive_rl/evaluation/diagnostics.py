"""The learned distance log_γ Q against the true one."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Scale
from transitive_rl.agents.policies import Params
from transitive_rl.datasets.sampler import Dataset, chunks_at
from transitive_rl.envs.maze import read_maze
from transitive_rl.evaluation.true_distance import distance_unit, fewest_presses, maze_distances

FORMAT = 1
SIDE = 64  # Mazes: this many states, against as many goals. Puzzles: as many pairs.
MOST_ROWS = 200_000
BANDS = 8
PIXELS_PER_CELL = 4


class Probe(NamedTuple):
    """Fixed pairs of dataset rows. The first ones have a true distance, and the rest make the heat map."""

    states: np.ndarray
    actions: np.ndarray
    goals: np.ndarray
    true: np.ndarray
    pixels: tuple[np.ndarray, np.ndarray] | None


class ValueDiagnostics:
    def __init__(self, agent: Algorithm) -> None:
        self._agent, self._task = agent, agent.task
        self._probe: Probe | None = None

        @jax.jit
        def distances(params: Params, scale: Scale, states: Array, goals: Array, actions: Array) -> Array:
            states, goals = scale.apply(states), agent.scale_goals(scale, goals[:, agent.goal_columns])
            return agent.distances(params, states, goals, actions)

        self._distances = distances

    def measure(self, params: Params, scale: Scale, dataset: Dataset, rotates: bool) -> dict[str, Any]:
        """The content of a values file. Unless `dataset` rotates, it is the same in every call."""
        if self._probe is None or rotates:
            self._probe = self._build_probe(dataset)
        probe, unit = self._probe, distance_unit(self._task)
        everything = np.asarray(self._distances(params, scale, probe.states, probe.goals, probe.actions), float)
        learned, true = everything[: len(probe.true)], probe.true
        width = np.ceil((true.max() + 1) / BANDS)
        bands = [true // width == band for band in np.unique(true // width)]
        record = {
            "format": FORMAT,
            "unit": unit,
            "overall": _agreement(true, learned, unit),
            "bands": [
                {"true": true[inside].mean(), "learned": learned[inside].mean(), "pairs": int(inside.sum())}
                | _agreement(true[inside], learned[inside], unit)
                for inside in bands
            ],
        }
        if probe.pixels is not None:
            maze = read_maze(self._task)
            image = np.full(np.array(maze.walls.shape) * PIXELS_PER_CELL, None)
            image[probe.pixels] = everything[len(true) :].round(1)
            goal = probe.goals[-1, :2].tolist()
            record["map"] = {
                "distance": image.tolist(),
                "walls": maze.walls.tolist(),
                "extent": maze.extent,
                "goal": goal,
            }
        return record

    def _build_probe(self, dataset: Dataset) -> Probe:
        rows = min(int(np.asarray(dataset.row_counts)[0]), MOST_ROWS)
        states, remaining = np.asarray(dataset.states[:rows]), np.asarray(dataset.remaining[:rows])
        actions = np.asarray(chunks_at(dataset, np.arange(rows), self._agent.chunk))
        random = np.random.default_rng(0)
        if self._task.family == "puzzle":
            # Two random boards are always far apart, so the pairs come from one trajectory, at all scales of time.
            remaining = np.minimum(remaining, np.arange(rows)[::-1])
            starts = random.choice(np.flatnonzero(remaining), SIDE**2)
            goals = starts + np.ceil(remaining[starts] * random.random(SIDE**2) ** 2).astype(int)
            lights = states[:, self._task.oracle_columns] > 0.5
            height, width = map(int, self._task.layout.split("x"))
            true = fewest_presses(height, width, lights[starts] != lights[goals])
            goals = np.where(np.isfinite(true), goals, starts)  # Only made-up data joins boards that no presses do.
            return Probe(states[starts], actions[starts], states[goals], np.nan_to_num(true, posinf=0), None)

        maze, positions = read_maze(self._task), states[:, :2]
        starts, goals = random.integers(rows, size=(2, SIDE))
        true = maze_distances(maze, positions[starts], positions[goals], self._task.family == "pointmaze").ravel()
        pixels = np.array(maze.refined(PIXELS_PER_CELL).cells(positions))
        _, shown = np.unique(pixels[0] * 2**16 + pixels[1], return_index=True)
        target = np.linalg.norm(positions - maze.first_goal, axis=1).argmin()
        starts = np.concatenate([np.tile(starts, SIDE), shown])
        goals = np.concatenate([np.repeat(goals, SIDE), np.full(len(shown), target)])
        return Probe(states[starts], actions[starts], states[goals], true, (pixels[0, shown], pixels[1, shown]))


def _agreement(true: np.ndarray, learned: np.ndarray, unit: str) -> dict[str, float | None]:
    """The error needs the true distance in steps. The correlation needs both sides to vary."""
    from scipy.stats import spearmanr

    varies = np.ptp(true) > 0 and np.ptp(learned) > 0
    return {
        "rank_correlation": float(spearmanr(true, learned).statistic) if varies else None,
        "distance_error": float(np.abs(learned - true).mean()) if unit == "steps" else None,
    }
