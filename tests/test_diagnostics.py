import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import POINTMAZE, PUZZLE

from transitive_rl.agents.actor import Actor
from transitive_rl.agents.algorithm import build_agent
from transitive_rl.cli.compose import load_config
from transitive_rl.datasets.shards import inspect_shard
from transitive_rl.datasets.window import to_device
from transitive_rl.envs.maze import Maze
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.survey import read_maze
from transitive_rl.envs.ogbench.true_distance import fewest_presses, maze_distances
from transitive_rl.evaluation.diagnostics import ValueDiagnostics
from transitive_rl.training.learner import unit_scale


def measured(agent, env, path):
    actor = Actor(agent, {}, unit_scale(agent.spaces.state_size))
    return ValueDiagnostics(load_config([env]).environment).measure(actor, to_device(inspect_shard(path).load()), False)


def lights_after(presses, rows, columns):
    board = np.pad(np.reshape(presses, (-1, rows, columns)), [(0, 0), (1, 1), (1, 1)])
    flips = board + sum(np.roll(board, shift, axis) for shift, axis in itertools.product((1, -1), (1, 2)))
    return flips[:, 1:-1, 1:-1].reshape(-1, rows * columns) % 2


@pytest.mark.parametrize(("rows", "columns"), [(3, 3), (4, 4)])
def test_fewest_presses_against_trying_everything(rows, columns):
    size = rows * columns
    everything = np.arange(2**size)[:, None] >> np.arange(size) & 1
    best = np.full(2**size, np.inf)
    np.minimum.at(best, lights_after(everything, rows, columns) @ 2 ** np.arange(size), everything.sum(axis=1))
    np.testing.assert_array_equal(fewest_presses(rows, columns, everything), best)


@given(st.sampled_from([5, 6]), st.sets(st.integers(0, 19)))
def test_on_the_large_boards_each_set_of_presses_is_the_only_solution(columns, pressed):
    presses = np.isin(np.arange(4 * columns), list(pressed)).astype(int)
    assert fewest_presses(4, columns, lights_after(presses, 4, columns)) == len(pressed)


def test_maze_distances_worked_by_hand():
    walls = np.array([[1, 1, 1, 1, 1], [1, 0, 1, 0, 1], [1, 0, 0, 0, 1], [1, 1, 1, 1, 1]], bool)
    maze, start, goals = Maze(walls, -6, 4, (0, 0)), np.array([[0.0, 0.0]]), np.array([[0.0, 4.0], [8.0, 0.0]])
    # Around the wall between x = 2 and 6, which ends at y = 2. The point keeps 0.7 away and moves 0.2 on each axis.
    np.testing.assert_allclose(
        maze_distances(maze, start, goals, point=True)[:, 0], [20, (2.7 + 4 + 2.7) / 0.2], atol=2
    )
    np.testing.assert_allclose(maze_distances(maze, start, goals, point=False)[:, 0], [4, 4 + 4 * 2**0.5], atol=0.4)


def test_no_recorded_path_beats_the_true_distance():
    states = inspect_shard(POINTMAZE).load().states[:1000:50]
    true = maze_distances(read_maze(find_task("pointmaze-medium-navigate")), states, states, point=True)
    walked = 50 * np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
    assert (true <= walked).all() and np.diagonal(true, 1).max() > 35


def test_a_critic_that_counts_presses_gets_a_perfect_correlation():
    agent = build_agent(load_config(["env=puzzle-4x5"]))
    flips = lights_after(np.eye(20, dtype=int), 4, 5)
    inverse = np.round(np.linalg.inv(flips) * np.linalg.det(flips)) % 2
    agent.distances = lambda params, states, goals, actions: (
        30 * (jnp.abs(states[:, 20::4] - goals) @ inverse % 2).sum(axis=1)
    )
    record = measured(agent, "env=puzzle-4x5", PUZZLE)
    assert record["overall"] == {"rank_correlation": pytest.approx(1), "distance_error": None}
    assert all(band["learned"] == pytest.approx(30 * band["true"]) for band in record["bands"])


def test_a_critic_that_ignores_walls_underestimates_far_goals():
    agent = build_agent(load_config())
    agent.distances = lambda params, states, goals, actions: jnp.abs(states - goals).max(axis=1) / 0.2
    record = measured(agent, "env=quickstart", POINTMAZE)
    near, far = record["bands"][0], record["bands"][-1]
    assert near["distance_error"] < 1 and far["true"] - far["learned"] > 20
    image = np.array(record["map"]["distance"], float)
    assert np.isnan(image[:4]).all() and image[26, 26] < 10 < 90 < image[6, 6]  # The goal is in cell (6, 6).


def test_learned_distance_is_log_gamma_of_the_value():
    agent = build_agent(load_config(["agent.discount=0.5"]))
    agent.logits = lambda *_: jnp.log(jnp.array([[1 / 3], [1 / 15]]))  # Q = 1/4 and 1/16.
    assert agent.distances(None, None, None, None) == pytest.approx(3)
