"""Which MuJoCo moves the bodies as they move in OGBench's official data."""

from importlib.metadata import version

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.protocol import ORIGINAL
from transitive_rl.errors import UserError

FIRST_CHANGED = (3, 5)  # From this version on the ant and the arm move differently. The point and the humanoid do not.


def physics_of(task: Task, mujoco: str) -> str:
    """A name that is the same for versions of MuJoCo that move this task's body alike."""
    major, minor = map(int, mujoco.split(".")[:2])
    unchanged = (major, minor) < FIRST_CHANGED or task.family in ("pointmaze", "humanoidmaze")
    return ORIGINAL if unchanged else f"MuJoCo {mujoco}"


def require_original_physics(task: Task) -> None:
    """Installing this package picks a right version, but installing another one later may replace it."""
    if (physics := physics_of(task, version("mujoco"))) != ORIGINAL:
        raise UserError(
            f"{physics} moves {task.environment} differently from OGBench's data; "
            "run: pip install 'mujoco<3.5' 'dm-control<1.0.37'"
        )
