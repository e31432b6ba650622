"""Training a config in its run directory: starting, resuming, or finding it finished."""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from transitive_rl.config import Config, differences
from transitive_rl.console import say
from transitive_rl.datasets.collection import data_label, open_collection
from transitive_rl.datasets.sources import obtain
from transitive_rl.training.provenance import provenance
from transitive_rl.training.run_directory import RunDirectory


def train(config: Config, notes: Sequence[str] = ()) -> RunDirectory:
    """Returns the finished run. A refused config or dataset leaves no run behind. `notes` are said at the start."""
    run = RunDirectory.of(config)
    with ExitStack() as resources:
        existed, summary = run.path.exists(), None
        if existed:
            resources.enter_context(run.lock())
            summary = run.check_resumable(config)
            if is_finished(run, config):
                say("This run is already finished.")
                return run

        # JAX takes a second to import and the loop's libraries another, so each waits for the checks before it.
        from transitive_rl.agents.algorithm import build_agent

        build_agent(config)
        from transitive_rl.training.loop import Trainer

        trainer = Trainer(config, run, resources, summary or {})
        if not existed:
            resources.enter_context(run.lock())
        data = trainer.data
        facts = {"device": trainer.devices[0].device_kind, "device_count": len(trainer.devices)}
        facts |= {"precision": trainer.precision, **provenance()}
        _begin(run, config, {"name": config.env.name, **data.identity}, facts)
        say(
            "\n".join(
                [f"{config.agent.label} on {config.env.name}, {config.env.goals} goals, seed {config.seed}", *notes]
            )
        )
        say(f"Data: {data_label(data.identity)} in {data.path}")
        say(f"Training on {len(trainer.devices)} × {facts['device']}, precision {trainer.precision}, in {run.path}")
        try:
            trainer.train()
        except Exception as error:
            run.update_summary(status="failed", error=str(error))
            raise
        last = run.read_rows()[-1]
        scores = {"success": last.get("eval/success"), "planner_success": last.get("planner/success")}
        run.update_summary(status="finished", step=config.train.steps, **scores)
    return run


def is_finished(run: RunDirectory, config: Config) -> bool:
    """Whether `run` holds all that `config` asks for. Refuses a run that `config` could not continue."""
    summary = run.check_resumable(config)
    if not summary or summary["status"] != "finished" or summary["step"] != config.train.steps:
        return False
    if differences(run.read_config(), config, ignore=()).keys() & {"data.path", "data.source"}:
        run.check_data(obtain(config.data, config.env.task).identity)
    elif config.data.path and Path(config.data.path).exists():  # A finished run outlives its data.
        run.check_data(open_collection(Path(config.data.path)).identity)
    return True


def _begin(run: RunDirectory, config: Config, dataset: dict[str, Any], facts: dict[str, Any]) -> None:
    summary = run.check_resumable(config)
    if summary is None:
        run.update_summary(status="running", step=0, success=None, wandb_id=secrets.token_hex(6), earlier_setups=[])
    else:
        run.check_data(dataset)
        if (earlier := {key: summary[key] for key in facts}) != facts:
            run.update_summary(earlier_setups=[*summary["earlier_setups"], {"until_step": summary["step"], **earlier}])
    run.update_summary(status="running", success=None, planner_success=None, error=None, dataset=dataset, **facts)
    run.write_config(config)
