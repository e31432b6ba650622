"""Intervals: worked by hand, against SciPy, and how often they hold the truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.coverage import CASES, coverage
from transitive_rl.analysis import statistics
from transitive_rl.analysis.statistics import Sample


def samples(*scores, episodes=10**9):
    return [Sample(np.array(sample, float), episodes) for sample in scores]


def test_means_worked_by_hand():
    # The standard error is 10/√3, and Student's t for two degrees of freedom is 4.303.
    assert statistics.mean(samples([40, 50, 60])) == pytest.approx((50, 25.16, 74.84), abs=0.01)
    assert statistics.mean(samples([10], [20, 40])) == (20, None, None)
    assert statistics.interquartile_mean(samples([0, 10, 20, 30], [40, 50, 60, 100])).value == 35


def test_seeds_that_tie_keep_the_luck_of_their_episodes():
    # 150 of 300 episodes: 1.96 · √(¼ / 300) = 5.66%.
    assert statistics.mean(samples([50] * 4, episodes=75)) == pytest.approx((50, 44.34, 55.66), abs=0.01)
    # 300 of 300 count as 302 of 304: 99.34 − 0.91.
    assert statistics.mean(samples([100] * 4, episodes=75)) == pytest.approx((100, 98.43, 100), abs=0.01)


def test_the_lead_over_one_rival_is_welchs_interval():
    ours, rival = [50, 58, 61, 70], [41, 43, 48]
    welch = stats.ttest_ind(ours, rival, equal_var=False).confidence_interval()
    assert statistics.lead(samples(ours), [samples(rival)], True) == pytest.approx((15.75, *welch))


def test_the_best_rival_is_chosen_by_task_or_overall():
    ours, rivals = samples([50, 50], [50, 50]), [samples([40, 40], [10, 10]), samples([20, 20], [60, 60])]
    assert statistics.lead(ours, rivals, best_by_task=True) == pytest.approx((0, 0, 0), abs=0.01)
    assert statistics.lead(ours, rivals, best_by_task=False) == pytest.approx((15, 15, 15), abs=0.01)
    # The second rival looks worse, but may be the better: 50 − (30 + 4.303 · 10/√3) = −4.84.
    assert statistics.lead(samples([50] * 3), [samples([40] * 3, [20, 30, 40])], True) == pytest.approx(
        (10, -4.84, 10), abs=0.01
    )


@given(st.lists(st.floats(0, 100), min_size=2, max_size=8))
def test_an_interval_holds_its_mean_and_is_a_possible_success_rate(scores):
    value, low, high = statistics.mean(samples(scores, episodes=75))
    assert 0 <= low <= value + 1e-9 and value - 1e-9 <= high <= 100 and low < high


@pytest.mark.parametrize("seeds", [3, 4, 8])
@pytest.mark.parametrize("case", [case for case in CASES if "tasks" not in case])
def test_a_95_percent_interval_holds_the_truth_93_times_in_100(case, seeds):
    assert coverage(CASES[case], seeds, trials=500 if "lead" in case else 4000) >= 0.93
