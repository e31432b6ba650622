"""Estimates with 95% percentile-bootstrap intervals. Each sample is the scores of one method's seeds on one task."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 10_000


class Estimate(NamedTuple):
    value: float
    low: float | None = None  # None when a sample has one seed.
    high: float | None = None

    def __str__(self) -> str:
        return f"{self.value:.1f}" + ("" if self.low is None else f" [{self.low:.1f}, {self.high:.1f}]")


def mean(tasks: Sequence[np.ndarray]) -> Estimate:
    """Each task counts the same, whatever its number of seeds."""
    return _estimate(tasks, lambda samples: _means(samples).mean(axis=0))


def interquartile_mean(tasks: Sequence[np.ndarray]) -> Estimate:
    """Of all runs on all tasks: the mean without the lowest and highest quarter."""
    return _estimate(tasks, lambda samples: stats.trim_mean(np.concatenate(samples, axis=-1), 0.25, axis=-1))


def lead(ours: Sequence[np.ndarray], rivals: Sequence[Sequence[np.ndarray]], best_by_task: bool) -> Estimate:
    """The mean over tasks of `ours[task]` minus the best of `rivals[task]`, or minus the one rival best overall.

    The best is chosen anew in each resample, so the interval includes the luck of that choice.
    """
    ends = np.cumsum([len(ours), *map(len, rivals)])

    def difference(samples: Sequence[np.ndarray]) -> np.ndarray:
        own, *others = np.split(_means(samples), ends[:-1])
        if best_by_task:
            return own.mean(axis=0) - np.mean([task.max(axis=0) for task in others], axis=0)
        return own.mean(axis=0) - np.mean(others, axis=0).max(axis=0)

    return _estimate([*ours, *(sample for task in rivals for sample in task)], difference)


def band(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The interval of the mean at each point of [seeds, points]."""
    draws = np.random.default_rng(0).multinomial(len(curves), np.full(len(curves), 1 / len(curves)), RESAMPLES // 5)
    low, high = np.percentile(draws @ curves / len(curves), [2.5, 97.5], axis=0)
    return low, high


def _means(samples: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([sample.mean(axis=-1) for sample in samples])


def _estimate(samples: Sequence[np.ndarray], statistic: Callable[[Sequence[np.ndarray]], np.ndarray]) -> Estimate:
    """Seeds are resampled within each sample, independently."""
    value = float(statistic(samples))
    if min(map(len, samples)) < 2:
        return Estimate(value)
    result = stats.bootstrap(
        tuple(samples),
        lambda *resampled, axis: statistic(resampled),
        n_resamples=RESAMPLES,
        method="percentile",
        vectorized=True,
        rng=np.random.default_rng(0),
    )
    return Estimate(value, *map(float, result.confidence_interval))
