"""Exact distances, for judging learned values. Neither training nor acting ever sees them."""

import itertools
from functools import cache

import numpy as np

from transitive_rl.envs.catalog import Task
from transitive_rl.envs.maze import Maze
from transitive_rl.envs.pointmaze_walker import SPEED

POINT_RADIUS = 0.7


def has_true_distance(task: Task) -> bool:
    return task.family == "puzzle" or (task.family.endswith("maze") and task.layout != "teleport")


def distance_unit(task: Task) -> str:
    return {"pointmaze": "steps", "puzzle": "presses"}.get(task.family, "maze units")


def maze_distances(maze: Maze, starts: np.ndarray, goals: np.ndarray, point: bool) -> np.ndarray:
    """Shortest paths between xy positions, [goals, starts], on a grid of eight neighbours.

    The point moves up to SPEED along both axes at once, so a diagonal costs one step like any other. For the walkers
    the result is the path's length.
    """
    from scipy import ndimage, sparse

    fine = maze.refined(round(maze.cell_size / SPEED))
    free = ~fine.walls
    if point:
        free = ndimage.distance_transform_edt(free) * SPEED - SPEED / 2 >= POINT_RADIUS - 1e-6
    rows, columns = np.nonzero(free)
    numbers = np.full(free.shape, -1)
    numbers[free] = np.arange(len(rows))
    edges = []
    for down, right in [(0, 1), (1, 0), (1, 1), (1, -1)]:
        neighbours = numbers[rows + down, columns + right]
        (sources,) = np.nonzero(neighbours >= 0)
        cost = 1 if point else SPEED * np.hypot(down, right)
        edges.append((np.full(len(sources), cost, float), sources, neighbours[sources]))
    costs, sources, targets = map(np.concatenate, zip(*edges, strict=True))
    graph = sparse.csr_array((costs, (sources, targets)), shape=(len(rows),) * 2)
    nearest = numbers[*ndimage.distance_transform_edt(~free, return_distances=False, return_indices=True)]
    paths = sparse.csgraph.dijkstra(graph, directed=False, indices=nearest[fine.cells(goals)])
    return paths[:, nearest[fine.cells(starts)]]


def fewest_presses(rows: int, columns: int, changes: np.ndarray) -> np.ndarray:
    """Lights Out: the fewest presses that flip exactly the lights in `changes` [pairs, buttons]; inf if none do."""
    solve, idle = _solver(rows, columns)
    rank = len(solve) - int(np.log2(len(idle)))
    reduced = changes.astype(int) @ solve.T % 2
    presses = (reduced[:, None] ^ idle).sum(axis=2).min(axis=1)
    return np.where(reduced[:, rank:].any(axis=1), np.inf, presses)


@cache
def _solver(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss–Jordan elimination over GF(2).

    Returns a matrix that takes a change of lights to one set of presses for it, and every set that changes nothing.
    """
    size = rows * columns
    places = np.array(list(itertools.product(range(rows), range(columns))))
    flips = (np.abs(places[:, None] - places).sum(axis=2) <= 1).astype(int)
    system = np.hstack([flips, np.eye(size, dtype=int)])
    rank = 0
    while rank < size and system[rank:, rank].any():
        pivot = rank + int(system[rank:, rank].argmax())
        system[[rank, pivot]] = system[[pivot, rank]]
        others = (system[:, rank] == 1) & (np.arange(size) != rank)
        system[others] ^= system[rank]
        rank += 1
    assert not system[rank:, :size].any(), "a free button comes before a determined one"
    basis = np.hstack([system[:rank, rank:size].T, np.eye(size - rank, dtype=int)])
    mixes = np.array(list(itertools.product((0, 1), repeat=size - rank)), int)
    return system[:, size:], mixes @ basis % 2
