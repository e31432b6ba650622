"""Asking a task's own simulator for its maze."""

from functools import cache, partial

import numpy as np

from transitive_rl.envs.maze import Maze
from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.envs.workers import Workers


class _Surveyor(OGBenchSimulator):
    def maze(self, _: None) -> Maze:
        first, second = self.env.ij_to_xy((0, 0))[0], self.env.ij_to_xy((0, 1))[0]
        goal = self.env.task_infos[0]["goal_xy"]
        teleports = self.env._teleport_info
        portals = [np.array(teleports[f"teleport_{way}_xys"]) for way in ("in", "out")] if teleports else []
        return Maze(self.env.maze_map == 1, first - (second - first) / 2, second - first, goal, *portals)


@cache
def read_maze(task: Task) -> Maze:
    with Workers(partial(_Surveyor, task), 1) as workers:
        return workers.call("maze", {0: None})[0]
