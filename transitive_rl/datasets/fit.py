"""Does this data belong to that task?"""

import numpy as np

from transitive_rl.datasets.shards import Shard, Trajectories
from transitive_rl.envs.catalog import TASKS, Task
from transitive_rl.envs.maze import read_maze
from transitive_rl.errors import UserError

# A maze's own data never enters a wall. Data from another maze does so in a quarter of its rows or more.
MOST_ROWS_IN_WALLS = 0.12
REMEDY = "choose the matching env= or data.path="


def tasks_of_shape(shard: Shard) -> list[Task]:
    return [t for t in TASKS.values() if (t.state_size, t.action_size) == (shard.state_size, shard.action_size)]


def check_shape(shard: Shard, task: Task) -> None:
    if task not in tasks_of_shape(shard):
        raise UserError(
            f"{shard.path}: has {shard.state_size} observation and {shard.action_size} action columns, but "
            f"{task.environment} has {task.state_size} and {task.action_size}; {REMEDY}"
        )


def check_content(shard: Shard, trajectories: Trajectories, task: Task) -> None:
    """Tell apart the tasks that have the same shapes: mazes of one walker, and puzzle-3x3 from cube-quadruple."""
    states = trajectories.states[: shard.rows : max(1, shard.rows // 10_000)]
    if task.has_maze:
        maze = read_maze(task)
        in_walls = maze.walls[maze.cells(states[:, :2])].mean()
        if in_walls > MOST_ROWS_IN_WALLS:
            raise UserError(f"{shard.path}: {in_walls:.0%} of its rows lie in walls of {task.environment}; {REMEDY}")
    elif task.environment in ("puzzle-3x3", "cube-quadruple"):
        has_lights = np.isin(states[:, TASKS["puzzle-3x3-play-v0"].oracle_columns], (0, 1)).all()
        if has_lights != (task.family == "puzzle"):
            found = "button states" if has_lights else "no button states"
            raise UserError(f"{shard.path}: has {found}, so it is not {task.environment} data; {REMEDY}")
