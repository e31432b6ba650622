from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from transitive_rl.datasets.shards import index_trajectories
from transitive_rl.policies.place_planner import PlacePlanner


def path(*corners):
    """Steps of 0.1 along straight lines."""
    corners = np.array(corners, float)
    legs = pairwise(corners)
    return np.concatenate([np.linspace(a, b, round(10 * np.linalg.norm(b - a)), endpoint=False) for a, b in legs])


def planner_for(paths, nodes=200):
    states = np.concatenate(paths).astype(np.float32)
    ends = np.concatenate([np.arange(len(each)) == len(each) - 1 for each in paths])
    return PlacePlanner(index_trajectories(states, np.zeros_like(states), ends), (0, 1), 10, nodes)


def walk(planner, start, goal, routes=None):
    places, routes = [np.array([start], np.float32)], {} if routes is None else routes
    for time in range(500):
        gap = planner.waypoints(routes, places[-1], np.array([goal], np.float32), np.array([time])) - places[-1]
        places.append(places[-1] + gap / max(1, 10 * np.linalg.norm(gap)))
    return np.concatenate(places)


def test_a_route_joins_two_trajectories_and_goes_round_a_thin_wall():
    """The wall lies between y = 0 and y = 2. No trajectory has both the start and the goal."""
    planner = planner_for([path((0, 0), (10, 0), (10, 2)), path((10, 0), (10, 2), (-1, 2))])
    places = walk(planner, (0, 0), (0, 2))
    assert np.allclose(places[-1], (0, 2), atol=1e-4)
    assert places[np.abs(places[:, 1] - 1) < 0.3, 0].min() > 9


def test_a_way_is_taken_only_in_its_recorded_direction_however_rare_it_is():
    common, rare = path((5, 0), (0, 0)), path((0, 0), (0, 5), (5, 5), (5, 0), (4, 0))
    planner, routes = planner_for([*[common] * 100, rare], nodes=60), {}
    there = walk(planner, (1, 0), (5, 0.5), routes)
    assert np.allclose(there[-1], (5, 0.5), atol=1e-4) and there[:, 1].max() > 4.5
    back = walk(planner, (5, 0), (1, 0), routes)  # The same row, with a new goal.
    assert np.allclose(back[-1], (1, 0), atol=1e-4) and back[:, 1].max() < 0.5


def test_of_two_ways_the_shorter_is_taken():
    short, long = path((0, 0), (0, -3), (6, -3), (6, 0), (8, 0)), path((0, 0), (0, 6), (6, 6), (6, 0), (8, 0))
    places = walk(planner_for([short, long]), (0, 0), (7, 0))
    assert np.allclose(places[-1], (7, 0), atol=1e-4) and places[:, 1].max() < 0.5


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.integers(2, 40), st.sampled_from([0, 0.1, 50]))
def test_a_subgoal_is_the_goal_or_a_recorded_place_even_on_scattered_or_motionless_data(seed, nodes, spread):
    random = np.random.default_rng(seed)
    paths = (spread * random.normal(size=(3, 8, 2)).cumsum(axis=1)).astype(np.float32)
    states, goals = random.normal(size=(2, 5, 2)).astype(np.float32)
    planner = planner_for(list(paths), nodes)
    assert len(planner.nodes) <= nodes
    for subgoal, goal in zip(planner.waypoints({}, states, goals, np.zeros(5)), goals, strict=True):
        assert np.isclose(subgoal, [goal, *paths.reshape(-1, 2)], atol=1e-4).all(axis=1).any()
