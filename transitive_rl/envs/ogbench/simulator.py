"""An OGBench simulator whose episodes depend on their seed alone."""

from itertools import product
from typing import Any, cast

import numpy as np

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.physics import restore_physics
from transitive_rl.envs.protocol import Simulator, Step

POINT_SPEED = 0.2  # The point moves this far for an action of 1.
POINT_CLEARANCE = 0.75  # A little over its radius.


def is_clear_of_walls(env: Any, free_cells: set[tuple[int, ...]], x: float, y: float) -> bool:
    """There, MuJoCo leaves the point where its action put it."""
    low_row, low_column = env.xy_to_ij((x - POINT_CLEARANCE, y - POINT_CLEARANCE))
    high_row, high_column = env.xy_to_ij((x + POINT_CLEARANCE, y + POINT_CLEARANCE))
    return free_cells.issuperset(product((low_row, high_row), (low_column, high_column)))


def _mend_arm(env: Any) -> None:
    """Two changes to an arm's simulator. The tests check that it still plays exactly as OGBench's does."""
    original: Any = type(env)

    class Mended(original):
        action_space = env.action_space  # Was a property that makes a new, unseeded space at every use.
        # `step` builds its dictionary of up to 88 entries three times for each state. This reuses the first.
        summary = None
        stepping = False

        def reset(self, **arguments: Any) -> Any:
            self.summary = None
            return super().reset(**arguments)

        def step(self, action: np.ndarray) -> Any:
            self.stepping = True
            result = super().step(action)
            self.stepping = False
            return result

        def post_step(self) -> None:
            self.summary = None
            super().post_step()
            self.summary = None

        def compute_ob_info(self) -> Any:
            if self.summary is None or not self.stepping:
                self.summary = super().compute_ob_info()
            return self.summary

    env.__class__ = Mended


def _lighten_humanoid(model: Any) -> None:
    """Skip work that changes nothing: its observation reads one of 34 sensors, and one body is one island."""
    import mujoco

    model.sensor_needstage[1:] = 0
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND.value


def _lighten_easy_powder(sim: Any) -> None:
    """With only plants and stones, the other rules never change anything, and take most of a step."""
    needed = ("BehaviorStone", "BehaviorGravity")
    sim.update_rules = [rule for rule in sim.update_rules if type(rule).__name__ in needed]


class OGBenchSimulator(Simulator):
    def __init__(self, task: Task, **options: Any) -> None:
        import gymnasium
        import ogbench  # noqa: F401  (registers the environments)

        wrapped = restore_physics(gymnasium.make(f"{task.environment}-v0", **options))
        assert wrapped.spec is not None and wrapped.spec.max_episode_steps is not None
        self.step_limit = wrapped.spec.max_episode_steps
        self.env = cast(Any, wrapped.unwrapped)  # The wrappers only count steps, and slowly.
        self._discrete = task.is_discrete
        if not task.has_maze and not task.is_discrete:
            _mend_arm(self.env)
        elif task.family == "humanoidmaze":
            _lighten_humanoid(self.env.model)
        elif task.world == "powderworld-easy":
            _lighten_easy_powder(self.env.pw)
        self._substeps = self.env.frame_skip if task.family == "pointmaze" else None
        self.free_cells = set(map(tuple, np.argwhere(self.env.maze_map == 0).tolist())) if task.has_maze else set()

    def reset(self, seed: int, task_id: int, episode: int) -> tuple[np.ndarray, np.ndarray]:
        state, info = self.env.reset(seed=self.seed((seed, task_id, episode)), options={"task_id": task_id})
        self._steps, self._goal = 0, info["goal"].ravel()
        return state.ravel(), self._goal

    def step(self, action: np.ndarray) -> Step:
        self.take_generator()
        if self._substeps:  # Away from walls, further substeps change nothing.
            x, y = (self.env.data.qpos + POINT_SPEED * action).tolist()
            self.env.frame_skip = 1 if is_clear_of_walls(self.env, self.free_cells, x, y) else self._substeps
        state, _, terminated, truncated, info = self.env.step(action.argmax() if self._discrete else action)
        self._steps += 1
        over = terminated or truncated or self._steps >= self.step_limit
        return Step(state.ravel(), self._goal, over, bool(info["success"]))
