"""The learned distance log_γ Q against the true one."""

from typing import Any

import numpy as np

from transitive_rl.agents.actor import Actor
from transitive_rl.datasets.sampler import Dataset, chunks_at
from transitive_rl.envs.protocol import Environment, Pairs

FORMAT = 1
MOST_ROWS = 200_000
ROWS_READ = MOST_ROWS + 1000  # The last one's chunk of actions reaches further.
BANDS = 8


class ValueDiagnostics:
    """For an environment that `knows_distances`."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._pairs: Pairs | None = None

    def measure(self, actor: Actor, dataset: Dataset, rotates: bool) -> dict[str, Any]:
        """The content of a values file. Unless `dataset` rotates, it is the same in every call."""
        if self._pairs is None or rotates:
            rows = min(int(np.asarray(dataset.row_counts)[0]), MOST_ROWS)
            states = np.asarray(dataset.states[:rows])
            remaining = np.minimum(np.asarray(dataset.remaining[:rows]), np.arange(rows)[::-1])
            self._pairs = self._environment.measured_pairs(states, remaining)
            self._states, self._goals = states[self._pairs.starts], states[self._pairs.goals]
            self._actions = np.asarray(chunks_at(dataset, self._pairs.starts, actor.agent.chunk))
        _, _, true, unit, grid = self._pairs
        everything = actor.distances(self._states, self._goals[:, actor.agent.spaces.goal_columns], self._actions)
        learned = everything[: len(true)]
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
        if grid:
            maze, image = self._environment.maze(), np.full(grid.walls.shape, None)
            image[grid.cells(self._states[len(true) :, :2])] = everything[len(true) :].round(1)
            record["map"] = {
                "distance": image.tolist(),
                "walls": maze.walls.tolist(),
                "extent": maze.extent,
                "goal": self._goals[-1, :2].tolist(),
            }
        return record


def _agreement(true: np.ndarray, learned: np.ndarray, unit: str) -> dict[str, float | None]:
    """The error needs the true distance in steps. The correlation needs both sides to vary."""
    from scipy.stats import spearmanr

    varies = np.ptp(true) > 0 and np.ptp(learned) > 0
    return {
        "rank_correlation": float(spearmanr(true, learned).statistic) if varies else None,
        "distance_error": float(np.abs(learned - true).mean()) if unit == "steps" else None,
    }
