"""The noisy expert that collects OGBench's pointmaze data."""

import numpy as np

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.routes import Atlas, Route
from transitive_rl.envs.ogbench.simulator import POINT_SPEED, OGBenchSimulator, is_clear_of_walls

ACTION_NOISE = 0.5


class PointmazeWalker:
    def __init__(self, task: Task, skip_free_physics: bool = True) -> None:
        self._behaviour = task.behaviour
        self._simulator = OGBenchSimulator(task, terminate_at_goal=False)
        self._env = self._simulator.env
        self._skips = skip_free_physics and task.layout != "teleport"
        self._atlas = Atlas(self._env)

    def episode(self, entropy: tuple[int, ...], rows: int) -> dict[str, np.ndarray]:
        env = self._env
        reset_seed = self._simulator.seed(entropy)
        route = Route(self._atlas, self._behaviour)
        position = route.begin(reset_seed)
        x, y = position.tolist()
        velocity = env.data.qvel.tolist()
        record = []
        for noise_x, noise_y in np.random.normal(0, ACTION_NOISE, (rows, 2)).tolist():
            toward_x, toward_y = route.direction(x, y)
            action_x = max(-1.0, min(1.0, toward_x + noise_x))
            action_y = max(-1.0, min(1.0, toward_y + noise_y))
            record.append((x, y, action_x, action_y, *velocity))
            x, y, velocity = self._step(x, y, action_x, action_y)
            route.visit(x, y)
        positions, actions, velocities = np.split(np.array(record, np.float32), 3, axis=1)
        return {"observations": positions, "actions": actions, "qpos": positions, "qvel": velocities}

    def _step(self, x: float, y: float, action_x: float, action_y: float) -> tuple[float, float, list[float]]:
        env = self._env
        new_x, new_y = x + POINT_SPEED * action_x, y + POINT_SPEED * action_y
        if self._skips and is_clear_of_walls(env, self._simulator.free_cells, new_x, new_y):
            return new_x, new_y, [0.0, 0.0]
        env.data.qpos[:] = x, y
        env.step(np.array([action_x, action_y]))
        new_x, new_y = env.data.qpos.tolist()
        return new_x, new_y, env.data.qvel.tolist()
