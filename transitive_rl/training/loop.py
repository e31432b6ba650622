"""The one training loop."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from transitive_rl.agents.algorithm import build_agent
from transitive_rl.agents.checks import unused_settings
from transitive_rl.config import Config
from transitive_rl.console import progress_bar, say
from transitive_rl.datasets.sources import obtain
from transitive_rl.datasets.window import Window
from transitive_rl.errors import Damaged, Diverged, Interrupted, UserError
from transitive_rl.policies.planner import choose_nodes
from transitive_rl.training.checkpoints import Checkpoints, as_arrays
from transitive_rl.training.devices import fastest_precision, find_devices, refuse_if_too_large
from transitive_rl.training.learner import Learner, State, input_scale
from transitive_rl.training.reporter import Reporter
from transitive_rl.training.reuse import reused_state
from transitive_rl.training.run_directory import RunDirectory, finished_steps
from transitive_rl.training.signals import deferred_signals

# A call cannot be interrupted, and on one core XLA holds memory for each of its updates until it returns.
SECONDS_PER_CALL = 0.5
MOST_UPDATES_PER_CALL = 100


@dataclass
class Stopwatch:
    """Time spent on updates and on waiting for their data, since the last row."""

    updates: int = 0
    seconds: float = 0.0
    waited: float = 0.0

    def metrics(self) -> dict[str, float]:
        if not self.updates:
            return {}
        return {"time/updates_per_second": self.updates / self.seconds, "time/data_wait": self.waited / self.seconds}


class Trainer:
    """Building one checks the device, the agent, the checkpoint and the data, and writes nothing to the run."""

    def __init__(self, config: Config, run: RunDirectory, resources: ExitStack, summary: dict[str, Any]) -> None:
        self._config, self._run, self._resources = config, run, resources
        self.devices = find_devices(config.train)
        resources.enter_context(jax.default_device(self.devices[0]))
        # OGBench's data may take hours to get, so it comes after the checks. Other environments' spaces depend on it.
        get_data = cache(partial(obtain, config, summary))
        self.spaces = config.environment.spaces or get_data().spaces
        self.unused = unused_settings(config, self.spaces)
        # A resumed run keeps the precision that it began in, on any hardware.
        fastest = "float32" if "train.precision" in self.unused else fastest_precision(self.devices[0])
        self.precision = (
            config.train.precision if config.train.precision != "auto" else summary.get("precision", fastest)
        )
        mesh = Mesh(np.array(self.devices), ("batch",))
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        self._learner = Learner(build_agent(config.with_precision(self.precision), self.spaces), config, mesh)
        shapes = self._learner.state_shapes()
        refuse_if_too_large(config, shapes, self.devices)
        self._checkpoints, self._finishes = Checkpoints(run.checkpoints, shapes), finished_steps(summary)
        self._kept_until = max(self._finishes, default=0)
        self._step, state = self._restore(summary.get("step", 0))
        if state is None and config.train.init_from:
            state = reused_state(self._learner, config)
        self.data = get_data()
        windows = partial(
            Window,
            size=config.data.window,
            interval=config.data.interval,
            seed=config.seed,
            placement=self._everywhere,
            load=self.data.load,
        )
        self._window = resources.enter_context(windows(self.data.files.shards))
        twin = self.data.files.validation
        self._validation = resources.enter_context(windows([twin])).at(0) if twin else None
        state = state or self._learner.init(input_scale(self._window.at(0), config.network.standardize))
        self._state = jax.device_put(state, self._everywhere)

    def train(self) -> None:
        """From the latest checkpoint to `train.steps`."""
        config, run = self._config, self._run
        plans = config.eval.planner == "graph"
        nodes = choose_nodes(self.data.load_first(), self.spaces.goal_columns, config.policy.chunk) if plans else None
        reporter = Reporter(config, run, self._learner, self._validation, nodes, self._resources)
        self._stopwatch, self._call_size, self._compiled = Stopwatch(), 1, False
        reported = self._rewind()
        with deferred_signals() as raise_if_signalled, progress_bar() as progress:
            bar = progress.add_task("Training", total=config.train.steps, completed=self._step)
            try:
                while True:
                    # First the losses, so that a diverged run is not saved. Then save, because evaluating takes long.
                    row = None
                    if not reported and self._step > self._kept_until and reporter.reports_at(self._step):
                        row = reporter.measure(self._state, self._window.at(self._step - 1), self._step)
                    if self._step % config.train.checkpoint_every == 0 or self._step == config.train.steps:
                        self._save()
                    if row:
                        row |= self._stopwatch.metrics()
                        reporter.report(self._state, self._window.at(self._step - 1), row, progress, raise_if_signalled)
                        self._stopwatch = Stopwatch()
                    raise_if_signalled()
                    if self._step >= config.train.steps:
                        return
                    self._advance()
                    reported = False
                    progress.update(bar, completed=self._step)
            except Diverged:
                raise
            except (Interrupted, UserError) as cause:  # A signal, a bad shard or a dead simulator.
                self._save()
                advice = " The same command resumes." if isinstance(cause, Interrupted) else ""
                say(f"Saved at step {self._step:,}.{advice}")
                raise

    def _restore(self, recorded_step: int) -> tuple[int, State | None]:
        if steps := self._checkpoints.steps:
            state = self._checkpoints.restore(steps[-1], "move the later ones away to resume from it")
            kept = f"; the results up to step {self._kept_until:,} are kept" if steps[-1] < self._kept_until else ""
            say(f"Resuming from step {steps[-1]:,}{kept}")
            return steps[-1], state
        if self._kept_until:
            raise Damaged(
                f"{self._run.path} finished at step {self._kept_until:,}, but has no checkpoint to go on from; "
                "restore its checkpoints folder, or train in another run_dir"
            )
        if recorded_step:
            say(f"The run had reached step {recorded_step:,}, but has no checkpoint, so it starts again")
        return 0, None

    def _rewind(self) -> bool:
        """Drop the rows that the checkpoint has not reached. Returns whether its own step is on record."""
        step = max(self._step, self._kept_until)
        rows = [row for row in self._run.read_rows() if row["step"] == step]
        reported = step == self._kept_until or any(
            "eval/success" in row or not self._config.evaluates_at(step) for row in rows
        )
        self._run.rewind(step if reported else step - 1)
        self._run.update_summary(step=step)
        return reported

    def _advance(self) -> None:
        """One call's worth of updates, stopping at the next step where something else is due."""
        config, start, stopwatch = self._config, self._step, self._stopwatch
        periods = (config.train.log_every, config.train.checkpoint_every, config.eval_every)
        due = [(start // period + 1) * period for period in periods]
        stop = int(min(*due, config.train.steps, self._window.next_change(start), start + self._call_size))
        started = time.perf_counter()
        dataset = self._window.at(start)
        loaded = time.perf_counter()
        self._state, finite = self._learner.update(self._state, dataset, start, stop)
        if not finite:
            raise Diverged(stop)
        finished = time.perf_counter()
        if self._compiled:
            stopwatch.updates += stop - start
            stopwatch.seconds += finished - started
            stopwatch.waited += loaded - started
        self._step, self._compiled = stop, True
        self._call_size = int(
            np.clip(SECONDS_PER_CALL * (stop - start) / (finished - loaded), 1, MOST_UPDATES_PER_CALL)
        )

    def _save(self) -> None:
        if self._step == 0 or self._step in self._checkpoints.steps:
            return
        # The last loss was computed before the last update, so the parameters need a check of their own.
        if not all(np.isfinite(array).all() for array in as_arrays(self._state).values()):
            raise Diverged(self._step)
        self._checkpoints.save(self._step, self._state)
        self._checkpoints.prune(self._config.train.keep_checkpoints, spared=self._finishes)
        self._run.update_summary(step=max(self._step, self._kept_until))
