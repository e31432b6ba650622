"""A walker that follows OGBench's rules for collecting antmaze and humanoidmaze data."""

import math

import numpy as np

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.routes import Atlas, Route
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.walkers.files import Walker

ACTION_NOISE, EXPLORING_NOISE = 0.2, 1.0
EXPLORING_STEPS = 10  # In each random direction.


class LeggedCollector:
    def __init__(self, task: Task, walker: Walker) -> None:
        self._task, self._walker = task, walker
        self._simulator = OGBenchSimulator(task, terminate_at_goal=False)
        self._atlas = Atlas(self._simulator.env)

    def episode(self, entropy: tuple[int, ...], rows: int) -> dict[str, np.ndarray]:
        env, explores = self._simulator.env, self._task.behaviour == "explore"
        reset_seed = self._simulator.seed(entropy)
        route = Route(self._atlas, self._task.behaviour)
        route.begin(reset_seed)
        observation, frames = env.get_ob("states"), []
        noises = np.random.normal(0, EXPLORING_NOISE if explores else ACTION_NOISE, (rows, self._task.action_size))
        angles = np.random.uniform(-np.pi, np.pi, rows).repeat(EXPLORING_STEPS)
        record = []
        for noise, angle in zip(noises.astype(np.float32), angles, strict=False):
            # Just after a teleport, OGBench's observation still has the old position, and the simulator the new one.
            direction = (math.cos(angle), math.sin(angle)) if explores else route.direction(*env.get_xy().tolist())
            action = np.minimum(np.maximum(self._walker(observation, direction) + noise, -1), 1)
            record.append((observation, action, env.data.qpos.copy(), env.data.qvel.copy()))
            frames += [env.render()] if self._task.frame else []
            observation = self._step(action)
            route.visit(*observation[:2].tolist())
        columns = (np.array(column, np.float32) for column in zip(*record, strict=True))
        arrays = dict(zip(("observations", "actions", "qpos", "qvel"), columns, strict=True))
        return arrays | {"observations": np.array(frames)} if frames else arrays

    def _step(self, action: np.ndarray) -> np.ndarray:
        """Teleports apart, all that `env.step` adds to the physics is a reward and copies of the state."""
        env = self._simulator.env
        if self._task.layout == "teleport":
            seen = env.step(action)[0]
            return env.get_ob("states") if self._task.frame else seen
        env._step_mujoco_simulation(action, env.frame_skip)
        return env.get_ob("states")
