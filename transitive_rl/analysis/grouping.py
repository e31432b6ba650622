"""Which runs may be averaged together, and what to call each such group."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import resources
from typing import Any

import numpy as np
from omegaconf import OmegaConf

from transitive_rl.analysis.runs import Run
from transitive_rl.config import LOGISTICS, flatten
from transitive_rl.configs import resolvers  # noqa: F401  (registers them)
from transitive_rl.datasets.collection import data_label
from transitive_rl.training.run_directory import recorded_physics

# The data is known by its fingerprint, and the schedule of evaluations by its interval.
NOT_SETTINGS = (*LOGISTICS, "seed", "data.path", "data.source", "eval.every", "eval.times")
IN_THE_LABEL = ("agent.name", "agent.label", "agent.implementation", "agent.n", "eval.planner")
Settings = dict[str, Any]


@dataclass
class Group:
    """Runs that differ only in their seed."""

    settings: Settings
    runs: list[Run] = field(default_factory=list)
    label: str = ""

    @property
    def agent(self) -> str:
        return self.settings["agent.name"]

    @property
    def shipped(self) -> dict[str, str]:
        return _shipped(self.agent, self.settings["env.name"])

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
    def scores(self) -> np.ndarray:
        return np.array([run.score for run in self.scored])

    @property
    def data(self) -> str:
        """The dataset's size and origin, and the goal type."""
        dataset = next((run.summary["dataset"] for run in self.runs if run.summary), None)
        size = f"{data_label(dataset)}, " if dataset else ""
        return f"{size}{self.settings['env.goals']} goals"

    @property
    def order(self) -> tuple[Any, ...]:
        """The paper's: TD by n, MC, then TRL. Others follow, and then all with the planner."""
        rank = {"td": 0, "mc": 1, "trl": 2}.get(self.agent, 3)
        return self.settings["eval.planner"] != "none", rank, self.agent, self.settings.get("agent.n", 0), self.label


@dataclass(frozen=True)
class Panel:
    """The groups on one task."""

    task: str
    groups: list[Group]

    @property
    def final(self) -> dict[str, Group]:
        """The groups that have a finished seed, by label."""
        return {group.label: group for group in self.groups if group.scored and not group.provisional}

    @property
    def caption(self) -> str:
        scored = [group for group in self.groups if group.scored] or self.groups
        seeds = sorted({run.config.seed for group in scored for run in group.scored})
        return f"{'; '.join(dict.fromkeys(group.data for group in scored))}; seeds {listed(seeds) or 'none'}"


def group_runs(runs: Sequence[Run]) -> list[Panel]:
    by_task: dict[str, dict[str, Group]] = defaultdict(dict)
    # Runs that never began go last: they have no fingerprint or precision, and join the runs that they would match.
    for run in sorted(runs, key=lambda run: not run.summary):
        groups, settings = by_task[run.config.env.name], _settings(run)
        key = json.dumps(settings, sort_keys=True)
        if not run.summary:
            key = next((key for key, group in groups.items() if _would_match(run, settings, group)), key)
        groups.setdefault(key, Group(settings)).runs.append(run)
    panels = []
    for task, groups in sorted(by_task.items()):
        _label(list(groups.values()))
        # Again among the groups that have a score, so that a cancelled job does not rename them.
        _label([group for group in groups.values() if group.scored])
        panels.append(Panel(task, sorted(groups.values(), key=lambda group: group.order)))
    return panels


def listed(seeds: Iterable[int]) -> str:
    seeds = list(seeds)
    consecutive = len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1))
    return f"{seeds[0]}-{seeds[-1]}" if consecutive else ", ".join(map(str, seeds))


def _settings(run: Run) -> Settings:
    config = run.config
    settings = flatten(config.model_dump(mode="json"), NOT_SETTINGS) | {"eval.every": config.eval_every}
    if config.train.precision == "auto":
        del settings["train.precision"]
    if dataset := run.summary.get("dataset"):
        settings["data"] = f"{dataset['rows']:,} rows #{dataset['fingerprint'][:8]}"
    settings["env.physics"] = recorded_physics(config, run.summary)
    return settings


def _would_match(run: Run, settings: Settings, group: Group) -> bool:
    return settings.items() <= group.settings.items() and run.config.data == group.runs[0].config.data


def _label(groups: list[Group]) -> None:
    """Each label is the method's, plus the settings that set the group apart from the task's other groups."""
    shown: list[list[str]] = [[] for _ in groups]
    keys = dict.fromkeys(key for group in groups for key in group.settings if key not in IN_THE_LABEL)
    for key in keys:
        holders = {number: group for number, group in enumerate(groups) if key in group.settings}
        # A value that comes with one method says nothing about what is usual for the others.
        free = [group for group in holders.values() if key not in group.shipped] or list(holders.values())
        usual = Counter(str(group.settings[key]) for group in free).most_common(1)[0][0]
        within_method = defaultdict(set)
        for group in holders.values():
            within_method[group.settings["agent.label"]].add(str(group.settings[key]))
        for number, group in holders.items():
            value, own = str(group.settings[key]), group.shipped
            if len(within_method[group.settings["agent.label"]]) > 1 or value != own.get(key, usual):
                shown[number].append(key)
    for group, keys_shown in zip(groups, shown, strict=True):
        if "train.steps" in keys_shown and group.runs[0].config.eval.every is None:  # Then the interval follows.
            keys_shown[:] = [key for key in keys_shown if key != "eval.every"]
        settings = ", ".join(f"{key.removeprefix('agent.')}={group.settings[key]}" for key in keys_shown)
        group.label = group.settings["agent.label"] + f" ({settings})" * bool(settings)
    for label, count in Counter(group.label for group in groups).items():
        for number, group in enumerate([group for group in groups if group.label == label and count > 1], 1):
            identity = ", ".join(str(group.settings[key]) for key in IN_THE_LABEL[2:4] if key in group.settings)
            group.label = f"{label} [{number}: {identity}]"


@cache
def _shipped(agent: str, task: str) -> dict[str, str]:
    """The values that are part of what a method's name means, such as MC's expectile, or IQL's α on this task."""
    file = resources.files("transitive_rl.configs").joinpath("agent", f"{agent}.yaml")
    own = OmegaConf.create(file.read_text() if file.is_file() else "")
    merged = OmegaConf.merge(own if "agent" in own else {"agent": own}, {"env": {"name": task}})
    values: Any = OmegaConf.to_container(merged, resolve=True)
    return {key: str(value) for key, value in flatten(values).items()}
