"""Could that task have produced these states?"""

from pathlib import Path

import numpy as np

from transitive_rl.envs.ogbench.catalog import TASKS, Task
from transitive_rl.envs.ogbench.survey import read_maze
from transitive_rl.errors import UserError

# A maze's own data never enters a wall. Data from another maze does so in a quarter of its rows or more.
MOST_ROWS_IN_WALLS = 0.12
# In one step no body moves this far, in metres.
LONGEST_STEP = {"pointmaze": 1.0, "humanoidmaze": 0.5, "antmaze": 1.5, "antsoccer": 1.5}
# The arm's joints, in radians, and its hand, in tenths of a metre. At full force they move under 0.5 together.
LONGEST_ARM_STEP, ARM_POSE = 1.0, [0, 1, 2, 3, 4, 5, 12, 13, 14]
PORTAL_REACH = 1.5  # A teleporter takes a body that comes this near.
REMEDY = "choose the matching env= or data.path="


def find_jumps(states: np.ndarray, continues: np.ndarray, task: Task) -> np.ndarray:
    if task.frame:  # A picture does not say how far a body moved.
        return np.zeros(0, int)
    places = states[:, [0, 1] if task.has_maze else ARM_POSE]
    limit, moves = LONGEST_STEP.get(task.family, LONGEST_ARM_STEP), np.diff(places, axis=0)
    jumps = np.flatnonzero((np.sqrt(np.einsum("ij,ij->i", moves, moves)) > limit) & continues)
    if task.layout != "teleport":
        return jumps
    maze = read_maze(task)
    entered = _is_near(places[jumps], maze.entrances, PORTAL_REACH + limit)
    return jumps[~(entered & _is_near(places[jumps + 1], maze.exits, limit))]


def _is_near(places: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    return (np.linalg.norm(places[:, None] - points, axis=2) <= reach).any(axis=1)


def check_task(path: Path, states: np.ndarray, task: Task) -> None:
    """Tell apart the tasks that have the same shapes: mazes of one walker, and puzzle-3x3 from cube-quadruple."""
    states = states[:: max(1, len(states) // 10_000)]
    if task.has_maze and not task.frame:
        maze = read_maze(task)
        in_walls = maze.walls[maze.cells(states[:, :2])].mean()
        if in_walls > MOST_ROWS_IN_WALLS:
            raise UserError(f"{path}: {in_walls:.0%} of its rows lie in walls of {task.environment}; {REMEDY}")
    elif task.environment in ("puzzle-3x3", "cube-quadruple"):
        has_lights = np.isin(states[:, TASKS["puzzle-3x3-play-v0"].oracle_columns], (0, 1)).all()
        if has_lights != (task.family == "puzzle"):
            found = "button states" if has_lights else "no button states"
            raise UserError(f"{path}: has {found}, so it is not {task.environment} data; {REMEDY}")
