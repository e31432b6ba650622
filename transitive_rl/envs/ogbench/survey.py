"""Asking a task's own simulator for its maze, and whether it can render."""

import os
from functools import cache, partial

import numpy as np

from transitive_rl.envs.maze import Maze
from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.envs.workers import HEADLESS, WorkerError, Workers
from transitive_rl.errors import UserError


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


class _Lens:
    def render(self, _: None) -> None:
        import mujoco

        with mujoco.Renderer(mujoco.MjModel.from_xml_string("<mujoco/>"), 8, 8) as renderer:
            renderer.render()


@cache
def require_renderer(task: Task) -> None:
    if not task.is_filmed:
        return
    try:
        with Workers(_Lens, 1, environ={}) as workers:
            workers.call("render", {0: None})
    except WorkerError as error:
        chosen = os.environ.get("MUJOCO_GL", "")
        raise UserError(f"{task.environment} cannot render with MUJOCO_GL={chosen}; {HEADLESS}") from error
