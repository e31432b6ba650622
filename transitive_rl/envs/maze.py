"""The floor plan of a maze."""

from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from transitive_rl.envs.catalog import Task
from transitive_rl.envs.simulator import Simulator
from transitive_rl.envs.workers import Workers


@dataclass(frozen=True)
class Maze:
    walls: np.ndarray  # [rows, columns] of bool; y grows with the row and x with the column
    corner: float  # x and y of the outer corner of cell (0, 0)
    cell_size: float
    first_goal: tuple[float, float]  # The goal of task 1.
    entrances: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # The xy of each teleporter's.
    exits: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Left, right, bottom, top."""
        rows, columns = self.walls.shape
        return self.corner, self.corner + columns * self.cell_size, self.corner, self.corner + rows * self.cell_size

    def refined(self, factor: int) -> "Maze":
        """The same maze, with each cell cut into `factor` × `factor` smaller ones."""
        return replace(self, walls=self.walls.repeat(factor, 0).repeat(factor, 1), cell_size=self.cell_size / factor)

    def cells(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row and column of each xy. A position outside the maze gets the nearest cell of the outer wall."""
        cells = np.floor((positions[..., ::-1] - self.corner) / self.cell_size)
        rows, columns = np.moveaxis(np.clip(cells, 0, np.array(self.walls.shape) - 1).astype(int), -1, 0)
        return rows, columns


class _Surveyor(Simulator):
    def maze(self, _: None) -> Maze:
        first, second = self.env.ij_to_xy((0, 0))[0], self.env.ij_to_xy((0, 1))[0]
        goal = self.env.task_infos[0]["goal_xy"]
        teleports = self.env._teleport_info
        portals = [np.array(teleports[f"teleport_{way}_xys"]) for way in ("in", "out")] if teleports else []
        return Maze(self.env.maze_map == 1, first - (second - first) / 2, second - first, goal, *portals)


@cache
def read_maze(task: Task) -> Maze:
    """Ask the task's own simulator for its maze."""
    with Workers(partial(_Surveyor, task), 1) as workers:
        return workers.call("maze", {0: None})[0]
