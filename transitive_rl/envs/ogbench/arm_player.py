"""OGBench's scripted arm, which collects the `play` data of the puzzle, cube and scene tasks."""

from typing import Any

import numpy as np

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator

# Each episode draws its chance of stacking a cube from this range.
STACKING = {
    "single": (0, 0),
    "double": (0, 0.25),
    "triple": (0.05, 0.35),
    "quadruple": (0.1, 0.5),
    "octuple": (0, 0.35),
}


class ArmPlayer:
    def __init__(self, task: Task) -> None:
        from ogbench.manipspace.oracles.plan import button_plan, cube_plan, drawer_plan, window_plan

        self._task = task
        self._simulator = OGBenchSimulator(task, terminate_at_goal=False, mode="data_collection")
        settings = {"env": self._simulator.env, "noise": 0.1, "noise_smoothing": 0.5}
        self._oracles = {
            "button": button_plan.ButtonPlanOracle(gripper_always_closed=task.family == "puzzle", **settings),
            "cube": cube_plan.CubePlanOracle(**settings),
            "drawer": drawer_plan.DrawerPlanOracle(**settings),
            "window": window_plan.WindowPlanOracle(**settings),
        }

    def episode(self, entropy: tuple[int, ...], rows: int) -> dict[str, np.ndarray]:
        attempt = 0
        while not self._is_usable(episode := self._play((*entropy, attempt), rows)):
            attempt += 1
        return episode

    def _play(self, entropy: tuple[int, ...], rows: int) -> dict[str, np.ndarray]:
        env = self._simulator.env
        state, info = env.reset(seed=self._simulator.seed(entropy))
        stacking = np.random.uniform(*STACKING.get(self._task.layout, (0.5, 0.5)))
        oracle = self._plan(state, info)
        before = [key for key in ("qpos", "qvel", "button_states") if f"prev_{key}" in info]
        record: dict[str, list[np.ndarray]] = {key: [] for key in ("observations", "actions", *before)}
        for _ in range(rows):
            action = np.clip(oracle.select_action(state, info), -1, 1)
            record["observations"].append(state)
            record["actions"].append(action)
            state, _, _, _, info = env.step(action)
            for key in before:
                record[key].append(info[f"prev_{key}"])
            if oracle.done:
                oracle = self._plan(*env.set_new_target(p_stack=stacking))
        types = {"button_states": np.int64, "observations": np.uint8 if self._task.frame else np.float32}
        return {key: np.array(rows, types.get(key, np.float32)) for key, rows in record.items()}

    def _plan(self, state: np.ndarray, info: dict[str, Any]) -> Any:
        oracle = self._oracles[info["privileged/target_task"]]
        oracle.reset(state, info)
        return oracle

    def _is_usable(self, episode: dict[str, np.ndarray]) -> bool:
        """OGBench drops a scene episode in which the cube leaves the camera's view other than in the drawer."""
        if self._task.family != "scene":
            return True
        _, y, z = episode["qpos"][:, 14:17].T
        in_drawer = (z >= 0.06) & (z <= 0.08)
        return bool(np.all((y < 0.29) & ((y > -0.3) | in_drawer)))
