"""How often a 95% interval of `trl-compare` holds the truth: `python -m benchmarks.coverage`."""

from collections.abc import Callable

import numpy as np

from benchmarks.harness import heading, row
from transitive_rl.analysis import statistics
from transitive_rl.analysis.statistics import Estimate, Sample

EPISODES = 75
Draw = Callable[[float, float], Sample]  # From a method's true mean, and the standard deviation between its seeds.
Case = Callable[[Draw], tuple[float, Estimate]]  # The truth, and its estimate.


def _mean(truth: float, spread: float) -> Case:
    return lambda draw: (truth, statistics.mean([draw(truth, spread)]))


def _lead(ours: tuple[float, float], rivals: list[float], spread: float, tasks: int = 1, by_task: bool = True) -> Case:
    def case(draw: Draw) -> tuple[float, Estimate]:
        others = [[draw(rival, spread) for rival in rivals] for _ in range(tasks)]
        return ours[0] - max(rivals), statistics.lead([draw(*ours) for _ in range(tasks)], others, by_task)

    return case


TIED, RISING = [50.0] * 6, [10.0, 20, 30, 40, 50, 70]
CASES: dict[str, Case] = {
    "mean 50, seeds alike": _mean(50, 0.1),
    "mean 50 ± 15": _mean(50, 15),
    "mean 80 ± 10": _mean(80, 10),
    "mean 97 ± 2": _mean(97, 2),
    "lead over six tied rivals": _lead((50, 10), TIED, 10),
    "lead over a clear best": _lead((60, 10), RISING, 10),
    "lead of a noisy method": _lead((60, 15), RISING, 2),
    "mean of three tasks": lambda draw: (50, statistics.mean([draw(20, 5), draw(50, 15), draw(80, 5)])),
    "interquartile mean of three tasks": lambda draw: (
        50,
        statistics.interquartile_mean([draw(40, 10), draw(50, 10), draw(60, 10)]),
    ),
    "lead on three tasks, each one's best": _lead((50, 10), TIED, 10, tasks=3),
    "lead on three tasks, the best single": _lead((60, 10), RISING, 10, tasks=3, by_task=False),
}
# No interval from a few seeds can know of a failure that none of them shows.
LIMITS: dict[str, Case] = {"mean 90 ± 20, where a few seeds fail badly": _mean(90, 20)}


def coverage(case: Case, seeds: int, trials: int) -> float:
    """A seed's own success rate is Beta-distributed, and its score is that of 75 episodes at this rate."""
    random = np.random.default_rng(0)

    def draw(mean: float, spread: float) -> Sample:
        weight = mean * (100 - mean) / spread**2 - 1
        rates = random.beta(weight * mean / 100, weight * (1 - mean / 100), seeds)
        return Sample(100 * random.binomial(EPISODES, rates) / EPISODES, EPISODES)

    held = 0
    for _ in range(trials):
        truth, (_, low, high) = case(draw)
        held += low is not None and high is not None and low <= truth <= high
    return held / trials


if __name__ == "__main__":
    heading("Coverage of 95% intervals, in 4,000 simulated sweeps.", "case", "3 seeds", "4 seeds", "8 seeds")
    for name, case in (CASES | LIMITS).items():
        row(name, *(f"{coverage(case, seeds, 4000):.1%}" for seeds in (3, 4, 8)))
