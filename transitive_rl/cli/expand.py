"""From the arguments of `train.py -m` to a list of distinct, checked jobs."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from hydra import compose
from hydra.core.global_hydra import GlobalHydra

from transitive_rl.cli.compose import choices_of, hydra_errors, load_config, own_hydra, parse_overrides, recipe_notes
from transitive_rl.config import Config
from transitive_rl.errors import UserError
from transitive_rl.sweeps.job import Job


def launch_overrides(overrides: Sequence[str]) -> list[str]:
    """The arguments that concern the sweep as a whole."""
    chosen = [o for o in overrides if o.lstrip("+~").startswith(("hydra.", "hydra/", "launcher=", "experiment="))]
    if swept := [override.input_line for override in parse_overrides(chosen) if override.is_sweep_override()]:
        raise UserError(f"{swept[0]}: this applies to the whole sweep; give one value")
    return chosen


def expand(overrides: Sequence[str]) -> list[Job]:
    """Every combination of the swept values. A key that only some of the agents have does not repeat the others."""
    combinations = _combinations(overrides)
    varying = [len(set(column)) > 1 for column in zip(*combinations, strict=True)]
    agent_keys = _agent_keys(combinations)
    # `experiment=td_n agent=trl,mc` leaves the preset's n with no agent to apply to. A typed n would be a mistake.
    optional = set().union(*agent_keys.values(), {"agent.n"} - set(map(_key, overrides)))
    jobs: dict[Path, Job] = {}
    seen, notes = set(), {}
    for combination in combinations:
        foreign = optional - agent_keys[_agent_of(combination)]
        kept = {o: varies for o, varies in zip(combination, varying, strict=True) if _key(o) not in foreign}
        if tuple(kept) in seen:
            continue
        seen.add(tuple(kept))
        name = " ".join(override for override, varies in kept.items() if varies) or "the only run"
        try:
            config = load_config(list(kept))
        except UserError as error:
            raise UserError(f"{name}: {error}" if any(varying) else str(error)) from None
        if (unseeded := tuple(override for override in kept if _key(override) != "seed")) not in notes:
            notes[unseeded] = tuple(recipe_notes(unseeded, config))
        job = Job.of(config, name, notes[unseeded])
        first = jobs.setdefault(job.run.path, job)
        if first.config != config:
            remedy = (
                "use sweep_dir= and not run_dir=" if config.run_dir else "they are one experiment, so give one value"
            )
            raise UserError(f"[{first.name}] and [{name}] would share {job.run.path}; {remedy}")
    return list(jobs.values())


def _combinations(overrides: Sequence[str]) -> list[tuple[str, ...]]:
    with hydra_errors(), own_hydra():
        preset = compose("train", launch_overrides(overrides), return_hydra_config=True).hydra.sweeper.params or {}
        lines = [*(f"{key}={values}" for key, values in preset.items()), *overrides]
        # A typed key replaces the preset's.
        parsed = {o.get_key_element(): o for o in parse_overrides(lines, GlobalHydra.instance().config_loader())}
        axes = {
            key: [f"{key}={value}" for value in override.sweep_string_iterator()]
            if override.is_sweep_override()
            else [str(override.input_line)]
            for key, override in parsed.items()
        }
    if empty := [key for key, values in axes.items() if not values]:
        raise UserError(f"{parsed[empty[0]].input_line} has no values; give at least one")
    # Seeds change slowest, so that a sweep in progress already shows every method.
    return list(itertools.product(*(axes[key] for key in sorted(axes, key=lambda key: key != "seed"))))


def _agent_keys(combinations: Sequence[Sequence[str]]) -> dict[str, set[str]]:
    """The keys that each agent of the sweep adds."""
    shared = [override for override in launch_overrides(combinations[0]) if _key(override) == "hydra.searchpath"]
    configs: dict[str, Config] = {
        agent: load_config([*shared, f"agent={agent}"]) for agent in set(map(_agent_of, combinations))
    }
    return {agent: {f"agent.{key}" for key in config.agent.model_extra or {}} for agent, config in configs.items()}


def _agent_of(combination: Sequence[str]) -> str:
    return choices_of([override for override in combination if _key(override) == "agent"]).get("agent", "trl")


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+")
