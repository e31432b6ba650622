"""Planning for the subgoal policy's lower level, along the ways that the data has taken.

Nodes cover the data's places φ(s) evenly, and two are joined only if a recorded step leads from one to the other. So no
route goes through a wall, which learned distances can. The subgoal lies on the shortest route, about a hop ahead.
"""

from typing import NamedTuple

import numpy as np

from transitive_rl.datasets.shards import Trajectories

POOL = 100_000  # Rows that the nodes are chosen from.
LOOKAHEAD = 0.8  # In hops.
CAUTION = 3.0  # An edge that was taken k times costs 1 + CAUTION / √k times its length. Rare ones graze walls.
ENTRIES = 4  # A route may end at any of the nodes that are nearest to the goal.


class Routes(NamedTuple):
    """From every node to one goal."""

    goal: np.ndarray
    subgoals: np.ndarray


class PlacePlanner:
    def __init__(self, trajectories: Trajectories, columns: tuple[int, ...], hop_steps: int, nodes: int) -> None:
        from scipy.sparse import csr_array
        from scipy.spatial import KDTree

        self._columns = columns
        places, starts = trajectories.states[: trajectories.row_count, columns], trajectories.starts
        starts = starts[: trajectories.start_count]
        pool = np.random.default_rng(0).choice(starts, min(POOL, len(starts)), replace=False)
        hops = places[pool + np.minimum(hop_steps, trajectories.remaining[pool])] - places[pool]
        self._unit = np.sqrt((hops**2).mean(axis=0) * len(columns) + 1e-12)  # A typical hop then has length 1.
        self.nodes = _farthest_apart(places[pool] / self._unit, nodes)
        self._tree = KDTree(self.nodes)
        visited = self._tree.query(places / self._unit)[1]
        edges, counts = np.unique(visited[starts] * len(self.nodes) + visited[starts + 1], return_counts=True)
        first, second = np.divmod(edges, len(self.nodes))
        costs = np.linalg.norm(self.nodes[first] - self.nodes[second], axis=1) * (1 + CAUTION / np.sqrt(counts))
        self._backwards = csr_array((costs, (second, first)), shape=(len(self.nodes),) * 2)

    def waypoints(
        self, routes: dict[int, Routes], states: np.ndarray, goals: np.ndarray, times: np.ndarray
    ) -> np.ndarray:
        for row, goal in enumerate(goals):
            if row not in routes or not np.array_equal(routes[row].goal, goal):
                routes[row] = Routes(goal.copy(), self._subgoals_for(goal / self._unit) * self._unit)
        nearest = self._tree.query(states[:, self._columns] / self._unit)[1]
        return np.array([routes[row].subgoals[node] for row, node in enumerate(nearest)], np.float32)

    def _subgoals_for(self, goal: np.ndarray) -> np.ndarray:
        from scipy.sparse.csgraph import dijkstra
        from scipy.spatial import KDTree

        count = len(self.nodes)
        entries = self._tree.query(goal, np.arange(min(ENTRIES, count)) + 1)[1]
        to_go, following, _ = dijkstra(self._backwards, indices=entries, min_only=True, return_predecessors=True)
        # The goal is one more node, which follows the entries and itself.
        places, following = np.vstack([self.nodes, goal]), np.r_[np.where(following < 0, count, following), count]
        ahead, walked = np.arange(count), np.zeros(count)
        while (going := (walked < LOOKAHEAD) & (ahead < count)).any():
            walked += np.linalg.norm(places[following[ahead]] - places[ahead], axis=1)
            ahead = np.where(going, following[ahead], ahead)
        # A node from which the data never reaches the goal follows the nearest one from which it does.
        joined = np.flatnonzero(np.isfinite(to_go))
        return places[ahead[joined[KDTree(self.nodes[joined]).query(self.nodes)[1]]]]


def _farthest_apart(places: np.ndarray, count: int) -> np.ndarray:
    """Each is the farthest from those before it, so a thin corridor gets as many as a busy one."""
    chosen, squares = [0], np.full(len(places), np.inf, np.float32)
    columns = np.ascontiguousarray(places.T)
    while len(chosen) < count:
        squares = np.minimum(squares, ((columns - columns[:, chosen[-1], None]) ** 2).sum(axis=0))
        if not squares.any():
            break
        chosen.append(int(squares.argmax()))
    return places[chosen]
