"""An OGBench simulator whose episodes depend on their seed alone."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.random.mtrand import set_bit_generator

from transitive_rl.envs.catalog import Task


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


class Simulator:
    """OGBench draws from three generators: NumPy's global one, the environment's, and its action space's.

    This takes over the global one, so use it in a worker process.
    """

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

    def seed(self, entropy: Sequence[int]) -> int:
        """Seed the global generator and the action space. Returns the seed to give to `env.reset`."""
        global_seed, action_seed, reset_seed = np.random.SeedSequence(entropy).generate_state(3).tolist()
        self._generator = np.random.PCG64(global_seed)
        set_bit_generator(self._generator)
        self.env.action_space.seed(action_seed)
        return reset_seed

    def reset(self, seed: int, task_id: int, episode: int) -> tuple[np.ndarray, np.ndarray]:
        """Start an evaluation episode. Returns the state and the goal."""
        self.steps = 0
        state, info = self.env.reset(seed=self.seed((seed, task_id, episode)), options={"task_id": task_id})
        return state, info["goal"]

    def step(self, action: np.ndarray) -> tuple[np.ndarray, bool, bool]:
        """Returns the next state, whether the episode is over, and whether the goal is reached."""
        set_bit_generator(self._generator)  # Teleports draw from it, and simulators share a process.
        state, _, terminated, truncated, info = self.env.step(action)
        self.steps += 1
        return state, terminated or truncated or self.steps >= self.step_limit, bool(info["success"])
