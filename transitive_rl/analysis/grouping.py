"""Which runs may be averaged together."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from transitive_rl.analysis.runs import Run
from transitive_rl.analysis.statistics import Sample
from transitive_rl.config import Recipe
from transitive_rl.datasets.collection import data_label
from transitive_rl.identity.settings import OWN_EPISODES, Identity, differences, identity
from transitive_rl.training.run_directory import FORMAT


@dataclass
class Group:
    """Runs that differ only in their seed."""

    settings: Identity
    runs: list[Run] = field(default_factory=list)
    label: str = ""

    @property
    def agent(self) -> str:
        return self.settings["agent.name"]

    @property
    def method(self) -> str:
        return self.runs[0].config.agent.label

    @cached_property
    def recipe(self) -> Recipe | None:
        return next(filter(None, (run.recipe for run in self.runs)), None)

    @cached_property
    def scored(self) -> list[Run]:
        """One run for each seed: the finished ones or, while there are none, those under way."""
        for status in ("finished", "unfinished"):
            if by_seed := {run.config.seed: run for run in self.runs[::-1] if run.status == status and run.curve}:
                return [by_seed[seed] for seed in sorted(by_seed)]
        return []

    @property
    def provisional(self) -> bool:
        return any(run.status != "finished" for run in self.scored)

    @cached_property
    def sample(self) -> Sample:
        episodes = self.settings["eval.episodes"] * len(self.runs[0].config.environment.task_ids)
        return Sample(np.array([run.score for run in self.scored]), episodes)

    @property
    def data(self) -> str:
        """The dataset's size and origin, and the goal type."""
        dataset = next((run.summary["dataset"] for run in self.runs if run.summary), None)
        size = f"{data_label(dataset)}, " if dataset else ""
        return f"{size}{self.settings['env.goals']} goals"

    @property
    def order(self) -> tuple[bool, int, str, int]:
        """The paper's: TD by n, MC, then TRL. Others follow, and then all with the planner."""
        rank = {"td": 0, "mc": 1, "trl": 2}.get(self.agent, 3)
        return self.settings["eval.planner"] != "none", rank, self.agent, self.settings.get("agent.n", 0)


@dataclass(frozen=True)
class Panel:
    """The groups on one task."""

    task: str
    groups: list[Group]
    shared: str = ""  # The budget and the departures that every group of the comparison has.

    @property
    def final(self) -> dict[str, Group]:
        """The groups that have a finished seed, by label."""
        return {group.label: group for group in self.groups if group.scored and not group.provisional}

    @property
    def caption(self) -> str:
        scored = [group for group in self.groups if group.scored] or self.groups
        seeds = sorted({run.config.seed for group in scored for run in group.scored})
        parts = *dict.fromkeys(group.data for group in scored), self.shared, f"seeds {listed(seeds) or 'none'}"
        return "; ".join(filter(None, parts))


def pool(runs: Sequence[Run]) -> dict[str, list[Group]]:
    """The groups on each task."""
    by_task: dict[str, dict[str, Group]] = defaultdict(dict)
    # Runs whose identity is only partly known go last, and join the runs that they match.
    for run in sorted(runs, key=_uncertainty):
        groups, settings = by_task[run.config.env.name], identity(run.config, run.summary)
        key = json.dumps(settings, sort_keys=True)
        if key not in groups and any(_uncertainty(run)):
            readings = [settings, settings | {"eval.seed": OWN_EPISODES}] if _uncertainty(run)[1] else [settings]
            key = next((key for r in readings for key, group in groups.items() if _matches(run, r, group)), key)
        groups.setdefault(key, Group(settings)).runs.append(run)
    return {task: list(groups.values()) for task, groups in sorted(by_task.items())}


def listed(seeds: Iterable[int]) -> str:
    seeds = list(seeds)
    consecutive = len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1))
    return f"{seeds[0]}-{seeds[-1]}" if consecutive else ", ".join(map(str, seeds))


def _uncertainty(run: Run) -> tuple[bool, bool, bool, bool]:
    """Whether it never began; whether its fixed episodes are also its own; and whether it cannot say which settings
    it left unused: any of them, or those that later releases added.
    """
    summary = run.summary
    return (
        not summary,
        run.config.eval.seed == run.config.seed,
        "unused" not in summary,
        summary.get("format") != FORMAT,
    )


def _matches(run: Run, settings: Identity, group: Group) -> bool:
    config, other = run.config, group.runs[0].config
    same_data = bool(run.summary) or config.data == other.data
    return (
        same_data and config.agent.model_extra == other.agent.model_extra and not differences(settings, group.settings)
    )
