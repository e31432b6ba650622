"""The noisy expert that collects OGBench's pointmaze data."""

import math
from functools import cache
from itertools import product

import numpy as np

from transitive_rl.envs.catalog import Task
from transitive_rl.envs.simulator import Simulator

Cell = tuple[int, int]
ACTION_NOISE = 0.5
STITCH_CELLS = 4  # How far a `stitch` trajectory's goal is from its start.
SPEED = 0.2  # The point moves this far for an action of 1.
CLEARANCE = 0.75  # A little over the point's radius.


class PointmazeWalker:
    def __init__(self, task: Task, skip_free_physics: bool = True) -> None:
        self._navigates = task.behaviour == "navigate"
        self._simulator = Simulator(task, terminate_at_goal=False)
        self._env = self._simulator.env
        self._skips = skip_free_physics and task.layout != "teleport"
        walls = self._env.maze_map
        self._cells = [(row, column) for row, column in np.argwhere(walls == 0).tolist()]
        self._free = set(self._cells)
        around = {(r, c): (walls[r - 1, c], walls[r + 1, c], walls[r, c - 1], walls[r, c + 1]) for r, c in self._cells}
        self._landmarks = [cell for cell in self._cells if around[cell] not in [(0, 0, 1, 1), (1, 1, 0, 0)]]
        self._route = cache(self._search)

    def episode(self, entropy: tuple[int, ...], rows: int) -> dict[str, np.ndarray]:
        env = self._env
        reset_seed = self._simulator.seed(entropy)
        start = _choose(self._cells)
        goal = _choose(self._landmarks if self._navigates else self._stitch_goals(start))
        position, _ = env.reset(seed=reset_seed, options={"task_info": {"init_ij": start, "goal_ij": goal}})
        x, y = position.tolist()
        velocity = env.data.qvel.tolist()
        record = []
        for noise_x, noise_y in np.random.normal(0, ACTION_NOISE, (rows, 2)).tolist():
            (next_x, next_y), _ = self._route(env.xy_to_ij((x, y)), goal)
            gap = math.hypot(next_x - x, next_y - y) + 1e-6
            action_x = max(-1.0, min(1.0, (next_x - x) / gap + noise_x))
            action_y = max(-1.0, min(1.0, (next_y - y) / gap + noise_y))
            record.append((x, y, action_x, action_y, *velocity))
            x, y, velocity = self._step(x, y, action_x, action_y)
            if self._navigates and math.dist((x, y), env.cur_goal_xy) <= env._goal_tol:
                goal = _choose(self._landmarks)
                env.set_goal(goal)
        positions, actions, velocities = np.split(np.array(record, np.float32), 3, axis=1)
        return {"observations": positions, "actions": actions, "qpos": positions, "qvel": velocities}

    def _step(self, x: float, y: float, action_x: float, action_y: float) -> tuple[float, float, list[float]]:
        """Away from walls MuJoCo leaves the point where the action put it, so it need not run."""
        env = self._env
        new_x, new_y = x + SPEED * action_x, y + SPEED * action_y
        low = env.xy_to_ij((new_x - CLEARANCE, new_y - CLEARANCE))
        high = env.xy_to_ij((new_x + CLEARANCE, new_y + CLEARANCE))
        if self._skips and self._free.issuperset(product((low[0], high[0]), (low[1], high[1]))):
            return new_x, new_y, [0.0, 0.0]
        env.data.qpos[:] = x, y
        env.step(np.array([action_x, action_y]))
        new_x, new_y = env.data.qpos.tolist()
        return new_x, new_y, env.data.qvel.tolist()

    def _search(self, cell: Cell, goal: Cell) -> tuple[list[float], np.ndarray]:
        """The centre of the next cell on the way to `goal`, and every cell's distance from `goal`."""
        centre, distances = self._env.get_oracle_subgoal(self._env.ij_to_xy(cell), self._env.ij_to_xy(goal))
        return centre.tolist(), distances

    def _stitch_goals(self, start: Cell) -> list[Cell]:
        _, distances = self._route(start, start)
        return [cell for cell in self._cells if distances[cell] == STITCH_CELLS] or [start]


def _choose(cells: list[Cell]) -> Cell:
    return cells[np.random.randint(len(cells))]
