"""The one evaluator: a fixed, seeded list of episodes, played side by side."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from transitive_rl.config import EvalConfig
from transitive_rl.envs.group import EpisodeId, SimulatorGroup
from transitive_rl.envs.protocol import Environment
from transitive_rl.envs.spaces import Spaces
from transitive_rl.envs.workers import NO_RENDERING, Workers
from transitive_rl.hardware import core_count, total_memory

FORMAT = 1
TRACED_EPISODES = 10  # For each task: the episodes whose paths are kept for the picture.
MOST_WORKERS, SLOTS_PER_WORKER, WORKER_MEGABYTES, MEMORY_SHARE = 16, 5, 150, 0.3

# (states, goals, step_ids) → actions. A step's id is (task, episode, time), which names the action's random key.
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
    points: list[np.ndarray]  # The environment's `traced_columns` of each state.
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
        tasks = sorted({outcome.task for outcome in self.outcomes})
        by_task = {
            f"success_task{task}": np.mean([outcome.success for outcome in self.outcomes if outcome.task == task])
            for task in tasks
            if len(tasks) > 1
        }
        length = np.mean([outcome.length for outcome in self.outcomes])
        found: dict[str, Any] = {"success": self.success, **by_task, "length": length}
        return {f"{section(self.planned)}/{name}": float(value) for name, value in found.items()}


def slots_and_workers(environment: Environment, config: EvalConfig) -> tuple[int, int]:
    """Unless they are given: a worker for each core, and enough slots to keep those busy, within a share of memory."""
    budget = MEMORY_SHARE * total_memory() / 1e6
    workers = config.workers or int(np.clip(budget / 2 / WORKER_MEGABYTES, 1, min(core_count(), MOST_WORKERS)))
    fitting = (budget - workers * WORKER_MEGABYTES) / environment.simulator_megabytes
    wanted = max(environment.default_slots, SLOTS_PER_WORKER * workers)
    slots = min(config.parallel or int(np.clip(fitting, 1, wanted)), config.episodes * len(environment.task_ids))
    return slots, min(workers, slots)


class Evaluator:
    """Plays episodes in a fixed number of slots, and gives a slot the next episode when its own one ends.

    Memory is bounded by the slots. Which slot plays what, and the shape of the policy's batch, do not depend on the
    workers, so the results do not either.
    """

    def __init__(self, environment: Environment, spaces: Spaces, config: EvalConfig) -> None:
        self._columns, self._spaces = list(environment.traced_columns), spaces
        self.episodes = [EpisodeId(task, number) for number in range(config.episodes) for task in environment.task_ids]
        self.slots, workers = slots_and_workers(environment, config)
        self._traced = max(config.videos, TRACED_EPISODES if environment.has_maze else 0)
        build = partial(SimulatorGroup, environment.simulator_maker(spaces))
        self._workers = Workers(build, workers, {} if environment.renders else NO_RENDERING)

    def evaluate(self, policy: Policy, seed: int, on_step: Callable[[int], None] = lambda finished: None) -> Evaluation:
        """`on_step` hears how many episodes have finished, and may raise to abandon the evaluation."""
        columns, spaces = self._columns, self._spaces
        states, goals, _ = spaces.blank_rows(self.slots)
        step_ids = np.zeros((self.slots, 3), np.int32)
        playing = np.zeros(self.slots, bool)
        waiting = deque(self.episodes)
        outcomes: list[Outcome] = []
        traces: dict[EpisodeId, Trace] = {}
        slot_traces: dict[int, Trace] = {}

        while waiting or playing.any():
            starting = {slot: waiting.popleft() for slot in np.flatnonzero(~playing)[: len(waiting)].tolist()}
            for slot, (state, goal) in self._reset(seed, starting).items():
                states[slot], goals[slot], step_ids[slot], playing[slot] = state, goal, (*starting[slot], 0), True
                if starting[slot].episode < self._traced:
                    trace = Trace(goal if spaces.has_partial_goals else goal[columns], [state[columns]])
                    traces[starting[slot]] = slot_traces[slot] = trace

            actions = np.asarray(policy(states, goals, step_ids))
            slots, next_states, next_goals, over, succeeded = self._step(np.flatnonzero(playing), actions)
            states[slots], goals[slots] = next_states, next_goals
            step_ids[slots, 2] += 1

            points = states[:, columns]
            for slot, trace in slot_traces.items():
                trace.points.append(points[slot].copy())
                trace.actions.append(actions[slot].copy())
            for slot, success in zip(slots[over].tolist(), succeeded[over].tolist(), strict=True):
                task, episode, length = step_ids[slot].tolist()
                outcomes.append(Outcome(task, episode, success, length))
                playing[slot] = False
                slot_traces.pop(slot, None)
            on_step(len(outcomes))
        return Evaluation(sorted(outcomes), traces)

    def _reset(self, seed: int, starting: dict[int, EpisodeId]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        count = len(self._workers)
        requests: dict[int, dict[int, EpisodeId]] = {}
        for slot, episode in starting.items():
            requests.setdefault(slot % count, {})[slot] = episode
        replies = self._workers.call("reset", {worker: (seed, episodes) for worker, episodes in requests.items()})
        return {slot: start for reply in replies for slot, start in reply.items()}

    def _step(self, slots: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns the slots in the workers' order, then the arrays of `SimulatorGroup.step` in that order."""
        owners = slots % len(self._workers)
        shares = {owner: slots[owners == owner] for owner in set(owners.tolist())}
        replies = self._workers.call("step", {owner: (share, actions[share]) for owner, share in shares.items()})
        return np.concatenate(list(shares.values())), *map(np.concatenate, zip(*replies, strict=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workers.close()
