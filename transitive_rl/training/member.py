"""One run while it trains: its lock, and its summary from the start to the end."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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


class Member:
    """Of a pack. A run alone is a pack of one. Nothing is written before `begin`."""

    def __init__(self, config: Config, on_failure: Callable[[Exception], None], name: str = "") -> None:
        """The `name` starts each line that it prints."""
        self.config, self.run, self._on_failure, self._name = config, RunDirectory.of(config), on_failure, name
        self.resources = ExitStack()  # Closed as soon as this run ends.
        self.active, self._locked, self._begun = True, False, False

    def say(self, message: str) -> None:
        say(f"[{self._name}] {message}" if self._name else message)

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
        """An error in the block ends this run, and no other."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def open(self) -> None:
        """Check that the config may train in its directory."""
        from transitive_rl.agents.checks import agent_class

        config, run = self.config, self.run
        agent_class(config)  # Says what is wrong with its name, before its code is looked for.
        if run.path.exists():
            self._lock()
        if is_finished(run, config):
            self.say("This run is already finished.")
            self.close()
            return
        # Before the data, which may take hours in which the files are edited.
        self._facts: dict[str, Any] = {"code": current_code(config), "simulator_code": simulator_code(config)}
        summary, origin = check_resumable(run, config) or {}, config.train.init_from
        self._facts["origin"] = summary.get("origin") or (origin and describe_origin(origin))
        self.summary = summary | {"origin": self._facts["origin"]}

    def begin(self, facts: dict[str, Any], setup: dict[str, Any]) -> None:
        """Mark it as running. `facts` decide its results; the `setup` may change when it resumes."""
        config, facts = self.config, self._facts | facts
        self._lock()
        _write_beginning(self.run, config, facts, setup | provenance(config.agent.implementation))
        self._begun = True
        self.say(f"{config.agent.label} on {config.env.name}, {config.env.goals} goals, seed {config.seed}")
        for note in recipe_notes(config, facts):
            self.say(note)
        self.say(f"Data: {data_label(facts['dataset'])} in {config.data.minari or facts['dataset']['path']}")
        devices = f"{setup['device_count']} × {setup['device']}"
        self.say(f"Training on {devices}, precision {setup['precision']}, in {self.run.path}")

    def finish(self) -> None:
        last = self.run.read_rows()[-1]
        scores = {"success": last.get("eval/success"), "planner_success": last.get("planner/success")}
        self.run.update_summary(status="finished", step=self.config.train.steps, **scores)
        self.close()

    def fail(self, error: Exception) -> None:
        if self._begun:
            with suppress(OSError, UserError):  # The disk may be full, or the summary damaged.
                self.run.update_summary(status="failed", error=plain_message(error) or str(error))
        self.close()
        self._on_failure(error)

    def close(self) -> None:
        self.active = False
        self.resources.close()

    def _lock(self) -> None:
        if not self._locked:
            self.resources.enter_context(self.run.lock())
            self._locked = True


def recipe_notes(config: Config, record: dict[str, Any]) -> list[str]:
    """Which recipe the run follows, and what the user changed in it."""
    if not (recipe := config.recipe):
        return []
    changed = changes(identity(config, record), recipe)
    if "train.steps" in changed and not config.eval.every:  # It only followed.
        changed.pop("eval.every", None)
    listed = ", ".join(f"{key}={new} (from {old})" for key, (new, old) in changed.items())
    return [f"Recipe: env={recipe.env} budget={recipe.budget}", *([f"Changed: {listed}"] if changed else [])]


def _write_beginning(run: RunDirectory, config: Config, facts: dict[str, Any], setup: dict[str, Any]) -> None:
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
