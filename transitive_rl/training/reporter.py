"""What a run records at a step: losses, and now and then an evaluation."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import jax
from rich.progress import Progress

from transitive_rl.atomic import write_json
from transitive_rl.config import Config
from transitive_rl.console import say
from transitive_rl.datasets.sampler import Dataset
from transitive_rl.envs.maze import read_maze
from transitive_rl.errors import Diverged
from transitive_rl.evaluation.diagnostics import ValueDiagnostics
from transitive_rl.evaluation.evaluator import Evaluation
from transitive_rl.evaluation.picture import draw_rollouts
from transitive_rl.evaluation.planner import GraphPlanner
from transitive_rl.evaluation.policy import AgentEvaluator
from transitive_rl.evaluation.true_distance import has_true_distance
from transitive_rl.evaluation.value_plots import draw_values
from transitive_rl.evaluation.video import film_episodes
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
        planner: GraphPlanner | None,
        resources: ExitStack,
    ) -> None:
        self._config, self._run, self._learner = config, run, learner
        self._validation, self._planner = validation, planner
        self._evaluator = resources.enter_context(
            AgentEvaluator(learner.agent, config.env, config.eval, config.episode_seed)
        )
        diagnosable = learner.agent.has_values and has_true_distance(config.env.task)
        self._diagnostics = ValueDiagnostics(learner.agent) if diagnosable else None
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
            for planner in [None, self._planner] if self._planner else [None]:
                evaluation = self._evaluator.evaluate_agent(params, scale, planner, progress, raise_if_signalled)
                row = row | evaluation.metrics
                media += self._store(evaluation, step, raise_if_signalled)
            if self._diagnostics:
                values = self._diagnostics.measure(params, scale, self._validation or dataset, self._validation is None)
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
        config, run, task = self._config, self._run, self._config.env.task

        def place(path: Path) -> Path:
            return with_planner(path) if evaluation.planned else path

        write_json(place(run.episodes_file(step)), evaluation.record(step=step, eval_seed=config.episode_seed))
        media = film_episodes(
            evaluation, task, config.episode_seed, config.eval.videos, run.videos(step), raise_if_signalled
        )
        if task.has_maze:
            draw_rollouts(evaluation, read_maze(task), run.title(step), place(run.picture_file))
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
