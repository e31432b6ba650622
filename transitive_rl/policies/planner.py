"""Planning over learned distances: the transitive rule, at test time.

A critic is most accurate between nearby states. So join dataset states by their learned distance, find shortest paths
made of short edges, and give the policy a nearby state on the way in place of the goal. This uses only the dataset and
the networks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from transitive_rl.datasets.sampler import chunks_at
from transitive_rl.datasets.shards import Trajectories

NEIGHBOURS = 28  # The radius is the distance within which a typical node has this many others.
STEEPNESS = 4.0  # An edge as long as the radius costs e^STEEPNESS times its length.
# Of the radius, for the reach after each replanning in a row that brought no progress.
STRETCHES = (1, 1, 1.3, 1.3, 1.7, 1.7, 2.2, 2.2, 0.7, 0.7)
REPLAN_EVERY = 10
# (states, goals, actions) → steps. The states and actions, or the goals, may be a single row.
Distances = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Steering(Protocol):
    def waypoints(self, routes: dict[int, Any], states: np.ndarray, goals: np.ndarray, times: np.ndarray) -> np.ndarray:
        """What each row's policy should head for now. `routes` is the planner's memory, by row."""


class Nodes(NamedTuple):
    """The dataset rows that routes lead through."""

    states: np.ndarray
    goals: np.ndarray
    actions: np.ndarray


def choose_nodes(trajectories: Trajectories, goal_columns: tuple[int, ...], chunk: int, count: int) -> Nodes:
    starts = trajectories.starts[: trajectories.start_count]
    rows = np.random.default_rng(0).choice(starts, min(count, len(starts)), replace=False)
    states = trajectories.states[rows]
    return Nodes(states, states[:, goal_columns], np.asarray(chunks_at(trajectories, rows, chunk)))


@dataclass
class Route:
    """One episode's way to its goal."""

    places: np.ndarray  # The nodes, and last the goal.
    to_go: np.ndarray  # From each place to the goal, through the graph.
    radius: float
    time: int = -1
    chosen: int = -1
    best: float = np.inf
    stalls: int = 0

    @property
    def waypoint(self) -> np.ndarray:
        return self.places[self.chosen]

    def advance(self, away: np.ndarray, time: int) -> None:
        """Of the places in reach, head for the one nearest the goal. While that brings no progress, vary the reach."""
        reach = max(self.radius * STRETCHES[self.stalls % len(STRETCHES)], np.sort(away)[:3].max())
        self.chosen, self.time = int(np.where(away <= reach, self.to_go, np.inf).argmin()), time
        self.stalls = 0 if self.to_go[self.chosen] < self.best else self.stalls + 1
        self.best = min(self.best, self.to_go[self.chosen])


class Planner:
    """The shortest paths between the nodes, by one critic's distances. Each episode's `Route` is the caller's."""

    def __init__(self, nodes: Nodes, distances: Distances) -> None:
        from scipy.sparse.csgraph import floyd_warshall

        self._nodes, self._distances = nodes, distances
        self._typical_action = nodes.actions.mean(axis=0, keepdims=True)
        starts = zip(nodes.states, nodes.actions, strict=True)
        between = np.array([distances(state[None], nodes.goals, action[None]) for state, action in starts])
        self._radius = max(1.0, np.median(np.sort(between, axis=1)[:, min(NEIGHBOURS, len(between) - 1)]))
        self._paths = floyd_warshall(self._cost(between))

    def waypoints(
        self, routes: dict[int, Route], states: np.ndarray, goals: np.ndarray, times: np.ndarray
    ) -> np.ndarray:
        for row in np.flatnonzero(times % REPLAN_EVERY == 0).tolist():
            if times[row] == 0 or not np.array_equal(routes[row].places[-1], goals[row]):
                routes[row] = self._route_to(goals[row])
            route = routes[row]
            if route.time != times[row]:  # Time stands still in an evaluator's slot that has run out of episodes.
                route.advance(self._distances(states[row, None], route.places, self._typical_action), times[row])
        return np.array([routes[row].waypoint for row in range(len(states))])

    def _route_to(self, goal: np.ndarray) -> Route:
        last_edges = self._cost(self._distances(self._nodes.states, goal[None], self._nodes.actions))
        to_go = np.append((self._paths + last_edges).min(axis=1), 0)
        return Route(np.vstack([self._nodes.goals, goal]), to_go, self._radius)

    def _cost(self, distance: np.ndarray) -> np.ndarray:
        return (distance + 1e-3) * np.exp(np.minimum(STEEPNESS * distance / self._radius, 30))
