"""Whether a command may continue the run in a directory: only if the score will be that of an unbroken run."""

from pathlib import Path
from typing import Any

from transitive_rl.config import Config, keys_with
from transitive_rl.datasets.sources import find_files, is_at_hand
from transitive_rl.envs.protocol import ORIGINAL
from transitive_rl.errors import UserError
from transitive_rl.identity.code import UNRECORDED, current_code, recorded_code, simulator_code
from transitive_rl.identity.settings import as_stored, differences, identity
from transitive_rl.schema import Role
from transitive_rl.training.origin import describe_origin
from transitive_rl.training.run_directory import RunDirectory

ELSEWHERE = "another run_dir or sweep_dir"


def check_resumable(run: RunDirectory, config: Config) -> dict[str, Any] | None:
    """The summary of the run that `config` would continue, or None if there is none. Refuses any other run."""
    if not run.summary_file.exists():
        ours = (run.config_file, run.metrics_file, run.picture_file, run.checkpoints)
        if taken := [path.name for path in ours if path.exists()]:
            raise UserError(f"{run.path} is not a run, but holds a {taken[0]}; choose another run_dir")
        return None
    summary = run.read_summary()
    if not run.config_file.exists() and not run.metrics_file.exists():  # Killed between its first two writes.
        return None
    stored = run.read_config()
    _check_settings(run, summary, stored, config)
    _check_origin(run, summary, stored, config)
    _check_code(run, summary, stored)
    _check_schedule(run, summary, stored, config)
    return summary


def is_finished(run: RunDirectory, config: Config) -> bool:
    """Whether `run` holds all that `config` asks for. Refuses a run that `config` could not continue."""
    summary = check_resumable(run, config)
    if not summary or summary["status"] != "finished" or summary["step"] != config.train.steps:
        return False
    run.check_complete(config)
    if run.read_config().data.place != config.data.place or is_at_hand(config):  # A finished run outlives its data.
        check_data(run, find_files(config).identity)
    return True


def check_data(run: RunDirectory, dataset: dict[str, Any]) -> None:
    stored = run.read_summary()["dataset"]
    if dataset["fingerprint"] != stored["fingerprint"]:
        raise UserError(
            f"{run.path} was trained on other data ({stored['rows']:,} rows, then in {stored['path']}) than "
            f"{dataset['path']} holds now; give that data with data.path=, or choose another run"
        )


def changed_modules(summary: dict[str, Any], stored: Config) -> list[str]:
    """Those that decide the run's results, and are not as they were when it began."""
    then = recorded_code(stored, summary)
    if then["fingerprint"] == UNRECORDED:
        return []
    return sorted({name for name, _ in then["modules"].items() ^ current_code(stored)["modules"].items()})


def _check_settings(run: RunDirectory, summary: dict[str, Any], stored: Config, config: Config) -> None:
    # An agent's option that has a default is only in the config that gives it.
    options = [f"agent.{key}" for each in (stored, config) for key in each.agent.model_extra or {}]
    options = options if stored.agent.implementation == config.agent.implementation else []

    def described(config: Config) -> dict[str, Any]:
        found = dict.fromkeys(options) | identity(config, summary) | {"seed": config.seed}
        return found | {"eval.seed": config.episode_seed} if "eval.seed" in found else found

    # A decaying learning rate is laid out over the whole run, so such a run cannot be made longer.
    free = {"code", *keys_with(Role.SCHEDULE)} - ({"train.steps"} if config.train.cosine_decay else set())
    then = described(stored)
    if changed := {key: pair for key, pair in differences(then, described(config)).items() if key not in free}:
        raise UserError(f"{run.path} holds a run with {as_stored(changed)}; use those values, or another run_dir")
    if then["env.physics"] != ORIGINAL:
        raise UserError(
            f"{run.path} was scored with {then['env.physics']}, whose physics differ from OGBench's; "
            f"score it again with trl-evaluate, or train anew in {ELSEWHERE}"
        )


def _check_origin(run: RunDirectory, summary: dict[str, Any], stored: Config, config: Config) -> None:
    path, then = config.train.init_from, summary.get("origin")
    if not path or (path == stored.train.init_from and not Path(path).exists()):  # A run outlives its origin too.
        return
    now = describe_origin(path)
    if not then or (then["name"], then["seed"]) != (now["name"], now["seed"]):
        began = f"seed {then['seed']} of {then['name']}, then in {then['path']}" if then else "random networks"
        raise UserError(f"{run.path} started from {began}, and not from what {path} holds now; use {ELSEWHERE}")


def _check_code(run: RunDirectory, summary: dict[str, Any], stored: Config) -> None:
    simulator = [stored.env.name] if summary.get("simulator_code") != simulator_code(stored) else []
    if changed := [*changed_modules(summary, stored), *simulator]:
        raise UserError(
            f"{run.path} was trained by other code: {', '.join(changed)} changed; put it back, or use {ELSEWHERE}"
        )


def _check_schedule(run: RunDirectory, summary: dict[str, Any], stored: Config, config: Config) -> None:
    reached = summary["step"]
    if config.train.steps < reached:
        raise UserError(
            f"{run.path} is already at step {reached}, past train.steps={config.train.steps}; "
            "raise it, or choose another run_dir"
        )
    evaluated = {row["step"] for row in run.read_rows("eval/success")}
    if config.scored_steps == stored.scored_steps:
        return
    missed = [step for step in config.scored_steps if step < reached and step not in evaluated]
    if missed or (summary["status"] == "finished" and config.train.steps == reached):
        raise UserError(
            f"{run.path} is at step {reached}, too late to be scored at steps {config.scored_steps}; "
            f"keep its evaluations with eval.every={stored.eval_every}, or choose another run_dir"
        )
