"""Where OGBench's data collection sends a body in a maze. Every draw is from NumPy's global generator."""

import math
from functools import cache
from typing import Any

import numpy as np

Cell = tuple[int, int]
STITCH_CELLS = 4  # How far a `stitch` trajectory's goal is from its start.


class Atlas:
    """The cells of a maze simulator, and the shortest ways between them."""

    def __init__(self, env: Any) -> None:
        self.env, walls = env, env.maze_map
        self.cells = [(row, column) for row, column in np.argwhere(walls == 0).tolist()]
        around = {(r, c): (walls[r - 1, c], walls[r + 1, c], walls[r, c - 1], walls[r, c + 1]) for r, c in self.cells}
        self.landmarks = [cell for cell in self.cells if around[cell] not in [(0, 0, 1, 1), (1, 1, 0, 0)]]
        self.way = cache(self._search)

    def stitch_goals(self, start: Cell) -> list[Cell]:
        _, distances = self.way(start, start)
        return [cell for cell in self.cells if distances[cell] == STITCH_CELLS] or [start]

    def _search(self, cell: Cell, goal: Cell) -> tuple[list[float], np.ndarray]:
        """The centre of the next cell on the way to `goal`, and every cell's distance from `goal`."""
        centre, distances = self.env.get_oracle_subgoal(self.env.ij_to_xy(cell), self.env.ij_to_xy(goal))
        return centre.tolist(), distances


class Route:
    """One episode's start and goals. With `navigate`, a goal that is reached gives way to another."""

    def __init__(self, atlas: Atlas, behaviour: str) -> None:
        self._atlas, self._env, self._navigates = atlas, atlas.env, behaviour == "navigate"
        self._start = _choose(atlas.cells)
        self._goal = _choose(atlas.stitch_goals(self._start) if behaviour == "stitch" else atlas.landmarks)

    def join(self, within: int) -> None:
        """For practice: move the body, as it is, to a cell that is at most `within` cells from the goal."""
        _, distances = self._atlas.way(self._goal, self._goal)
        start = _choose([cell for cell in self._atlas.cells if distances[cell] <= within])
        self._env.set_xy(self._env.add_noise(self._env.ij_to_xy(start)))
        self._aim(self._goal)

    def begin(self, seed: int) -> np.ndarray:
        """Reset the simulator to the start. Returns the observation."""
        options = {"task_info": {"init_ij": self._start, "goal_ij": self._goal}}
        observation, _ = self._env.reset(seed=seed, options=options)
        self._target = self._env.cur_goal_xy
        return observation

    def direction(self, x: float, y: float) -> tuple[float, float]:
        """The unit vector to the centre of the next cell on the way. In the goal's cell, to the centre of that."""
        (next_x, next_y), _ = self._atlas.way(self._env.xy_to_ij((x, y)), self._goal)
        gap = math.hypot(next_x - x, next_y - y) + 1e-6
        return (next_x - x) / gap, (next_y - y) / gap

    def visit(self, x: float, y: float) -> None:
        if self._navigates and math.dist((x, y), self._target) <= self._env._goal_tol:
            self._aim(_choose(self._atlas.landmarks))

    def _aim(self, goal: Cell) -> None:
        self._goal, self._target = goal, self._env.add_noise(self._env.ij_to_xy(goal))


def _choose(cells: list[Cell]) -> Cell:
    return cells[np.random.randint(len(cells))]
