import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import dataset_of

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.cli.compose import load_config
from transitive_rl.config import GoalMix
from transitive_rl.training.learner import unit_scale

KEY = jax.random.key(0)


@pytest.mark.parametrize("overrides", [["agent=trl"], ["agent=td", "agent.n=3", "agent.goals.geometric=false"]])
def test_triples_stay_in_one_trajectory_and_reach_every_transition(overrides):
    agent = build_agent(load_config(overrides))
    sample = jax.jit(lambda dataset: agent.sample(dataset, unit_scale(2), KEY, 4000))

    @settings(max_examples=40)
    @given(st.sets(st.integers(1, 29), max_size=20))
    def check(cuts):
        lengths = np.diff([0, *sorted(cuts), 30])
        owner = np.repeat(np.arange(len(lengths)), lengths)
        batch = sample(dataset_of(lengths, np.stack([np.arange(30), owner], axis=1)))
        i, k, j = (np.asarray(rows.row) for rows in batch[:3])
        assert (i <= k).all() and (k <= j).all() and (i < j).all()
        assert (owner[i] == owner[j]).all() and (owner[i] == batch.policy_goal[:, 1]).all()
        assert (batch.k.state[:, 0] == k).all()
        assert set(i) == set(np.flatnonzero(owner[:-1] == owner[1:]))

    check()


def test_every_transition_is_equally_likely():
    starts = dataset_of([2, 1, 5]).draw_starts(KEY, 50_000)
    np.testing.assert_allclose(np.bincount(starts, minlength=8) / 50_000, [0.2, 0, 0, 0.2, 0.2, 0.2, 0.2, 0], atol=0.01)


@pytest.mark.parametrize(
    ("mix", "expected"),
    [
        ((0, 1, 0, True), [0, 0, 0.5, 0.25, 0.125, 0.125, 0, 0]),
        ((0, 1, 0, False), [0, 0, 0.25, 0.25, 0.25, 0.25, 0, 0]),
        ((0.2, 0.4, 0.4, False), [0.05, 0.25, 0.15, 0.15, 0.15, 0.15, 0.05, 0.05]),
    ],
)
def test_goal_distributions_worked_by_hand(mix, expected):
    mix = GoalMix(**dict(zip(GoalMix.model_fields, mix, strict=True)))
    goals = dataset_of([6, 2]).draw_goals(KEY, jnp.full(50_000, 1), mix, discount=0.5)
    np.testing.assert_allclose(np.bincount(goals, minlength=8) / 50_000, expected, atol=0.01)
