"""Any Gymnasium goal environment, or data without a simulator."""

import importlib
import pickle
import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from transitive_rl.envs.gym_simulator import Declared, GymSimulator
from transitive_rl.envs.protocol import Environment, Sample, Simulator
from transitive_rl.envs.spaces import Spaces
from transitive_rl.envs.workers import WorkerError, Workers
from transitive_rl.errors import UserError

NO_SIMULATOR = "no-simulator"
MOST_CHOICES = 1000
# A jump moves the goal this many times as far as nine steps in ten do, and across this share of its whole range.
JUMP_STEPS, JUMP_SHARE = 4, 0.25


class GymEnvironment(Environment):
    reads_achieved_goals = True
    default_slots = 25

    def __init__(self, name: str, options: Mapping[str, Any], ends_at_success: bool) -> None:
        self.name, self.short_name = name, name.rpartition(":")[2]
        self.words = self.short_name, "gym"
        self.has_simulator = name != NO_SIMULATOR
        self._options, self._ends_at_success = dict(options), ends_at_success

    def simulator_maker(self, spaces: Spaces, renders: bool = False) -> Callable[[], Simulator]:
        return partial(GymSimulator, self._packed(renders), spaces, self._ends_at_success)

    def definition(self) -> tuple[Any, Any] | None:
        if not self.has_simulator:
            return None
        spec = self._spec()
        maker = pkgutil.resolve_name(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
        return maker, [spec.kwargs, spec.max_episode_steps]

    def find_spaces(self, read_sample: Callable[[], Sample]) -> Spaces:
        declared = self._ask_simulator() if self.has_simulator else None
        sample = read_sample()
        if declared:
            self._check_sizes(sample, declared)
        observations, achieved, size = sample.observations, sample.achieved_goals, sample.observations.shape[1]
        columns = tuple(range(size)) if achieved is None else _goal_columns(observations, achieved)
        added = sum(column >= size for column in columns)
        spaces = Spaces(size + added, goal_columns=columns, added_columns=added, **_action_space(sample, declared))
        if spaces.discrete and spaces.action_size > MOST_CHOICES:
            raise UserError(
                f"{sample.path}: has {spaces.action_size:,} discrete actions, and the limit is {MOST_CHOICES:,}; "
                "use continuous ones, saved as floats"
            )
        return spaces

    def check_rows(self, path: Path, states: np.ndarray, spaces: Spaces) -> None:
        """Nothing but their sizes is known of this environment's states."""

    def find_jumps(self, states: np.ndarray, continues: np.ndarray, spaces: Spaces) -> np.ndarray:
        goals = states[:, spaces.goal_columns]
        lengths = np.linalg.norm(np.diff(goals, axis=0), axis=1) * continues
        usual = np.quantile(lengths[lengths > 0], 0.9) if lengths.any() else 0
        return np.flatnonzero(lengths > max(JUMP_STEPS * usual, JUMP_SHARE * np.linalg.norm(np.ptp(goals, axis=0))))

    def _spec(self) -> Any:
        import gymnasium

        module = self.name.rpartition(":")[0]
        try:
            if module:
                importlib.import_module(module)
            return gymnasium.spec(self.short_name)
        except (ImportError, gymnasium.error.Error) as error:
            raise UserError(
                f"env.name={self.name}: {str(error).rstrip('.')}; write MODULE:ID, where MODULE registers the ID, "
                "or leave env.name out to train without a simulator"
            ) from error

    def _packed(self, renders: bool = False) -> bytes:
        """With cloudpickle, a worker also gets a class that a script or a notebook defined."""
        import cloudpickle

        options = self._options | ({"render_mode": "rgb_array"} if renders else {})
        return cloudpickle.dumps((self._spec(), options), pickle.HIGHEST_PROTOCOL)

    def _ask_simulator(self) -> Declared:
        build = partial(GymSimulator, self._packed(), None, self._ends_at_success)
        try:
            with Workers(build, 1) as workers:
                return workers.call("describe", {0: None})[0]
        except WorkerError as error:
            raise UserError(f"env.name={self.name}: {error}") from error

    def _check_sizes(self, sample: Sample, declared: Declared) -> None:
        if sample.achieved_goals is None:
            raise UserError(f"{sample.path}: has no `achieved_goals`; save each row's `achieved_goal` under that name")
        found = sample.observations.shape[1], sample.achieved_goals.shape[1], sample.action_columns
        wanted = declared.observation_size, declared.goal_size, len(declared.low) or 1
        if found != wanted:
            raise UserError(
                f"{sample.path}: has {found[0]} observation, {found[1]} goal and {found[2]} action columns, but "
                f"{self.short_name} has {wanted[0]}, {wanted[1]} and {wanted[2]}; choose the matching env.name or data"
            )


def _goal_columns(observations: np.ndarray, achieved: np.ndarray) -> tuple[int, ...]:
    """Where the observation repeats each part of the goal. Other parts get new columns after its last.

    The columns rise, so a goal that is as long as a state is that state.
    """
    columns: list[int] = []
    size, step = observations.shape[1], max(1, len(observations) // 100)
    for part in achieved.T:
        first = max(columns, default=-1) + 1
        likely = np.flatnonzero((observations[::step] == part[::step, None]).all(axis=0)).tolist()
        copies = (column for column in likely if column >= first and np.array_equal(observations[:, column], part))
        columns.append(next(copies, max(size, first)))
    return tuple(columns)


def _action_space(sample: Sample, declared: Declared | None) -> dict[str, Any]:
    """The fields of `Spaces`. What the simulator does not say, such as an infinite bound, the data does."""
    if declared and declared.choices:
        return {"action_size": len(declared.choices), "first_choice": declared.choices.start}
    if declared is None:
        low, high = sample.read_action_range()
        if sample.action_columns == 1 and sample.whole_actions:
            return {"action_size": int(high[0] - low[0]) + 1, "first_choice": int(low[0])}
    else:
        low, high = np.array(declared.low), np.array(declared.high)
        if not np.isfinite(high - low).all():
            lowest, highest = np.clip(sample.read_action_range(), low, high)
            low, high = np.where(np.isfinite(low), low, lowest), np.where(np.isfinite(high), high, highest)
    bounds = {"low": tuple(map(float, low)), "high": tuple(map(float, high))}
    return {"action_size": len(low), **bounds, "action_type": declared.action_type if declared else "float32"}
