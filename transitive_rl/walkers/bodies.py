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
    discount: ClassVar[float]

    def aim(self, observations: np.ndarray, direction: Any) -> Any:
        """The direction in which it steers, in order to end up going in `direction`."""
        return direction

    @abstractmethod
    def features(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        """The network's inputs: no position, and the world turned so that its aim is the x axis."""

    @abstractmethod
    def speed(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        """Along `direction`, in m/s."""

    @abstractmethod
    def is_upright(self, observations: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def reward(self, observations: np.ndarray, direction: Any, facing: np.ndarray, haste: float) -> np.ndarray:
        """About 1 at best. `facing` is how far the torso's forward axis points along its aim.

        `haste` is the reward for each m/s.
        """


class Humanoid(Body):
    name, discount = "humanoid", 0.985
    HEAD_HEIGHT, TORSO_UP, MASS_VELOCITY, TORSO_VELOCITY = 23, 38, 39, 42  # Columns.
    TOP_SPEED = 4.0  # No reward for more.
    SHARPEST_TURN = 0.9  # In radians, at over 1 m/s.

    def aim(self, observations: np.ndarray, direction: Any) -> Any:
        """Asked to turn about at speed, a humanoid learns to dive and roll. So it is led round in a curve instead."""
        ahead, left = turned(observations[self.MASS_VELOCITY], observations[self.MASS_VELOCITY + 1], direction)
        astray = np.arctan2(left, ahead)
        beyond = abs(astray) - self.SHARPEST_TURN
        postponed = np.copysign(beyond, astray) * ((beyond > 0) & (ahead * ahead + left * left > 1))
        return turned(direction[0], direction[1], (np.cos(postponed), -np.sin(postponed)))

    def features(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        """The last one says how much of a turn lies beyond its aim."""
        aim = self.aim(observations, direction)
        features = np.concatenate([observations[2:], [1 - turned(aim[0], aim[1], direction)[0]]], dtype=np.float32)
        for x in (self.MASS_VELOCITY, self.TORSO_VELOCITY):
            features[x - 2], features[x - 1] = turned(observations[x], observations[x + 1], aim)
        return features

    def speed(self, observations: np.ndarray, direction: Any) -> np.ndarray:
        return turned(observations[self.MASS_VELOCITY], observations[self.MASS_VELOCITY + 1], direction)[0]

    def is_upright(self, observations: np.ndarray) -> np.ndarray:
        return observations[self.HEAD_HEIGHT] > 1

    def reward(self, observations: np.ndarray, direction: Any, facing: np.ndarray, haste: float) -> np.ndarray:
        """Any lift of the head pays, so that it learns to rise. The rest pays only while it stands."""
        lift = np.minimum(observations[self.HEAD_HEIGHT] / 1.3, 1)
        standing = np.exp(-32 * (1 - lift) ** 2) * (1 + observations[self.TORSO_UP]) / 2
        pace = np.clip(self.speed(observations, direction), -1, self.TOP_SPEED)
        return 0.4 * lift + standing * (0.35 + 0.1 * facing + haste * pace)


class Ant(Body):
    name, discount = "ant", 0.95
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

    def reward(self, observations: np.ndarray, direction: Any, facing: np.ndarray, haste: float) -> np.ndarray:
        """An ant walks as well sideways, and cannot get off its back."""
        pace = np.clip(self.speed(observations, direction), -self.TOP_SPEED, self.TOP_SPEED)
        return self.is_upright(observations) * (0.4 + haste * pace)


BODIES = {body.name: body for body in (Ant(), Humanoid())}
