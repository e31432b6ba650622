"""`train.py -m`: check every job, hand them to a Hydra launcher, and report on them."""

import contextlib
import os
import shlex
import signal
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hydra import compose
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig
from rich import box
from rich.table import Table

from transitive_rl.cli.compose import hydra_errors, own_hydra
from transitive_rl.cli.expand import expand, launch_overrides
from transitive_rl.console import notices, results, say
from transitive_rl.datasets.fit import check_content
from transitive_rl.datasets.shards import refuse_if_too_large
from transitive_rl.datasets.sources import obtain
from transitive_rl.errors import Interrupted, UserError
from transitive_rl.sweeps.execute import Machine, divide_machine, run_apart, run_here
from transitive_rl.sweeps.job import FOLDER, Job
from transitive_rl.training.signals import on_stop_signals
from transitive_rl.training.train import is_finished


def sweep(overrides: Sequence[str]) -> None:
    jobs = expand(overrides)
    unfinished = [job for job in jobs if not is_finished(job.run, job.config)]
    pending = [job for job in unfinished if not job.run.in_use]
    with hydra_errors(), own_hydra():
        hydra_config = compose("train", launch_overrides(overrides), return_hydra_config=True)
    launcher = hydra_config.hydra.runtime.choices["hydra/launcher"]
    if launcher == "submitit_slurm" and hydra_config.hydra.launcher.gpus_per_node:
        # A job that holds a GPU must fail, not train on the CPU for weeks, if JAX cannot use it.
        jobs = [_on_gpu(job) for job in jobs]
    _check(pending, check_devices=launcher == "basic")
    say(f"{len(jobs)} runs: {len(jobs) - len(unfinished)} finished, {len(pending)} to do")
    if busy := len(unfinished) - len(pending):
        say(f"{busy} are training in other processes, and are left to them")
    for job in jobs:
        job.write_note()
    try:
        if pending:
            with _watching(pending):
                _launch(pending, launch_overrides(overrides), launcher)
    finally:
        statuses = _print_table(jobs)
    if statuses["finished"] < len(jobs):
        sys.exit(1)


def _on_gpu(job: Job) -> Job:
    train = job.config.train
    if train.device != "auto":
        return job
    return replace(job, config=job.config.model_copy(update={"train": train.model_copy(update={"device": "gpu"})}))


def _check(jobs: Sequence[Job], check_devices: bool) -> None:
    """What a config's own validation cannot see. It also gets the data, once, on a machine that has a network."""
    if not jobs:
        return
    from transitive_rl.agents.algorithm import build_agent
    from transitive_rl.training.devices import find_devices

    for job in jobs:
        build_agent(job.config)
        if check_devices:
            find_devices(job.config.train)
        elif job.config.train.devices != "all":
            job.config.train.check_split(job.config.train.devices)
    for data, task in dict.fromkeys((job.config.data, job.config.env.task) for job in jobs):
        first = obtain(data, task).shards[0]
        refuse_if_too_large(first)
        check_content(first, first.load(), task)


def _launch(jobs: Sequence[Job], overrides: list[str], launcher_name: str) -> None:
    with contextlib.ExitStack() as stack:
        stack.enter_context(own_hydra())
        config = compose("train", overrides, return_hydra_config=True)
        config.sweep_dir = str(jobs[0].note_file.parents[1]).replace("${", "\\${")
        config.hydra.sweep.dir = f"{config.sweep_dir}/{FOLDER}"
        machine = None
        if launcher_name == "joblib":
            machine = stack.enter_context(_shared_machine(jobs, config.hydra.launcher.n_jobs))
            config.hydra.launcher.n_jobs = len(machine.shares)
        task = partial(_run_numbered, [job.note_file for job in jobs], launcher_name != "basic", sys.path, machine)
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=config)
        # Each job reads its checked config from its note. Hydra only has to keep its own files in the sweep's folder.
        folder = str(config.hydra.sweep.dir).replace("'", "\\'")
        each = [*(o for o in overrides if o.startswith("launcher=")), f"hydra.sweep.dir='{folder}'"]
        try:
            returns = launcher.launch([each] * len(jobs), initial_job_idx=0)
            for returned in returns:
                returned.return_value  # noqa: B018  (raises what the job raised)
        except Exception as error:
            cause = next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
            raise UserError(
                f"the launcher failed: {cause}\nJobs that are already queued go on; once they end, repeat the command"
            ) from error


def _run_numbered(
    notes: Sequence[Path], apart: bool, import_path: list[str], machine: Machine | None, _: DictConfig
) -> None:
    """What the launcher calls, here or on another machine."""
    job = Job.read(notes[int(HydraConfig.get().job.num)])
    if not apart:
        return run_here(job)
    try:
        run_apart(job, import_path, machine)
    except Interrupted as interruption:
        if machine:
            return machine.stop_file.touch()
        if interruption.signal_number == signal.SIGUSR2:
            signal.raise_signal(signal.SIGUSR2)  # Now that the run has saved, submitit's own handler requeues it.
        # An exit leaves submitit no result, so it goes on waiting for a job that Slurm requeues.
        sys.exit(128 + interruption.signal_number)


@contextlib.contextmanager
def _shared_machine(jobs: Sequence[Job], count: int) -> Iterator[Machine]:
    """While it is open, a signal asks the jobs to save and stop. Left to joblib, it would kill them."""
    wanted = {job.config.train.devices for job in jobs}
    use_gpus = any(job.config.train.device != "cpu" for job in jobs)
    if "all" in wanted:
        raise UserError("launcher=local shares the machine out, so train.devices=all has no meaning; give a number")
    shares = divide_machine(count, use_gpus, max(map(int, wanted)))
    if count <= 0 and len(jobs) < len(shares):
        shares = divide_machine(len(jobs), use_gpus, max(map(int, wanted)))
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(shares, Path(folder), os.getpid())
        with on_stop_signals(lambda _: machine.stop_file.touch()):
            say(f"Running {len(shares)} at a time; the logs are in {jobs[0].note_file.parent}")
            yield machine


@contextlib.contextmanager
def _watching(jobs: Sequence[Job]) -> Iterator[None]:
    """Say when each job ends, wherever it runs. Launchers tell nothing until all have."""
    over = threading.Event()

    def watch() -> None:
        waiting, last_look = list(jobs), False
        while not last_look:
            last_look = over.wait(1)
            for job in list(waiting):
                with contextlib.suppress(OSError, UserError):  # A network file system may fail a read.
                    status, detail = job.status()
                    if status in ("finished", "failed"):
                        waiting.remove(job)
                        line = f"[{len(jobs) - len(waiting)}/{len(jobs)}] {status}: {job.name}   {detail}"
                        notices.print(line, style="red" if status == "failed" else None)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _print_table(jobs: Sequence[Job]) -> Counter[str]:
    table, counts = Table("run", "status", "", box=box.SIMPLE_HEAD), Counter[str]()
    for job in jobs:
        status, detail = job.status()
        counts[status] += 1
        table.add_row(job.name, status, detail, style="red" if status == "failed" else None)
    for column in table.columns:
        column.overflow = "fold"
    results.print(table, soft_wrap=False)
    results.print(", ".join(f"{count} {status}" for status, count in counts.items()))
    results.print(f"Compare them with: trl-compare {shlex.quote(jobs[0].config.sweep_dir)}")
    return counts
