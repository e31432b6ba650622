"""What to call each group: its method, how it departs from its recipe, and what else sets it apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from transitive_rl.analysis.grouping import TUNED, Group, Panel, pool, varying
from transitive_rl.analysis.runs import Run
from transitive_rl.identity.settings import Identity, departures

SIZES = ("budget", "train.", "network.")  # If every group has the same departure in these, the caption says it once.
CONDITIONS = (
    "data",
    "env.physics",
    "env.code",
    "eval.episodes",
    "eval.every",
    "eval.seed",
    "train.precision",
)  # Not of a recipe.
SHOWN_BY_METHOD = ("agent.name", "agent.implementation", "agent.n", "agent.expectile", "agent.goals.", "eval.planner")


def group_runs(runs: Sequence[Run]) -> list[Panel]:
    return labelled(pool(runs))


def labelled(by_task: Mapping[str, Sequence[Group]]) -> list[Panel]:
    # Again among the groups that have a score, so that a cancelled job does not rename them.
    shared = _label(by_task.values())
    if any(scored := [[group for group in groups if group.scored] for groups in by_task.values()]):
        shared = _label(scored)
    return [
        Panel(task, sorted(groups, key=lambda group: (group.order, group.label)), shared)
        for task, groups in by_task.items()
    ]


def differing(groups: Sequence[Group]) -> list[str]:
    return varying([group.settings for group in groups])


def label_without(group: Group, keys: Sequence[str]) -> str:
    """For all the groups that differ from this one only in these keys."""
    hidden = group.with_followers(keys)
    method = group.method_for_any_n if "agent.n" in keys else group.method
    return _text(method, {key: value for key, value in group.marks.items() if key not in hidden})


def _label(tasks: Iterable[Sequence[Group]]) -> str:
    """Returns what all the groups have in common, and is therefore in no label."""
    tasks = list(tasks)
    everyone = [group for groups in tasks for group in groups]
    marks = {id(group): _departures(group) for group in everyone}
    first, *others = [marks[id(group)] for group in everyone if group.recipe] or [{}]
    shared = {
        k: v for k, v in first.items() if (k.startswith(SIZES) or v == TUNED) and all(o.get(k) == v for o in others)
    }
    other_code = {group.agent for group in everyone if group.runs[0].summary.get("code", {}).get("edited")}
    codes = defaultdict(set)
    for group in everyone:  # A planner is more code, which its label already says.
        if "code" in group.settings:
            codes[group.agent, group.runs[0].config.plans_over].add(group.settings["code"])
    other_code |= {agent for (agent, _), found in codes.items() if len(found) > 1}
    for groups in tasks:
        unlike, same_times = differing(groups), len({group.runs[0].config.eval.times for group in groups}) == 1
        namesakes = defaultdict(list)
        for group in groups:
            keys = [*_sets_apart(group, unlike, same_times), *(["code"] if group.agent in other_code else [])]
            group.marks = {key: value for key, value in marks[id(group)].items() if key not in shared}
            group.marks |= {key: group.settings[key] for key in keys if key in group.settings}
            namesakes[_text(group.method, group.marks)].append(group)
        for alike in namesakes.values():
            rest = differing(alike)
            for group in alike:
                group.marks |= {key: group.settings[key] for key in rest if key in group.settings}
                group.label = _text(group.method, group.marks)
    return _listed(shared)


def _departures(group: Group) -> Identity:
    if not group.recipe:
        return {}
    changed = departures(group.settings, group.recipe)
    return {"budget": group.recipe.budget} | {key: value for key, (value, _) in changed.items()}


def _sets_apart(group: Group, unlike: Sequence[str], same_times: bool) -> list[str]:
    """Of the keys in which a task's groups are `unlike`, those that this one's recipe does not account for."""
    if group.recipe:
        keys = [key for key in unlike if key in CONDITIONS]
    else:  # Format 1 recorded no recipe, so nothing says which group is the unusual one.
        keys = [key for key in unlike if not key.startswith((*SHOWN_BY_METHOD, "code"))]
    if "train.steps" in unlike and same_times:
        keys = [key for key in keys if key != "eval.every" or group.runs[0].config.eval.every]  # It only follows.
    return keys


def _text(method: str, marks: Identity) -> str:
    return f"{method} ({_listed(marks)})" if marks else method


def _listed(marks: Identity) -> str:
    return ", ".join(f"{key.removeprefix('agent.')}={value}" for key, value in marks.items())
