"""`trl-dashboard`: a wandb workspace that compares TRL with TD-n."""

import argparse
import importlib.util
from collections.abc import Sequence
from typing import Any

from transitive_rl.cli.terminal import plain_errors
from transitive_rl.console import results
from transitive_rl.envs.ogbench.catalog import TASK_IDS
from transitive_rl.errors import UserError

SECTIONS = {
    "Success": ["eval/success", *(f"eval/success_task{task}" for task in TASK_IDS)],
    "Values": ["values/rank_correlation", "values/distance_error", "validation/distance_ratio"],
    "Losses": [f"{part}/{name}_loss" for name in ("value", "distill", "policy") for part in ("train", "validation")],
    "Speed": ["time/updates_per_second", "time/data_wait", "time/evaluation_seconds"],
}


def build_workspace(entity: str, project: str, task: str | None) -> Any:
    """Lines are grouped by wandb's `group`, which only runs that differ in nothing but their seed share."""
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces

    def plot(metric: str) -> Any:
        return panels.LinePlot(title=metric, x="step", y=[metric], groupby_aggfunc="mean", groupby_rangefunc="minmax")

    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="TRL against TD-n" + f" on {task}" * bool(task),
        sections=[
            workspaces.Section(name=name, panels=[plot(metric) for metric in metrics], is_open=True)
            for name, metrics in SECTIONS.items()
        ],
        settings=workspaces.WorkspaceSettings(x_axis="step", max_runs=50),
        runset_settings=workspaces.RunsetSettings(
            groupby=[workspaces.Metric("Group")],
            filters=workspaces.And(workspaces.Config("task") == task) if task else "",
        ),
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="trl-dashboard", description="Save a TRL against TD-n workspace in wandb.")
    parser.add_argument("--entity", required=True, help="your wandb user or team")
    parser.add_argument("--project", default="transitive-rl")
    parser.add_argument("--task", help="show only this dataset, such as puzzle-4x5-play-v0")
    arguments = parser.parse_args(argv)
    with plain_errors():
        if not importlib.util.find_spec("wandb_workspaces"):
            raise UserError("this needs the `dashboard` extra: uv run --extra dashboard trl-dashboard ...")
        import wandb

        if not wandb.login(prompt=False, verify=False):
            raise UserError("wandb is offline or not logged in; run `wandb login`")
        workspace = build_workspace(arguments.entity, arguments.project, arguments.task)
        try:
            results.print(workspace.save().url)
        except Exception as error:
            raise UserError(f"wandb did not save the workspace ({error}); check --entity and --project") from error
