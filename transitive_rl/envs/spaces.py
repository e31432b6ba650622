"""What states, goals and actions look like, in a simulator and inside an agent.

Inside, a state is one vector that contains its goal, a continuous action lies within ±1, and a discrete one is one-hot.
A frame is flat too, but stays bytes, and is its own goal.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from transitive_rl.errors import UserError

Observations = ArrayLike | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Spaces:
    state_size: int
    action_size: int  # With discrete actions, how many there are.
    goal_columns: tuple[int, ...]  # The columns of a state that make up its goal.
    added_columns: int = 0  # A state ends with this many parts of the achieved goal, which the observation lacks.
    low: tuple[float, ...] = ()  # The simulator's bounds of an action. Without any, they are ±1.
    high: tuple[float, ...] = ()
    first_choice: int | None = None  # The number of the first discrete action. None if actions are continuous.
    action_type: str = "float32"
    frame: tuple[int, ...] = ()  # Height, width and channels, if states are frames. Then there are no goal columns.

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Spaces":
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in record.items()
        }
        return cls(**fields)

    @property
    def discrete(self) -> bool:
        return self.first_choice is not None

    @property
    def observation_size(self) -> int:
        return self.state_size - self.added_columns

    @property
    def goal_size(self) -> int:
        return self.state_size if self.frame else len(self.goal_columns)

    @property
    def state_type(self) -> type[np.generic]:
        return np.uint8 if self.frame else np.float32

    @property
    def has_partial_goals(self) -> bool:
        """Whether a goal says less than a state."""
        return self.goal_size < self.state_size

    @property
    def added_parts(self) -> list[int]:
        """The columns of an achieved goal that are added to the observation."""
        return [part for part, column in enumerate(self.goal_columns) if column >= self.observation_size]

    def goal_in(self, states: Any) -> Any:
        return states if self.frame else states[..., np.array(self.goal_columns)]

    def blank_rows(self, rows: int, chunk: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """States, goals and chunks of actions, all zeros."""
        states, goals = (np.zeros((rows, size), self.state_type) for size in (self.state_size, self.goal_size))
        return states, goals, np.zeros((rows, chunk * self.action_size), np.float32)

    def states_of(self, observations: Observations) -> np.ndarray:
        """From one observation or many: arrays, or Gymnasium's dictionaries."""
        if self.frame:
            return _flat_frames(observations, self.frame)
        if not isinstance(observations, Mapping):
            observations = {"observation": observations}
        seen = as_rows(observations["observation"], "an observation", self.observation_size)
        if not self.added_columns:
            return seen
        if "achieved_goal" not in observations:
            raise UserError(
                "in this environment the achieved goal is not part of the observation, and the agent needs both; "
                "give the dictionary, with `observation` and `achieved_goal`"
            )
        achieved = as_rows(observations["achieved_goal"], "an achieved goal", self.goal_size)
        return np.concatenate([seen, achieved[..., self.added_parts]], axis=-1)

    def goals_of(self, goals: Observations) -> np.ndarray:
        """From goals, or from the observations that are to be reached."""
        if self.frame:
            return self.states_of(goals)
        if isinstance(goals, Mapping) or np.shape(goals)[-1:] == (self.observation_size,) != (self.goal_size,):
            return self.states_of(goals)[..., self.goal_columns]
        return as_rows(goals, "a goal", self.goal_size)

    def encode_actions(self, actions: np.ndarray) -> np.ndarray:
        """The simulator's actions, [rows, columns], as an agent has them. A discrete action takes one column."""
        if self.first_choice is not None:
            return (actions == self.first_choice + np.arange(self.action_size)).astype(np.float32)
        if not self.low:
            return actions
        middle, reach = self._middle_and_reach
        return ((actions - middle) / np.where(reach > 0, reach, 1)).astype(np.float32)

    def decode_actions(self, actions: np.ndarray) -> np.ndarray:
        """An agent's actions, one or many, as the simulator takes them."""
        if self.first_choice is not None:
            return self.first_choice + actions.argmax(axis=-1)
        if not self.low:
            return actions
        middle, reach = self._middle_and_reach
        scaled = np.clip(middle + reach * actions, self.low, self.high)
        return (scaled if self.action_type.startswith("float") else scaled.round()).astype(self.action_type)

    def describe_actions(self) -> str:
        if self.first_choice is not None:
            return f"the whole numbers {self.first_choice} to {self.first_choice + self.action_size - 1}"
        ranges = [f"{low:g} to {high:g}" for low, high in zip(self.low, self.high, strict=True)]
        return ", ".join(ranges[:1] if len(set(ranges)) == 1 else ranges) or "±1"

    @cached_property
    def _middle_and_reach(self) -> tuple[np.ndarray, np.ndarray]:
        return np.add(self.high, self.low) / 2, np.subtract(self.high, self.low) / 2


def is_frames(rows: Any) -> bool:
    return bool(rows.dtype == np.uint8)


def _flat_frames(values: Observations, frame: tuple[int, ...]) -> np.ndarray:
    frames = np.asarray(values)
    if frames.ndim > 4 or frames.shape[-3:] != frame or not is_frames(frames):
        raise UserError(
            f"a frame has the shape {frame} and the type uint8 here, not {frames.shape} and {frames.dtype}; "
            "give one or many, as the simulator returns them"
        )
    return frames.reshape(*frames.shape[:-3], -1)


def as_rows(values: ArrayLike, what: str, size: int) -> np.ndarray:
    """One row of `size` numbers, or many."""
    rows = np.asarray(values, np.float32)
    if rows.ndim not in (1, 2) or rows.shape[-1] != size:
        raise UserError(
            f"{what} has {size} numbers here, so give the shape ({size},) or (rows, {size}), not {rows.shape}"
        )
    if not np.isfinite(rows).all():
        raise UserError(f"{what} has a non-finite value; give finite numbers")
    return rows
