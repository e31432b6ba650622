"""The numbers of a comparison, as tables that any format can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from transitive_rl.analysis import statistics
from transitive_rl.analysis.grouping import Group, Panel, listed
from transitive_rl.analysis.runs import RULE
from transitive_rl.analysis.statistics import Estimate

ALL_TASKS = "all tasks"
INTERVALS = "95% bootstrap intervals over seeds; one seed gets none"
PROVISIONAL = "provisional: no seed has finished"


class Line(NamedTuple):
    task: str
    method: str
    statistic: str
    estimate: Estimate | None
    seeds: str
    data: str
    note: str = ""


@dataclass(frozen=True)
class Report:
    panels: Sequence[Panel]
    lines: list[Line]
    problems: list[str]

    @property
    def caption(self) -> str:
        return f"Success in %: {RULE}, averaged over seeds. In brackets, {INTERVALS}."

    def score(self, panel: Panel, group: Group) -> Estimate | None:
        return next(line.estimate for line in self.lines if line[:3] == (panel.task, group.label, "mean"))


def build_report(panels: Sequence[Panel]) -> Report:
    lines: list[Line] = []
    final = {panel.task: {g.label: g for g in panel.groups if g.scored and not g.provisional} for panel in panels}
    for panel in panels:
        lines += [_score_line(panel, group) for group in panel.groups]
        lines += _leads(panel.task, [final[panel.task]])
    problems = [problem for panel in panels for problem in _problems(panel)]
    if len(panels) > 1:
        tasks = list(final.values())
        for label in dict.fromkeys(label for task in tasks for label in task):
            if lacking := [name for name, task in final.items() if label not in task]:
                problems.append(f"{label} has no result across tasks: no finished run on {', '.join(lacking)}")
                continue
            groups = [task[label] for task in tasks]
            for name, statistic in {
                "mean": statistics.mean,
                "interquartile mean": statistics.interquartile_mean,
            }.items():
                lines.append(_line(ALL_TASKS, label, name, statistic([group.scores for group in groups]), groups))
        lines += _leads(ALL_TASKS, tasks)
    return Report(panels, lines, problems)


def _score_line(panel: Panel, group: Group) -> Line:
    estimate = statistics.mean([group.scores]) if group.scored else None
    absent = {status: _seeds_with(group, status) for status in ("unfinished", "failed", "missing")}
    notes = [PROVISIONAL] * group.provisional + [
        f"{status}: {listed(seeds)}" for status, seeds in absent.items() if seeds
    ]
    return _line(panel.task, group.label, "mean", estimate, [group])._replace(note="; ".join(notes))


def _seeds_with(group: Group, status: str) -> list[int]:
    return sorted(
        {run.config.seed for run in group.runs if run.status == status} - {r.config.seed for r in group.scored}
    )


def _line(task: str, method: str, statistic: str, estimate: Estimate | None, groups: Sequence[Group]) -> Line:
    seeds = dict.fromkeys(listed(run.config.seed for run in group.scored) for group in groups)
    return Line(task, method, statistic, estimate, " / ".join(seeds), " / ".join(dict.fromkeys(g.data for g in groups)))


def _leads(name: str, tasks: Sequence[dict[str, Group]]) -> Iterator[Line]:
    """Each TRL against the best of the TD-n that ran on the same data with the same goals."""
    for label in [label for label, group in tasks[0].items() if group.agent.startswith("trl")]:
        if not all(label in task for task in tasks):
            continue
        ours = [task[label] for task in tasks]
        rivals = [[group for group in task.values() if _is_rival(group, task[label])] for task in tasks]
        shared = [group.label for group in rivals[0] if all(group.label in (g.label for g in task) for task in rivals)]
        choices = {"minus the best TD-n": (rivals, True)}
        if len(tasks) > 1:
            common = [[task[rival] for rival in shared] for task in tasks]
            choices = {"minus each task's best TD-n": (rivals, True), "minus the best single TD-n": (common, False)}
        for statistic, (candidates, by_task) in choices.items():
            if all(candidates):
                scores = [[group.scores for group in task] for task in candidates]
                means = [np.array([sample.mean() for sample in task]) for task in scores]
                places = [task.argmax() for task in means] if by_task else [np.mean(means, axis=0).argmax()]
                best = ", ".join(task[place].label for task, place in zip(candidates, places, strict=False))
                estimate = statistics.lead([group.scores for group in ours], scores, by_task)
                yield _line(name, label, statistic, estimate, ours)._replace(note=f"best: {best}")


def _is_rival(group: Group, ours: Group) -> bool:
    same_terms = all(group.settings.get(key) == ours.settings.get(key) for key in ("data", "env.goals", "eval.planner"))
    return group.agent == "td" and same_terms


def _problems(panel: Panel) -> Iterator[str]:
    every_seed = {run.config.seed for group in panel.groups for run in group.runs}
    for group in panel.groups:
        where, counted = f"{panel.task}, {group.label}", {run.directory.path for run in group.scored}
        for run in sorted(group.runs, key=lambda run: run.config.seed):
            if run.status != "finished":
                yield f"{where}, seed {run.config.seed}: {run.status}" + f" ({run.detail})" * bool(run.detail)
            elif run.directory.path not in counted:
                cause = "repeats a seed" if run.curve else "was never evaluated"
                yield f"{where}, seed {run.config.seed}: {run.directory.path} {cause}, and is left out"
        if lacking := sorted(every_seed - {run.config.seed for run in group.runs}):
            yield f"{where}: missing seed {listed(lacking)}, which other methods have"
    for library in ("mujoco", "ogbench"):
        versions = {r.summary.get("versions", {}).get(library) for group in panel.groups for r in group.scored}
        if len(versions) > 1:
            yield f"{panel.task}: runs used different versions of {library}: {', '.join(sorted(map(str, versions)))}"
