"""Exact distances, for judging learned values. Neither training nor acting ever sees them."""

import itertools
from functools import cache

import numpy as np

from transitive_rl.envs.maze import Maze
from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.simulator import POINT_SPEED
from transitive_rl.envs.protocol import Pairs

POINT_RADIUS = 0.7
SIDE = 64  # Mazes: this many states, against as many goals. Puzzles: as many pairs.
PIXELS_PER_CELL = 4


def has_true_distance(task: Task) -> bool:
    return task.family == "puzzle" or (task.family.endswith("maze") and task.layout != "teleport")


def maze_pairs(maze: Maze, positions: np.ndarray, point: bool) -> Pairs:
    """Any two rows. The heat map has one row in each pixel, against the row nearest the first task's goal."""
    starts, goals = np.random.default_rng(0).integers(len(positions), size=(2, SIDE))
    true = maze_distances(maze, positions[starts], positions[goals], point).ravel()
    grid = maze.refined(PIXELS_PER_CELL)
    _, shown = np.unique(np.ravel_multi_index(grid.cells(positions), grid.walls.shape), return_index=True)
    target = np.linalg.norm(positions - maze.first_goal, axis=1).argmin()
    starts = np.concatenate([np.tile(starts, SIDE), shown])
    goals = np.concatenate([np.repeat(goals, SIDE), np.full(len(shown), target)])
    return Pairs(starts, goals, true, "steps" if point else "maze units", grid)


def puzzle_pairs(task: Task, states: np.ndarray, remaining: np.ndarray) -> Pairs:
    """Two random boards are always far apart, so the pairs come from one trajectory, at all scales of time."""
    random = np.random.default_rng(0)
    starts = random.choice(np.flatnonzero(remaining), SIDE**2)
    goals = starts + np.ceil(remaining[starts] * random.random(SIDE**2) ** 2).astype(int)
    lights = states[:, task.oracle_columns] > 0.5
    height, width = map(int, task.layout.split("x"))
    true = fewest_presses(height, width, lights[starts] != lights[goals])
    goals = np.where(np.isfinite(true), goals, starts)  # Only made-up data joins boards that no presses do.
    return Pairs(starts, goals, np.nan_to_num(true, posinf=0), "presses")


def maze_distances(maze: Maze, starts: np.ndarray, goals: np.ndarray, point: bool) -> np.ndarray:
    """Shortest paths between xy positions, [goals, starts], on a grid of eight neighbours.

    The point moves at full speed along both axes at once, so a diagonal costs one step like any other. For the walkers
    the result is the path's length.
    """
    from scipy import ndimage, sparse

    fine = maze.refined(round(maze.cell_size / POINT_SPEED))
    free = ~fine.walls
    if point:
        free = ndimage.distance_transform_edt(free) * POINT_SPEED - POINT_SPEED / 2 >= POINT_RADIUS - 1e-6
    rows, columns = np.nonzero(free)
    numbers = np.full(free.shape, -1)
    numbers[free] = np.arange(len(rows))
    edges = []
    for down, right in [(0, 1), (1, 0), (1, 1), (1, -1)]:
        neighbours = numbers[rows + down, columns + right]
        (sources,) = np.nonzero(neighbours >= 0)
        cost = 1 if point else POINT_SPEED * np.hypot(down, right)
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
