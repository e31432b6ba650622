"""Estimates of success in %, with 95% intervals from Student's t. A sample is the scores of one method on one task."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

TAIL = 0.025
RESAMPLES = 2000


class Sample(NamedTuple):
    scores: np.ndarray  # One for each seed.
    episodes: int  # That each score is made of.

    @property
    def variance(self) -> float:
        """Of the mean, from the seeds' spread."""
        return float(self.scores.var(ddof=1)) / len(self.scores)

    @property
    def tempered(self) -> float:
        """The mean, with two more successes and two more failures (Agresti and Coull)."""
        played = self.episodes * len(self.scores)
        return (float(self.scores.mean()) * played + 200) / (played + 4)

    @property
    def least_variance(self) -> float:
        """Of the mean, from the luck of the episodes alone. Seeds that tie still have this."""
        return self.tempered * (100 - self.tempered) / (self.episodes * len(self.scores))


class Estimate(NamedTuple):
    value: float
    low: float | None = None  # None when a sample has one seed.
    high: float | None = None

    def __str__(self) -> str:
        return f"{self.value:.1f}" + ("" if self.low is None else f" [{self.low:.1f}, {self.high:.1f}]")


def mean(tasks: Sequence[Sample]) -> Estimate:
    """Each task counts the same, whatever its number of seeds."""
    value = _mean(tasks)
    if _has_single_seed(tasks):
        return Estimate(value)
    # Near 0 or 100 the truth is more often on the inner side, so that end reaches a little farther.
    margin, tempered = _margin(tasks) / len(tasks), float(np.mean([task.tempered for task in tasks]))
    return Estimate(value, max(0.0, min(value, tempered) - margin), min(100.0, max(value, tempered) + margin))


def interquartile_mean(tasks: Sequence[Sample]) -> Estimate:
    """Of all runs on all tasks: the mean without the lowest and highest quarter.

    Its standard error is from resampling each task's seeds, spread out to make up for how few they are.
    """

    def middle(scores: np.ndarray) -> np.ndarray:
        cut = scores.shape[-1] // 4
        return np.sort(scores)[..., cut : scores.shape[-1] - cut].mean(axis=-1)

    value = float(middle(np.concatenate([task.scores for task in tasks])))
    if _has_single_seed(tasks):
        return Estimate(value)
    random, seeds = np.random.default_rng(0), min(len(task.scores) for task in tasks)
    resampled = np.hstack([random.choice(task.scores, (RESAMPLES, len(task.scores))) for task in tasks])
    error = float(middle(resampled).std()) * math.sqrt(seeds / (seeds - 1))
    margin = max(-special.stdtrit(seeds - 1, TAIL) * error, _margin(tasks) / len(tasks))
    return Estimate(value, max(0.0, value - margin), min(100.0, value + margin))


def lead(ours: Sequence[Sample], rivals: Sequence[Sequence[Sample]], best_by_task: bool) -> Estimate:
    """The mean over tasks of `ours[task]` minus the best of `rivals[task]`, or minus the one rival best overall.

    The truly best rival is unknown. The lower end allows for any of them being it. The upper end allows for the
    best-looking one having been the luckiest of them all (Bonferroni).
    """
    if best_by_task:
        choices, count = [[max(task, key=lambda rival: _mean([rival])) for task in rivals]], math.prod(map(len, rivals))
    else:
        choices, count = [list(choice) for choice in zip(*rivals, strict=True)], len(rivals[0])
    value = _mean(ours) - max(map(_mean, choices))
    if _has_single_seed([*ours, *(rival for task in rivals for rival in task)]):
        return Estimate(value)
    if best_by_task:
        pairs = zip(ours, rivals, strict=True)
        choices.append([max(task, key=lambda rival: _mean([rival]) + _margin([own, rival])) for own, task in pairs])
    low = min(_mean(ours) - _mean(choice) - _margin([*ours, *choice]) / len(ours) for choice in choices)
    high = min(_mean(ours) - _mean(choice) + _margin([*ours, *choice], TAIL / count) / len(ours) for choice in choices)
    return Estimate(value, max(-100.0, low), min(100.0, high))


def _mean(samples: Sequence[Sample]) -> float:
    return float(np.mean([sample.scores.mean() for sample in samples]))


def _has_single_seed(samples: Sequence[Sample]) -> bool:
    return any(len(sample.scores) < 2 for sample in samples)


def _margin(samples: Sequence[Sample], tail: float = TAIL) -> float:
    """Half the interval of a sum or difference of the samples' means, by Welch's degrees of freedom."""
    by_episodes = -special.ndtri(tail) * math.sqrt(sum(sample.least_variance for sample in samples))
    variances = np.array([sample.variance for sample in samples])
    if variances.sum() < 1e-12:
        return float(by_episodes)
    freedom = variances.sum() ** 2 / (variances**2 / [len(sample.scores) - 1 for sample in samples]).sum()
    return float(max(by_episodes, -special.stdtrit(freedom, tail) * math.sqrt(variances.sum())))
