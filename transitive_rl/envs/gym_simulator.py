"""A Gymnasium goal environment in a worker process."""

import pickle
from typing import Any, NamedTuple

import numpy as np

from transitive_rl.envs.ogbench.physics import restore_physics
from transitive_rl.envs.protocol import Simulator, Step
from transitive_rl.envs.robotics import mend_robotics
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError

KEYS = ("observation", "achieved_goal", "desired_goal")
MOST_STEPS = 10_000  # In an episode of an environment that declares no limit.


class Declared(NamedTuple):
    """What an environment says of its own spaces."""

    observation_size: int
    goal_size: int
    choices: range = range(0)
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    action_type: str = ""


class GymSimulator(Simulator):
    def __init__(self, packed: bytes, spaces: Spaces | None, ends_at_success: bool) -> None:
        """`packed` is the pickled `EnvSpec` and options. Without `spaces`, only `describe` works."""
        import gymnasium

        spec, options = pickle.loads(packed)
        if str(spec.entry_point).startswith("gymnasium_robotics."):
            mend_robotics()
        self.env = restore_physics(gymnasium.make(spec, disable_env_checker=True, **options))
        self._spaces, self._ends_at_success = spaces, ends_at_success
        self._has_limit = self.env.spec.max_episode_steps is not None

    def reset(self, seed: int, task_id: int, episode: int) -> tuple[np.ndarray, np.ndarray]:
        return self._state_and_goal(self._begin((seed, task_id, episode)))

    def step(self, action: np.ndarray) -> Step:
        assert self._spaces
        observation, over, success = self._play(self._spaces.decode_actions(action))
        return Step(*self._state_and_goal(observation), over, bool(success))

    def describe(self, _: None) -> Declared:
        """It also plays a little, so that an environment which cannot be scored is refused before training."""
        from gymnasium.spaces import Box, Discrete

        observation, space = self._begin((0,)), self.env.action_space
        if not isinstance(observation, dict) or any(np.ndim(observation.get(key, 0)) != 1 for key in KEYS):
            raise UserError(f"its observation must be a dictionary of the vectors {', '.join(KEYS)}; wrap it")
        sizes = len(observation["observation"]), len(observation["desired_goal"])
        if isinstance(space, Discrete):
            declared = Declared(*sizes, choices=range(int(space.start), int(space.start + space.n)))
        elif isinstance(space, Box) and len(space.shape) == 1:
            bounds = tuple(space.low.tolist()), tuple(space.high.tolist())
            declared = Declared(*sizes, range(0), *bounds, str(space.dtype))
        else:
            raise UserError(f"its actions are {space}; wrap it, so that they are Discrete or a Box of one dimension")
        action, over, success = space.sample(), False, None
        while not over and not (self._has_limit and success is not None):
            _, over, success = self._play(action)
        return declared

    def _begin(self, entropy: tuple[int, ...]) -> Any:
        self._steps = 0
        return self.env.reset(seed=self.seed(entropy))[0]

    def _play(self, action: Any) -> tuple[Any, bool, Any]:
        """The observation, whether the episode is over, and its success: None if this step does not say."""
        self.take_generator()
        observation, _, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        success = info.get("success", info.get("is_success"))
        if success is None and (terminated or truncated):
            raise UserError("an episode ended with neither `success` nor `is_success` in its info; add one")
        if self._steps > MOST_STEPS and not self._has_limit:
            raise UserError(f"an episode has not ended in {MOST_STEPS:,} steps; give env.options.max_episode_steps=N")
        return observation, bool(terminated or truncated or (success and self._ends_at_success)), success

    def _state_and_goal(self, observation: Any) -> tuple[np.ndarray, np.ndarray]:
        assert self._spaces
        return self._spaces.states_of(observation), self._spaces.goals_of(observation["desired_goal"])
