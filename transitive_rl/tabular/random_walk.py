"""The five-state random walk (Sutton 1988), and what TD and Monte Carlo make of it."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from transitive_rl.tabular.episodes import Episodes, play
from transitive_rl.tabular.prediction import ESTIMATORS, Estimator, dynamic_programming

STATES = "ABCDE"
RATES = np.array([0.01, 0.02, 0.05, 0.1, 0.15, 0.3])
INITIAL_VALUES = np.array([0.0, 0.5, 1.0])
USUAL_RATE, USUAL_START = 2, 1  # Places in those two: α = 0.05 and V = 0.5.


class RandomWalk(gymnasium.Env[int, int]):
    """Action 0 steps left and 1 right. Either end terminates, and the right one pays 1."""

    def __init__(self, start: int = STATES.index("C")) -> None:
        size, self._start = len(STATES), start
        self.observation_space: Any = gymnasium.spaces.Discrete(size)
        self.action_space: Any = gymnasium.spaces.Discrete(2)
        self.P = [
            [[(1.0, min(max(to, 0), size - 1), float(to == size), to in (-1, size))] for to in (state - 1, state + 1)]
            for state in range(size)
        ]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self._start
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        _, self._state, reward, terminated = self.P[self._state][action][0]
        return self._state, reward, terminated, False, {}


class Learning(NamedTuple):
    """Means over the runs."""

    values: np.ndarray  # [initial values, rates, states], after the last episode
    rms_error: np.ndarray  # [episodes + 1, initial values, rates]
    td_error: np.ndarray  # [episodes, initial values, rates]: target − V, per step


def true_values() -> np.ndarray:
    return dynamic_programming(RandomWalk(), None, discount=1)


def learning_curves(seed: int, episodes: int = 100, runs: int = 100) -> dict[str, Learning]:
    played, true = play(RandomWalk(), None, episodes, runs, seed), true_values()
    initial = INITIAL_VALUES[:, None, None, None] * np.ones((len(RATES), runs, len(STATES)))
    steps = np.array([each.lengths.sum() for each in played])[:, None, None]
    curves = {}
    for estimator in ESTIMATORS:
        tables, errors = zip(*estimator.learn(initial, played, RATES[:, None], discount=1), strict=True)
        rms = np.sqrt(((np.array([initial, *tables]) - true) ** 2).mean(axis=-1)).mean(axis=-1)
        curves[estimator.label] = Learning(tables[-1].mean(axis=-2), rms, np.sum(errors, axis=-1) / steps)
    return curves


def bias_and_variance(seed: int, samples: int = 4000) -> dict[str, tuple[float, float]]:
    """Of each target while every estimate is still 0.5: the squared bias and the variance, as means over the states."""
    values = np.full((samples, len(STATES)), 0.5)
    starts: list[Episodes] = [play(RandomWalk(s), None, 1, samples, 5 * seed + s)[0] for s in range(len(STATES))]
    found = {}
    for n in (1, 2, 4, 8, 16, None):
        targets = np.array([Estimator(n).target(values, episodes, 0, discount=1) for episodes in starts])
        bias = targets.mean(axis=1) - true_values()
        found[Estimator(n).label if n else "MC"] = float((bias**2).mean()), float(targets.var(axis=1).mean())
    return found
