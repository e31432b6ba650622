"""Training a config in its run directory: starting, resuming, or finding it finished."""

import secrets
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any

from transitive_rl.config import Config
from transitive_rl.console import say
from transitive_rl.datasets.collection import data_label
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError, plain_message
from transitive_rl.identity.code import current_code, recorded_code, simulator_code
from transitive_rl.identity.settings import changes, identity
from transitive_rl.training.origin import describe_origin
from transitive_rl.training.provenance import provenance
from transitive_rl.training.resuming import check_data, check_resumable, is_finished
from transitive_rl.training.run_directory import RunDirectory


def train(config: Config) -> RunDirectory:
    """Returns the finished run. A refused config, dataset or checkpoint leaves the directory as it was."""
    # JAX takes a second to import, and the loop's libraries another, so each waits for the checks before it.
    from transitive_rl.agents.checks import unused_settings

    unused_before = unused_settings(config)
    run = RunDirectory.of(config)
    with ExitStack() as resources:
        if existed := run.path.exists():
            resources.enter_context(run.lock())
        if is_finished(run, config):
            say("This run is already finished.")
            return run
        from transitive_rl.training.loop import Trainer

        # Before the data, which may take hours in which the files are edited.
        facts: dict[str, Any] = {"code": current_code(config), "simulator_code": simulator_code(config)}
        summary = check_resumable(run, config) or {}
        facts["origin"] = summary.get("origin") or (config.train.init_from and describe_origin(config.train.init_from))
        trainer = Trainer(config, run, resources, summary | {"origin": facts["origin"]})
        _refuse_unread(config, {key: why for key, why in trainer.unused.items() if key not in unused_before})
        if not existed:
            resources.enter_context(run.lock())
        device, data = trainer.devices[0].device_kind, trainer.data.files.identity
        setup = {"device": device, "device_count": len(trainer.devices), "precision": trainer.precision}
        facts |= {"dataset": {"name": config.env.name, **data}, "unused": sorted(trainer.unused)}
        _begin(run, config, facts | {"spaces": asdict(trainer.spaces)}, setup | provenance(config.agent.implementation))
        say(f"{config.agent.label} on {config.env.name}, {config.env.goals} goals, seed {config.seed}")
        for note in recipe_notes(config, facts):
            say(note)
        say(f"Data: {data_label(data)} in {config.data.minari or data['path']}")
        say(f"Training on {len(trainer.devices)} × {device}, precision {trainer.precision}, in {run.path}")
        try:
            trainer.train()
        except Exception as error:
            with suppress(OSError):  # The disk may be full.
                run.update_summary(status="failed", error=plain_message(error) or str(error))
            raise
        last = run.read_rows()[-1]
        scores = {"success": last.get("eval/success"), "planner_success": last.get("planner/success")}
        run.update_summary(status="finished", step=config.train.steps, **scores)
    return run


def recipe_notes(config: Config, record: dict[str, Any]) -> list[str]:
    """Which recipe the run follows, and what the user changed in it."""
    if not (recipe := config.recipe):
        return []
    changed = changes(identity(config, record), recipe)
    if "train.steps" in changed and not config.eval.every:  # It only followed.
        changed.pop("eval.every", None)
    listed = ", ".join(f"{key}={new} (from {old})" for key, (new, old) in changed.items())
    return [f"Recipe: env={recipe.env} budget={recipe.budget}", *([f"Changed: {listed}"] if changed else [])]


def _refuse_unread(config: Config, unread: dict[str, str]) -> None:
    """For the settings that only the data showed to have no effect."""
    for key, (value, _) in (changes(identity(config, {}), config.recipe) if config.recipe else {}).items():
        if key in unread:
            raise UserError(f"{key}={value}: {unread[key]}; remove it")


def _begin(run: RunDirectory, config: Config, facts: dict[str, Any], setup: dict[str, Any]) -> None:
    """Write the summary in one go, so that a kill cannot leave half of it."""
    summary = check_resumable(run, config)  # Again, because another process may have come first.
    fields = {"status": "running", "success": None, "planner_success": None, "error": None, **facts, **setup}
    if config.recipe and not (summary and "recipe" in summary):
        fields["recipe"] = config.recipe.model_dump()
    if summary is None:
        fields |= {"step": 0, "wandb_id": secrets.token_hex(6), "earlier_setups": []}
    else:
        check_data(run, facts["dataset"])
        if "spaces" in summary and Spaces.from_record(summary["spaces"]) != Spaces(**facts["spaces"]):
            raise UserError(f"{run.path} began with other spaces than {config.env.name} has now; use another run_dir")
        fields["code"] = recorded_code(config, summary)
        if (earlier := {key: summary.get(key) for key in setup}) != setup:
            fields["earlier_setups"] = [*summary["earlier_setups"], {"until_step": summary["step"], **earlier}]
        if summary["status"] == "finished":
            result = {key: summary.get(key) for key in ("step", "success", "planner_success")}
            fields["earlier_results"] = [*summary.get("earlier_results", []), result]
    run.update_summary(**fields)
    run.write_config(config)
