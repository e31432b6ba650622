"""What a run records at a step: losses, and now and then an evaluation."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import jax
from rich.progress import Progress

from transitive_rl.agents.actor import Actor
from transitive_rl.atomic import write_json
from transitive_rl.config import Config
from transitive_rl.console import say
from transitive_rl.datasets.sampler import Dataset
from transitive_rl.errors import Diverged
from transitive_rl.evaluation.diagnostics import ValueDiagnostics
from transitive_rl.evaluation.evaluator import Evaluation, Evaluator
from transitive_rl.evaluation.picture import draw_rollouts
from transitive_rl.evaluation.scoring import evaluate_actor
from transitive_rl.evaluation.value_plots import draw_values
from transitive_rl.evaluation.video import film_episodes
from transitive_rl.policies.planner import Nodes
from transitive_rl.training.learner import Learner, State
from transitive_rl.training.run_directory import Row, RunDirectory, with_planner
from transitive_rl.training.tracking import Tracker


class Reporter:
    """Opens the simulators and wandb; `resources` closes them."""

    def __init__(
        self,
        config: Config,
        run: RunDirectory,
        learner: Learner,
        validation: Dataset | None,
        nodes: Nodes | None,
        resources: ExitStack,
    ) -> None:
        self._config, self._run, self._learner = config, run, learner
        self._validation, self._nodes, self._environment = validation, nodes, config.environment
        if config.eval.episodes:
            evaluator = Evaluator(self._environment, learner.agent.spaces, config.eval, config.episode_seed)
            self._evaluator = resources.enter_context(evaluator)
        diagnosable = learner.agent.has_values and self._environment.knows_distances
        self._diagnostics = ValueDiagnostics(self._environment) if diagnosable else None
        self._tracker = resources.enter_context(Tracker(config, run))

    def reports_at(self, step: int) -> bool:
        return (
            step % self._config.train.log_every == 0
            or step == self._config.train.steps
            or self._config.evaluates_at(step)
        )

    def measure(self, state: State, dataset: Dataset, step: int) -> Row:
        row: Row = {"step": step}
        for prefix, data in {"train": dataset, "validation": self._validation}.items():
            if data is not None:
                row |= {f"{prefix}/{name}": value for name, value in self._learner.measure(state, data, step).items()}
        if not all(map(math.isfinite, row.values())):
            raise Diverged(step)
        return row

    def report(
        self, state: State, dataset: Dataset, row: Row, progress: Progress, raise_if_signalled: Callable[[], None]
    ) -> None:
        """Evaluate if it is time to, then write the row. It goes last: once it is there, the step is on record."""
        step, run, media = int(row["step"]), self._run, []
        if self._config.evaluates_at(step):
            started = time.perf_counter()
            # Acting is too small a job to split over devices.
            params, scale = jax.tree.map(lambda leaf: leaf.addressable_data(0), (state.params, state.scale))
            actor = Actor(self._learner.agent, params, scale)
            for nodes in [None, self._nodes] if self._nodes else [None]:
                evaluation = evaluate_actor(self._evaluator, actor, nodes, progress, raise_if_signalled)
                row = row | evaluation.metrics
                media += self._store(evaluation, step, raise_if_signalled)
            if self._diagnostics:
                values = self._diagnostics.measure(actor, self._validation or dataset, self._validation is None)
                write_json(run.values_file(step), values)
                draw_values(values, run.title(step), run.values_picture_file)
                row |= {f"values/{name}": value for name, value in values["overall"].items() if value is not None}
                media.append(run.values_picture_file)
            row["time/evaluation_seconds"] = time.perf_counter() - started
        run.append_row(row)
        self._tracker.log(row, media)
        if "eval/success" in row or not progress.console.is_terminal:
            say(_progress_line(row, self._config.train.steps))

    def _store(self, evaluation: Evaluation, step: int, raise_if_signalled: Callable[[], None]) -> list[Path]:
        config, run, environment, spaces = self._config, self._run, self._environment, self._learner.agent.spaces

        def place(path: Path) -> Path:
            return with_planner(path) if evaluation.planned else path

        write_json(place(run.episodes_file(step)), evaluation.record(step=step, eval_seed=config.episode_seed))
        media = film_episodes(
            evaluation,
            environment,
            spaces,
            config.episode_seed,
            config.eval.videos,
            run.videos(step),
            raise_if_signalled,
        )
        if environment.has_maze:
            draw_rollouts(evaluation, environment.maze(), run.title(step), place(run.picture_file))
            media.append(place(run.picture_file))
        return media


def _progress_line(row: Row, steps: int) -> str:
    formats = {
        "train/loss": "loss {:.4f}",
        "time/updates_per_second": "{:,.1f} updates/s",
        "eval/success": "success {:.1%}",
        "planner/success": "with the planner {:.1%}",
    }
    parts = [text.format(row[key]) for key, text in formats.items() if key in row]
    return "   ".join([f"step {row['step']:>{len(f'{steps:,}')},} of {steps:,}", *parts])
