"""Small Gymnasium goal environments, and random walks in them."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Room(gymnasium.Env):
    """A point in a square of side 50. An action of (2, 0) stands still, so the bounds are not symmetric."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    action_space = spaces.Box(np.array([-3, -0.1]), np.array([7, 0.1]), dtype=np.float64)

    def __init__(self, hides_place=False, success_key="success", render_mode=None):
        self.hides_place, self.success_key, self.render_mode = hides_place, success_key, render_mode
        box = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        seen = spaces.Box(-np.inf, np.inf, (1 if hides_place else 3,), np.float64)
        self.observation_space = spaces.Dict(observation=seen, achieved_goal=box, desired_goal=box)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.draw(), self.draw()
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.place = np.clip(self.place + self.move(action), 100, 150)
        return self.observe(), 0.0, False, False, {self.success_key: np.abs(self.place - self.goal).max() < 4}

    def render(self):
        return np.full((8, 8, 3), self.place[0], np.uint8)

    def draw(self):
        return self.np_random.uniform(100, 150, 2)

    def move(self, action):
        return (action - [2, 0]) * [1, 50]

    def observe(self):
        seen = np.array([7.0]) if self.hides_place else np.array([7.0, *self.place])
        return {"observation": seen, "achieved_goal": self.place.copy(), "desired_goal": self.goal.copy()}


class Grid(Room):
    """Six by six places, and four moves that are numbered from 1."""

    action_space = spaces.Discrete(4, start=1)

    def draw(self):
        return 100.0 + 10 * self.np_random.integers(6, size=2)

    def move(self, action):
        return np.array([[10, 0], [-10, 0], [0, 10], [0, -10]])[action - 1]


gymnasium.register("Room-v0", "rooms:Room", max_episode_steps=40)
gymnasium.register("Grid-v0", "rooms:Grid", max_episode_steps=15)
gymnasium.register("Endless-v0", Room)


def walk(env, episodes):
    """The arrays of a dataset of random actions."""
    rows = []
    env.action_space.seed(0)
    for episode in range(episodes):
        (seen, _), over = env.reset(seed=episode), False
        while not over:
            rows.append((seen["observation"], seen["achieved_goal"], action := env.action_space.sample(), False))
            seen, _, _, over, _ = env.step(action)
        rows.append((seen["observation"], seen["achieved_goal"], action, True))
    columns = map(np.array, zip(*rows, strict=True))
    return dict(zip(("observations", "achieved_goals", "actions", "terminals"), columns, strict=True))
