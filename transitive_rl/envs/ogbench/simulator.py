"""An OGBench simulator whose episodes depend on their seed alone."""

from typing import Any, cast

import numpy as np

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.protocol import Simulator, Step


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


class OGBenchSimulator(Simulator):
    def __init__(self, task: Task, **options: Any) -> None:
        import gymnasium
        import ogbench  # noqa: F401  (registers the environments)

        wrapped = gymnasium.make(f"{task.environment}-v0", **options)
        assert wrapped.spec is not None and wrapped.spec.max_episode_steps is not None
        self.step_limit = wrapped.spec.max_episode_steps
        self.env = cast(Any, wrapped.unwrapped)  # The wrappers only count steps, and slowly.
        if not task.has_maze:
            _mend_arm(self.env)
        elif task.family == "humanoidmaze":
            _lighten_humanoid(self.env.model)

    def reset(self, seed: int, task_id: int, episode: int) -> tuple[np.ndarray, np.ndarray]:
        state, info = self.env.reset(seed=self.seed((seed, task_id, episode)), options={"task_id": task_id})
        self._steps, self._goal = 0, info["goal"]
        return state, self._goal

    def step(self, action: np.ndarray) -> Step:
        self.take_generator()
        state, _, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        return Step(state, self._goal, terminated or truncated or self._steps >= self.step_limit, bool(info["success"]))
