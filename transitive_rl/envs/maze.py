"""The floor plan of a maze."""

from dataclasses import dataclass, field, replace

import numpy as np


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
