"""The subgoal policy."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset_of, train_tiny, zeros_like_params

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.cli.compose import load_config
from transitive_rl.errors import UserError
from transitive_rl.policies.stalls import StallNoise
from transitive_rl.policies.subgoals import Hops
from transitive_rl.training.stored import load_agent


def agent_with_subgoals(*overrides):
    return build_agent(load_config(["policy.subgoal_steps=4", "network.width=8", *overrides]))


def along_x(params, places):
    """Codes whose distance is the way forward in x, and 0 backward."""
    return places[..., :1] / 16


def test_the_losses_worked_by_hand(monkeypatch):
    agent = agent_with_subgoals()
    monkeypatch.setattr(agent.subgoals, "_codes", along_x)
    monkeypatch.setattr("transitive_rl.policies.subgoals.JITTER", 0)
    hops = Hops(jnp.array([[0.0, 0], [5, 0]]), jnp.array([[3.0, 1], [2, 1]]), jnp.array([1, 0.5]))
    losses, metrics = jax.jit(agent.subgoals.losses)(zeros_like_params(agent)[0], hops, jax.random.key(0))
    # Each hop has its own end as the goal five times, and the other's four times.
    # From 0 to 3, the goals 3 and 2 give errors 3 − 1 and 2 − 1. From 5 to 2, the goals 2 and 3 give −0.5 and −1.5.
    assert losses["guide_loss"] == pytest.approx((0.9 * (5 * 4 + 4 * 1) + 0.1 * (5 * 0.25 + 4 * 2.25)) / 18)
    assert metrics["guide_steps"] == pytest.approx(4 * (5 * 3 + 4 * 2) / 18)
    # Every mode is N(0, spread²), and the learned reach is 1, where the hops' is (3, 1).
    spread = 0.15 + math.log(2)
    cloning = (9 + 1) / (2 * spread**2) + math.log(2 * math.pi * spread**2)
    assert losses["proposal_loss"] == pytest.approx(cloning + math.log(3) ** 2 / 2, rel=1e-5)


def test_it_chooses_the_proposal_that_leads_on_and_a_near_goal_itself(monkeypatch):
    agent = agent_with_subgoals()
    means = jnp.array([[[-2.0, 0], [2, 0], [9, 0]]] * 2)
    mixture = jnp.log(jnp.array([[0.9, 0.1, 0]] * 2)), means, 0 * means
    monkeypatch.setattr(agent.subgoals, "_codes", along_x)
    monkeypatch.setattr(agent.subgoals, "_mixture", lambda *_: mixture)
    places, goals = jnp.array([[1.0, 7], [1, 7]]), jnp.array([[20.0, 0], [3.5, 0]])
    keys = jax.random.split(jax.random.key(0))
    chosen = jax.jit(agent.subgoals.choose)(zeros_like_params(agent)[0], places, goals, keys)
    assert chosen.tolist() == [[3, 7], [3.5, 0]]


@pytest.fixture(scope="module")
def draw_hops():
    """Nine trajectories run along y = 0, and one along y = 100. The x of a row is its time."""
    states = np.stack([np.tile(np.arange(20), 10), np.repeat([0] * 9 + [100], 20)], axis=1)
    dataset, subgoals = dataset_of([20] * 10, states), agent_with_subgoals().subgoals
    return jax.jit(lambda key: subgoals.draw_hops(dataset, lambda rows: dataset.states[rows], key, 256))


@given(st.integers(0, 2**31 - 1))
def test_hops_stay_in_their_trajectory(draw_hops, seed):
    start, end, length = jax.device_get(draw_hops(jax.random.key(seed)))
    assert (end[:, 0] == np.minimum(start[:, 0] + 4, 19)).all() and (end[:, 1] == start[:, 1]).all()
    assert (4 * length == end[:, 0] - start[:, 0]).all()


def test_a_thin_part_of_the_data_gets_about_as_many_hops(draw_hops):
    shares = [np.mean(np.asarray(draw_hops(jax.random.key(seed)).start)[:, 1] == 100) for seed in range(25)]
    assert 0.4 < np.median(shares) < 0.7


def test_the_lower_level_sees_only_the_direction_of_its_goal():
    agent = agent_with_subgoals("env=antmaze-large", "network.standardize=true", "train.precision=float32")
    params, states = zeros_like_params(agent)[0]["policy"], np.ones((4, 29), np.float32)
    random = np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: np.float32(random.normal(size=leaf.shape)), params)
    states[1, :2] = -5, 2
    offsets = np.float32([[3, 4], [3, 4], [6, 8], [4, 3]])
    same, moved, farther, turned = jax.jit(agent.policy.outputs)(params, states, states[:, :2] + offsets)
    assert np.allclose(moved, same, atol=1e-4) and np.allclose(farther, same, atol=1e-4)
    assert not np.allclose(turned, same, atol=1e-3)


@pytest.mark.parametrize("chunk", [1, 2])
def test_noise_begins_after_two_hops_in_one_place_is_held_and_ends_with_the_stall(chunk):
    """A hop is 10 steps. The first row stays within half a hop until step 40, and the second keeps moving."""
    stalls = StallNoise(0.1, 10, chunk)
    add, watch, added = jax.jit(stalls.added_to), stalls.initial_memory(2, 1, 1), []
    for time in range(0, 50, chunk):
        places, keys = (
            np.float32([[0.012 * time + (time >= 40)], [0.06 * time]]),
            jax.random.split(jax.random.key(time)),
        )
        actions, watch = add(np.zeros((2, chunk), np.float32), watch, places, keys)
        added += [np.asarray(actions)[:, 0].tolist()] * chunk
    stuck, moving = np.transpose(added)
    assert not moving.any() and np.flatnonzero(stuck).tolist() == [*range(20, 40)]
    assert len({*stuck[20:30]}) == len({*stuck[30:40]}) == 1 and stuck[20] != stuck[30]


def test_it_goes_round_a_gap_that_no_trajectory_goes_round(tmp_path, many_updates):
    """The data is short arcs of three quarters of a circle, in both directions. Even the goal's direction misleads."""
    random = np.random.default_rng(0)
    angles = random.uniform(0, 1.5 * np.pi, (400, 1)) + random.choice([-0.04, 0.04], (400, 1)) * np.arange(16)
    angles = 1.5 * np.pi - np.abs(1.5 * np.pi - np.abs(angles))  # They turn back at the ends.
    places = 25 * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    actions, ends = np.diff(places, axis=1, append=places[:, -1:]), np.tile(np.arange(16) == 15, 400)
    np.savez(tmp_path / "arcs.npz", observations=places.reshape(-1, 2), actions=actions.reshape(-1, 2), terminals=ends)
    settings = ["env=gym", "budget=laptop", f"data.path={tmp_path / 'arcs.npz'}", "agent=bc", "policy.subgoal_steps=4"]
    run = train_tiny(tmp_path / "run", *settings, "network.width=32", "train.steps=2000", "train.learning_rate=3e-3")
    policy, place, goal = load_agent(run.path).policy(), np.float32([25, 0]), np.float32([0, -25])
    for _ in range(200):
        place = place + policy(place, goal)
        assert np.linalg.norm(place) > 18
    assert np.linalg.norm(place - goal) < 3

    noisy = load_agent(run.path, acting={"policy.stall_noise": 2}).policy()
    policy = load_agent(run.path).policy()
    gaps = [np.abs(noisy(-goal, goal) - policy(-goal, goal)).max() for _ in range(10)]  # Something holds it in place.
    assert max(gaps[:8]) < 1e-3 and min(gaps[8:]) > 0.05


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("agent=hiql", "has its own"),
        ("agent=nstep", "policy.sees_goal=true"),
        ("budget=paper", "network.standardize=true"),
        ("env.goals=state", "env.goals=oracle"),
        ("policy.goals.geometric=false", "about that far ahead"),
    ],
)
def test_what_does_not_go_with_subgoals_is_refused(override, message):
    with pytest.raises(UserError, match=message):
        agent_with_subgoals(override)
