"""An OGBench dataset and its simulator, as an `Environment`."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from transitive_rl.envs.maze import Maze
from transitive_rl.envs.ogbench import data_checks, true_distance
from transitive_rl.envs.ogbench.catalog import TASK_IDS, find_task
from transitive_rl.envs.ogbench.physics import physics_of, require_original_physics
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.envs.ogbench.survey import read_maze, require_renderer
from transitive_rl.envs.protocol import ORIGINAL, Environment, Pairs, Sample, Simulator
from transitive_rl.envs.spaces import Spaces


class OGBenchEnvironment(Environment):
    spaces: Spaces
    task_ids = TASK_IDS
    steps_per_frame = 3

    def __init__(self, name: str, oracle_goals: bool) -> None:
        if "-oraclerep" in name and not oracle_goals:
            raise ValueError("the name asks for oracle goals; drop its -oraclerep, or env.goals=state")
        self.task = task = find_task(name)
        self._oracle_goals = oracle_goals
        self.name, self.short_name = task.dataset, task.environment
        self.words = task.dataset.removesuffix("-v0"), task.behaviour, task.environment, task.family
        if task.frame:
            self.words, self.renders = ("pixels", *self.words), task.is_filmed
            choice = 0 if task.is_discrete else None
            self.spaces = Spaces(task.state_size, task.action_size, (), first_choice=choice, frame=task.frame)
            self.default_slots, self.simulator_megabytes = (10, 300) if task.is_filmed else (25, 2)
            return
        goal_columns = task.oracle_columns if oracle_goals else tuple(range(task.state_size))
        self.spaces = Spaces(task.state_size, task.action_size, goal_columns)
        self.has_maze, self.traced_columns = task.has_maze, task.oracle_columns
        self.lights = tuple((on - 1, on) for on in task.oracle_columns if task.family == "puzzle")
        self.knows_distances = true_distance.has_true_distance(task)
        self.default_slots, self.simulator_megabytes = (75, 2) if task.has_maze else (10, 100)

    def check_simulator(self) -> None:
        require_original_physics(self.task)
        require_renderer(self.task)

    def simulator_maker(self, spaces: Spaces, renders: bool = False) -> Callable[[], Simulator]:
        self.check_simulator()
        return partial(OGBenchSimulator, self.task, **({} if spaces.frame else {"use_oracle_rep": self._oracle_goals}))

    def find_spaces(self, read_sample: Callable[[], Sample]) -> Spaces:
        return self.spaces

    def check_rows(self, path: Path, states: np.ndarray, spaces: Spaces) -> None:
        data_checks.check_task(path, states, self.task)

    def find_jumps(self, states: np.ndarray, continues: np.ndarray, spaces: Spaces) -> np.ndarray:
        return data_checks.find_jumps(states, continues, self.task)

    def physics(self, versions: Mapping[str, str]) -> str:
        return physics_of(self.task, versions) if "mujoco" in versions else ORIGINAL

    def maze(self) -> Maze:
        return read_maze(self.task)

    def measured_pairs(self, states: np.ndarray, remaining: np.ndarray) -> Pairs:
        if self.task.family == "puzzle":
            return true_distance.puzzle_pairs(self.task, states, remaining)
        return true_distance.maze_pairs(self.maze(), states[:, :2], point=self.task.family == "pointmaze")
