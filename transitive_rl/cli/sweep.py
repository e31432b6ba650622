"""`train.py -m`: check every job, launch them, and report on them."""

import contextlib
import shlex
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.table import Table

from transitive_rl.cli.expand import expand, launch_overrides, run_key
from transitive_rl.cli.jax_setup import start_only
from transitive_rl.cli.launch import Launcher
from transitive_rl.console import notices, results, say
from transitive_rl.datasets.fit import check_content
from transitive_rl.datasets.shards import refuse_if_too_large
from transitive_rl.datasets.sources import obtain
from transitive_rl.errors import Damaged, UserError
from transitive_rl.identity.code import current_code
from transitive_rl.sweeps.job import Job
from transitive_rl.training.resuming import is_finished


def sweep(overrides: Sequence[str]) -> None:
    launcher, jobs = Launcher(launch_overrides(overrides)), expand(overrides)
    if launcher.asks_for_gpus:
        # A job that holds a GPU must fail, not train on the CPU for weeks, if JAX cannot use it.
        jobs = [_on_gpu(job) for job in jobs]
    start_only(*(job.config.train.device for job in jobs))
    unfinished, damage = [], {}
    for job in jobs:
        current_code(job.config)  # Now, while the files are as they were imported.
        try:
            if not is_finished(job.run, job.config):
                unfinished.append(job)
        except Damaged as error:
            damage[job.note_file] = str(error)
    pending = [job for job in unfinished if not job.run.in_use]
    _check(pending, check_devices=launcher.runs_here)
    damaged = f", {len(damage)} damaged" if damage else ""
    say(f"{len(jobs)} runs: {len(jobs) - len(unfinished) - len(damage)} finished, {len(pending)} to do{damaged}")
    if busy := len(unfinished) - len(pending):
        say(f"{busy} are training in other processes, and are left to them")
    for job in jobs:
        job.write_note(damage.get(job.note_file))
    try:
        if pending:
            with _watching(pending):
                launcher.launch(pending)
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
    datasets = {}
    for data, task in dict.fromkeys((job.config.data, job.config.env.task) for job in jobs):
        collection = obtain(data, task)
        first, datasets[data, task] = collection.shards[0], collection.identity
        refuse_if_too_large(first)
        check_content(first, first.load(), task)
    seen: dict[str, Job] = {}
    for job in jobs:
        if (
            twin := seen.setdefault(run_key(job.config, datasets[job.config.data, job.config.env.task]), job)
        ) is not job:
            raise UserError(f"on this data, [{twin.name}] and [{job.name}] are one experiment, so give one value")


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
