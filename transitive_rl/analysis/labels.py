"""What to call each group: its method, how it departs from its recipe, and what else sets it apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from transitive_rl.analysis.grouping import Group, Panel, pool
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
    by_task = pool(runs)
    # Again among the groups that have a score, so that a cancelled job does not rename them.
    shared = _label(by_task.values())
    if any(scored := [[group for group in groups if group.scored] for groups in by_task.values()]):
        shared = _label(scored)
    return [
        Panel(task, sorted(groups, key=lambda group: (group.order, group.label)), shared)
        for task, groups in by_task.items()
    ]


def differing(groups: Sequence[Group]) -> list[str]:
    """The keys that have more than one value among the groups that have them."""
    keys = dict.fromkeys(key for group in groups for key in group.settings)
    return [key for key in keys if len({str(group.settings[key]) for group in groups if key in group.settings}) > 1]


def _label(tasks: Iterable[Sequence[Group]]) -> str:
    """Returns what all the groups have in common, and is therefore in no label."""
    tasks = list(tasks)
    everyone = [group for groups in tasks for group in groups]
    marks = {id(group): _departures(group) for group in everyone}
    first, *others = [marks[id(group)] for group in everyone if group.recipe] or [{}]
    shared = {k: v for k, v in first.items() if k.startswith(SIZES) and all(o.get(k) == v for o in others)}
    for groups in tasks:
        for group in groups:
            own = {key: value for key, value in marks[id(group)].items() if key not in shared}
            marks[id(group)] = own | {key: group.settings[key] for key in _sets_apart(group, groups, everyone)}
        namesakes = defaultdict(list)
        for group in groups:
            namesakes[_text(group.method, marks[id(group)])].append(group)
        for alike in namesakes.values():
            for group in alike:
                rest = {key: group.settings[key] for key in differing(alike) if key in group.settings}
                group.label = _text(group.method, marks[id(group)] | rest)
    return _listed(shared)


def _departures(group: Group) -> Identity:
    if not group.recipe:
        return {}
    changed = departures(group.settings, group.recipe)
    return {"budget": group.recipe.budget} | {key: value for key, (value, _) in changed.items()}


def _sets_apart(group: Group, neighbours: Sequence[Group], everyone: Sequence[Group]) -> list[str]:
    """The keys that its recipe does not account for, and in which it differs from other groups."""
    varying = differing(neighbours)
    if group.recipe:
        keys = [key for key in varying if key in CONDITIONS]
    else:  # Format 1 recorded no recipe, so nothing says which group is the unusual one.
        keys = [key for key in varying if not key.startswith((*SHOWN_BY_METHOD, "code"))]
    if "train.steps" in varying and len({other.runs[0].config.eval.times for other in neighbours}) == 1:
        keys = [key for key in keys if key != "eval.every" or group.runs[0].config.eval.every]  # It only follows.
    edited = group.runs[0].summary.get("code", {}).get("edited")
    if edited or "code" in differing([other for other in everyone if other.agent == group.agent]):
        keys.append("code")
    return [key for key in keys if key in group.settings]


def _text(method: str, marks: Identity) -> str:
    return f"{method} ({_listed(marks)})" if marks else method


def _listed(marks: Identity) -> str:
    return ", ".join(f"{key.removeprefix('agent.')}={value}" for key, value in marks.items())
