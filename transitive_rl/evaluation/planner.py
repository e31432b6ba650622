"""Planning over learned distances: the transitive rule, at test time.

A critic is most accurate between nearby states. So join dataset states by their learned distance, find shortest paths
made of short edges, and give the policy a nearby state on the way in place of the goal. This uses only the dataset and
the networks.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from transitive_rl.agents.algorithm import Algorithm
from transitive_rl.agents.batches import Scale
from transitive_rl.agents.kernels import jit
from transitive_rl.agents.policies import Params
from transitive_rl.datasets.sampler import chunks_at
from transitive_rl.datasets.shards import Trajectories
from transitive_rl.evaluation.evaluator import Policy

NODES = 1000
NEIGHBOURS = 28  # The radius is the distance within which a typical node has this many others.
STEEPNESS = 4.0  # An edge as long as the radius costs e^STEEPNESS times its length.
# Of the radius, for the reach after each replanning in a row that brought no progress.
STRETCHES = (1, 1, 1.3, 1.3, 1.7, 1.7, 2.2, 2.2, 0.7, 0.7)
REPLAN_EVERY = 10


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


class GraphPlanner:
    def __init__(self, agent: Algorithm, trajectories: Trajectories) -> None:
        starts = trajectories.starts[: trajectories.start_count]
        rows = np.random.default_rng(0).choice(starts, min(NODES, len(starts)), replace=False)
        self._states, self._actions = trajectories.states[rows], np.asarray(chunks_at(trajectories, rows, agent.chunk))
        self._goals = self._states[:, agent.goal_columns]
        self._typical_action = self._actions.mean(axis=0, keepdims=True)

        @jit
        def distances(params: Params, scale: Scale, states: Array, goals: Array, actions: Array) -> Array:
            """The states and actions, or the goals, may be a single row."""
            size = max(len(states), len(goals))
            inputs = scale.apply(states), agent.scale_goals(scale, goals), actions
            return agent.distances(params, *(jnp.broadcast_to(part, (size, part.shape[1])) for part in inputs))

        self._distances = distances

    def steer(self, policy: Policy, params: Params, scale: Scale) -> Policy:
        """`policy`, with its goals replaced by waypoints. Use the result for one evaluation."""
        from scipy.sparse.csgraph import floyd_warshall

        def distances(states: np.ndarray, goals: np.ndarray, actions: np.ndarray) -> np.ndarray:
            return np.asarray(self._distances(params, scale, states, goals, actions), float)

        between = np.array(
            [distances(s[None], self._goals, a[None]) for s, a in zip(self._states, self._actions, strict=True)]
        )
        radius = max(1.0, np.median(np.sort(between, axis=1)[:, min(NEIGHBOURS, len(between) - 1)]))

        def cost(distance: np.ndarray) -> np.ndarray:
            return (distance + 1e-3) * np.exp(np.minimum(STEEPNESS * distance / radius, 30))

        paths = floyd_warshall(cost(between))
        routes: dict[int, Route] = {}

        def steered(states: np.ndarray, goals: np.ndarray, moments: np.ndarray) -> np.ndarray:
            for slot in np.flatnonzero(moments[:, 2] % REPLAN_EVERY == 0).tolist():
                if moments[slot, 2] == 0:
                    last_edges = cost(distances(self._states, goals[slot, None], self._actions))
                    to_go = np.append((paths + last_edges).min(axis=1), 0)
                    routes[slot] = Route(np.vstack([self._goals, goals[slot]]), to_go, radius)
                route = routes[slot]
                if route.time != moments[slot, 2]:  # Time stands still in a slot that has run out of episodes.
                    route.advance(distances(states[slot, None], route.places, self._typical_action), moments[slot, 2])
            return policy(states, np.array([routes[slot].waypoint for slot in range(len(states))]), moments)

        return steered
