"""What a walker's network sees of each body, and what it is rewarded for.

Observations are OGBench's, with the columns on the first axis: one row is [columns], and many are [columns, rows].
A direction is the (x, y) of a unit vector.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np


def turned(x: Any, y: Any, direction: Any) -> tuple[Any, Any]:
    """The parts of a level vector along `direction`, and to the left of it."""
    cos, sin = direction
    return x * cos + y * sin, y * cos - x * sin


class Body(ABC):
    name: ClassVar[str]
    steps_per_second: ClassVar[int]

    @abstractmethod
    def features(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        """The network's inputs: no position, and the world turned so that `direction` is its x axis."""

    @abstractmethod
    def speed(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        """Along `direction`, in m/s."""

    @abstractmethod
    def is_upright(self, observations: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def reward(self, observations: np.ndarray, direction: Any, facing: np.ndarray) -> np.ndarray:
        """About 1 at best. `facing` is how far the torso's forward axis points along `direction`."""


class Humanoid(Body):
    name, steps_per_second = "humanoid", 40
    HEAD_HEIGHT, TORSO_UP, MASS_VELOCITY, TORSO_VELOCITY = 23, 38, 39, 42  # Columns.
    TOP_SPEED = 3.2  # No reward for more.

    def features(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        copy = observations.astype(np.float32)
        for x in (self.MASS_VELOCITY, self.TORSO_VELOCITY):
            copy[x], copy[x + 1] = turned(observations[x], observations[x + 1], direction)
        return copy[2:]

    def speed(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        return turned(observations[self.MASS_VELOCITY], observations[self.MASS_VELOCITY + 1], direction)[0]

    def is_upright(self, observations: np.ndarray) -> np.ndarray:
        return observations[self.HEAD_HEIGHT] > 1

    def reward(self, observations: np.ndarray, direction: Any, facing: np.ndarray) -> np.ndarray:
        """Any lift of the head pays, so that it learns to rise. The rest pays only while it stands."""
        lift = np.minimum(observations[self.HEAD_HEIGHT] / 1.3, 1)
        standing = np.exp(-32 * (1 - lift) ** 2) * (1 + observations[self.TORSO_UP]) / 2
        pace = np.clip(self.speed(observations, direction), -1, self.TOP_SPEED)
        return 0.4 * lift + standing * (0.35 + 0.1 * facing + 0.3 * pace)


class Ant(Body):
    name, steps_per_second = "ant", 10
    HEIGHT, QUATERNION, JOINTS, VELOCITY = 2, 3, 7, 15  # Columns.
    TOP_SPEED = 2.0

    def features(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        """A quaternion and its negative are one pose, so the network gets the torso's forward and up axes instead."""
        w, x, y, z = observations[self.QUATERNION : self.JOINTS]
        forward = *turned(1 - 2 * (y * y + z * z), 2 * (x * y + w * z), direction), 2 * (x * z - w * y)
        up = *turned(2 * (x * z + w * y), 2 * (y * z - w * x), direction), 1 - 2 * (x * x + y * y)
        velocity = turned(observations[self.VELOCITY], observations[self.VELOCITY + 1], direction)
        joints, other_speeds = observations[self.JOINTS : self.VELOCITY], observations[self.VELOCITY + 2 :]
        torso = np.array([observations[self.HEIGHT], *forward, *up, *velocity])
        return np.concatenate([torso, joints, other_speeds], dtype=np.float32)

    def speed(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        return turned(observations[self.VELOCITY], observations[self.VELOCITY + 1], direction)[0]

    def is_upright(self, observations: np.ndarray) -> np.ndarray:
        """Tilted by less than 60°."""
        _, x, y, _ = observations[self.QUATERNION : self.JOINTS]
        return x * x + y * y < 0.25

    def reward(self, observations: np.ndarray, direction: Any, facing: np.ndarray) -> np.ndarray:
        """An ant walks as well sideways, and cannot get off its back."""
        pace = np.clip(self.speed(observations, direction), -self.TOP_SPEED, self.TOP_SPEED)
        return self.is_upright(observations) * (0.4 + 0.4 * pace)


BODIES = {body.name: body for body in (Ant(), Humanoid())}
