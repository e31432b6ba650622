"""Writing a run's rows and checkpoints in the order of their steps.

Training goes on during an evaluation, but what it produces meanwhile is written only after that evaluation's row. So a
run that is killed has no checkpoint past an evaluation that it lacks.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from transitive_rl.config import Config
from transitive_rl.console import notices
from transitive_rl.errors import Damaged, Diverged
from transitive_rl.training.checkpoints import Checkpoints, as_arrays
from transitive_rl.training.examiner import Result
from transitive_rl.training.learner import State
from transitive_rl.training.run_directory import Row, RunDirectory, finished_steps
from transitive_rl.training.tracking import Tracker

MOST_SECONDS_AHEAD = 300  # Of an evaluation. A signal loses that much training, which a Slurm job must outlast.


class Awaited(NamedTuple):
    row: Row
    state: State
    result: Future[Result]
    deadline: float


class Recorder:
    def __init__(
        self, config: Config, run: RunDirectory, summary: dict[str, Any], shapes: State, say: Callable[[str], None]
    ) -> None:
        self._config, self._run, self._say, self._recorded_step = config, run, say, summary.get("step", 0)
        self._checkpoints, self._finishes = Checkpoints(run.checkpoints, shapes), finished_steps(summary)
        self._kept_until = max(self._finishes, default=0)
        self._awaited: Awaited | None = None
        self._postponed: list[Callable[[], None]] = []
        self._holds_checkpoint = False

    def restore(self) -> tuple[int, State | None]:
        """The latest checkpoint."""
        if steps := self._checkpoints.steps:
            state = self._checkpoints.restore(steps[-1], "move the later ones away to resume from it")
            kept = f"; the results up to step {self._kept_until:,} are kept" if steps[-1] < self._kept_until else ""
            self._say(f"Resuming from step {steps[-1]:,}{kept}")
            return steps[-1], state
        if self._kept_until:
            raise Damaged(
                f"{self._run.path} finished at step {self._kept_until:,}, but has no checkpoint to go on from; "
                "restore its checkpoints folder, or train in another run_dir"
            )
        if self._recorded_step:
            self._say(f"The run had reached step {self._recorded_step:,}, but has no checkpoint, so it starts again")
        return 0, None

    def start(self, step: int, tracker: Tracker) -> None:
        """Drop the rows that the checkpoint of `step` has not reached."""
        step, self._tracker = max(step, self._kept_until), tracker
        rows = [row for row in self._run.read_rows() if row["step"] == step]
        on_record = step == self._kept_until or any(
            "eval/success" in row or not self._config.evaluates_at(step) for row in rows
        )
        self._complete_until = step if on_record else step - 1
        self._run.rewind(self._complete_until)
        self._run.update_summary(step=step)

    def wants_row(self, step: int) -> bool:
        train = self._config.train
        due = step % train.log_every == 0 or step == train.steps or self._config.evaluates_at(step)
        return due and step > self._complete_until

    def wants_checkpoint(self, step: int) -> bool:
        return step % self._config.train.checkpoint_every == 0 or step == self._config.train.steps

    def add_row(self, row: Row) -> None:
        if self._awaited:
            self._postponed.append(partial(self._write, row))
        else:
            self._write(row)

    def add_evaluated_row(self, row: Row, state: State, evaluate: Callable[[State], Future[Result]]) -> None:
        """`evaluate` gets a copy of the state. Call `catch_up` first: one evaluation is awaited at a time."""
        assert not self._awaited
        state = _copied(state)
        self._awaited = Awaited(row, state, evaluate(state), time.monotonic() + MOST_SECONDS_AHEAD)

    def add_checkpoint(self, step: int, state: State) -> None:
        if self._holds_checkpoint:  # Each one that waits takes memory.
            self.catch_up()
        if self._awaited:
            self._postponed.append(partial(self._save, step, _copied(state)))
            self._holds_checkpoint = True
        else:
            self._save(step, state)

    @property
    def is_behind(self) -> bool:
        return self._awaited is not None

    def catch_up(self, wait: bool = True) -> None:
        """Write the awaited row, and what came after it. Raises what the evaluation raised."""
        if not self._awaited or not (wait or self._awaited.result.done() or time.monotonic() > self._awaited.deadline):
            return
        row, (metrics, media) = self._awaited.row, self._awaited.result.result()
        postponed, self._awaited, self._postponed, self._holds_checkpoint = self._postponed, None, [], False
        self._write(row | metrics, media)
        for write in postponed:
            write()

    def save_last(self, step: int, state: State) -> int:
        """Save this state or, if an evaluation does not end well, the one that it was of. Returns the step saved."""
        if self._awaited and self._awaited.result.exception():
            step, state = int(self._awaited.row["step"]), self._awaited.state
        else:
            self.catch_up()
        self._save(step, state)
        return step

    def _write(self, row: Row, media: Sequence[Path] = ()) -> None:
        self._run.append_row(row)
        self._tracker.log(row, media)
        if "eval/success" in row or not notices.is_terminal:
            self._say(_progress_line(row, self._config.train.steps))

    def _save(self, step: int, state: State) -> None:
        if step == 0 or step in self._checkpoints.steps:
            return
        # The last loss was computed before the last update, so the parameters need a check of their own.
        if not all(np.isfinite(array).all() for array in as_arrays(state).values()):
            raise Diverged(step)
        self._checkpoints.save(step, state)
        self._checkpoints.prune(self._config.train.keep_checkpoints, spared=self._finishes)
        self._run.update_summary(step=max(step, self._kept_until))


def _copied(state: State) -> State:
    return jax.device_put(state, may_alias=False)


def _progress_line(row: Row, steps: int) -> str:
    formats = {
        "train/loss": "loss {:.4f}",
        "time/updates_per_second": "{:,.1f} updates/s",
        "eval/success": "success {:.1%}",
        "planner/success": "with the planner {:.1%}",
    }
    parts = [text.format(row[key]) for key, text in formats.items() if key in row]
    return "   ".join([f"step {row['step']:>{len(f'{steps:,}')},} of {steps:,}", *parts])
