"""The one evaluator: a fixed, seeded list of episodes, played side by side."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from transitive_rl.config import EnvConfig, EvalConfig
from transitive_rl.envs.group import EpisodeId, SimulatorGroup
from transitive_rl.envs.physics import require_original_physics
from transitive_rl.envs.workers import Workers
from transitive_rl.hardware import usable_cores

FORMAT = 1
TASK_IDS = range(1, 6)
TRACED_EPISODES = 10  # For each task: the episodes whose paths are kept for the picture.

# (states, goals, moments) → actions. A moment is (task, episode, time step), which names the action's random key.
Policy = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def section(planned: bool) -> str:
    """The prefix of an evaluation's metrics. A planner's scores never share a key with a flat policy's."""
    return "planner" if planned else "eval"


class Outcome(NamedTuple):
    task: int
    episode: int
    success: bool
    length: int


@dataclass
class Trace:
    goal: np.ndarray
    points: list[np.ndarray]  # The oracle representation of each state.
    actions: list[np.ndarray] = field(default_factory=list)


@dataclass(frozen=True)
class Evaluation:
    outcomes: list[Outcome]
    traces: dict[EpisodeId, Trace]
    planned: bool = False  # Whether the planner steered the policy.

    @property
    def success(self) -> float:
        return float(np.mean([outcome.success for outcome in self.outcomes]))

    def record(self, **context: Any) -> dict[str, Any]:
        """The content of a results file."""
        episodes = [outcome._asdict() for outcome in self.outcomes]
        planner = "graph" if self.planned else "none"
        return {"format": FORMAT, **context, "planner": planner, "success": self.success, "episodes": episodes}

    @property
    def metrics(self) -> dict[str, float]:
        by_task = {
            f"success_task{task}": np.mean([outcome.success for outcome in self.outcomes if outcome.task == task])
            for task in TASK_IDS
        }
        length = np.mean([outcome.length for outcome in self.outcomes])
        found: dict[str, Any] = {"success": self.success, **by_task, "length": length}
        return {f"{section(self.planned)}/{name}": float(value) for name, value in found.items()}


class Evaluator:
    """Plays episodes in a fixed number of slots, and gives a slot the next episode when its own one ends.

    Memory is bounded by the slots. Which slot plays what, and the shape of the policy's batch, do not depend on the
    workers, so the results do not either.
    """

    def __init__(self, env: EnvConfig, config: EvalConfig, seed: int) -> None:
        if config.episodes:
            require_original_physics(env.task)
        self._task, self._oracle_goals = env.task, env.goals == "oracle"
        self.episodes = [EpisodeId(task, episode) for episode in range(config.episodes) for task in TASK_IDS]
        # A maze simulator takes a megabyte or two, and an arm about a hundred.
        self._slots = min(config.parallel or (75 if env.task.has_maze else 10), len(self.episodes))
        self._traced = max(config.videos, TRACED_EPISODES * env.task.has_maze)
        build = partial(SimulatorGroup, env.task, self._oracle_goals, seed)
        self._workers = Workers(build, min(config.workers or min(len(usable_cores()), 8), self._slots))

    def evaluate(self, policy: Policy, on_step: Callable[[int], None] = lambda finished: None) -> Evaluation:
        """`on_step` hears how many episodes have finished, and may raise to abandon the evaluation."""
        columns = list(self._task.oracle_columns)
        states = np.zeros((self._slots, self._task.state_size), np.float32)
        goals = np.zeros_like(states[:, columns] if self._oracle_goals else states)
        moments = np.zeros((self._slots, 3), np.int32)
        playing = np.zeros(self._slots, bool)
        waiting = deque(self.episodes)
        outcomes: list[Outcome] = []
        traces: dict[EpisodeId, Trace] = {}
        slot_traces: dict[int, Trace] = {}

        while waiting or playing.any():
            starting = {slot: waiting.popleft() for slot in np.flatnonzero(~playing)[: len(waiting)].tolist()}
            for slot, (state, goal) in self._reset(starting).items():
                states[slot], goals[slot], moments[slot], playing[slot] = state, goal, (*starting[slot], 0), True
                if starting[slot].episode < self._traced:
                    trace = Trace(goal if self._oracle_goals else goal[columns], [state[columns]])
                    traces[starting[slot]] = slot_traces[slot] = trace

            actions = np.asarray(policy(states, goals, moments))
            slots, next_states, over, succeeded = self._step(np.flatnonzero(playing), actions)
            states[slots] = next_states
            moments[slots, 2] += 1

            points = states[:, columns]
            for slot, trace in slot_traces.items():
                trace.points.append(points[slot].copy())
                trace.actions.append(actions[slot].copy())
            for slot, success in zip(slots[over].tolist(), succeeded[over].tolist(), strict=True):
                task, episode, length = moments[slot].tolist()
                outcomes.append(Outcome(task, episode, success, length))
                playing[slot] = False
                slot_traces.pop(slot, None)
            on_step(len(outcomes))
        return Evaluation(sorted(outcomes), traces)

    def _reset(self, starting: dict[int, EpisodeId]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        count = len(self._workers)
        requests: dict[int, dict[int, EpisodeId]] = {}
        for slot, episode in starting.items():
            requests.setdefault(slot % count, {})[slot] = episode
        return {slot: start for reply in self._workers.call("reset", requests) for slot, start in reply.items()}

    def _step(self, slots: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns the slots in the workers' order, then the arrays of `SimulatorGroup.step` in that order."""
        owners = slots % len(self._workers)
        shares = {owner: slots[owners == owner] for owner in set(owners.tolist())}
        replies = self._workers.call("step", {owner: (share, actions[share]) for owner, share in shares.items()})
        return np.concatenate(list(shares.values())), *map(np.concatenate, zip(*replies, strict=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.close()
