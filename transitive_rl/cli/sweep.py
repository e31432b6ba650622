"""`train.py -m`: check every job, and launch those that are left to do."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from transitive_rl.cli.expand import expand, launch_overrides, run_key
from transitive_rl.cli.jax_setup import start_only
from transitive_rl.cli.launch import Launcher
from transitive_rl.console import say
from transitive_rl.datasets.shards import refuse_if_too_large
from transitive_rl.datasets.sources import TrainingData, obtain
from transitive_rl.errors import Damaged, UserError
from transitive_rl.identity.code import current_code
from transitive_rl.sweeps.job import Job
from transitive_rl.sweeps.progress import print_table, watching
from transitive_rl.training.origin import describe_origin
from transitive_rl.training.resuming import is_finished


def sweep(overrides: Sequence[str]) -> None:
    launcher, jobs = Launcher(launch_overrides(overrides)), expand(overrides)
    if launcher.asks_for_gpus:
        # A job that holds a GPU must fail, not train on the CPU for weeks, if JAX cannot use it.
        jobs = [_on_gpu(job) for job in jobs]
    # If the jobs have their own processes, this one must leave the GPU's memory to them.
    start_only(*(job.config.train.device if launcher.runs_here else "cpu" for job in jobs))
    unfinished, damage = [], {}
    for job in jobs:
        current_code(job.config)  # Now, while the files are as they were imported.
        try:
            if not is_finished(job.run, job.config):
                unfinished.append(job)
        except Damaged as error:
            damage[job.note_file] = str(error)
    pending = [job for job in unfinished if not job.run.in_use]
    datasets: dict[str, TrainingData] = {}
    data_of = partial(_data_of, datasets)
    _check(pending, data_of, check_devices=launcher.runs_here)
    damaged = f", {len(damage)} damaged" if damage else ""
    say(f"{len(jobs)} runs: {len(jobs) - len(unfinished) - len(damage)} finished, {len(pending)} to do{damaged}")
    if busy := len(unfinished) - len(pending):
        say(f"{busy} are training in other processes, and are left to them")
    for job in jobs:
        job.write_note(damage.get(job.note_file))
    try:
        if pending:
            with watching(pending):
                launcher.launch(pending, lambda job: len(data_of(job).files.shards) > job.config.data.window)
    finally:
        statuses = print_table(jobs)
    if statuses["finished"] < len(jobs):
        sys.exit(1)


def _on_gpu(job: Job) -> Job:
    train = job.config.train
    if train.device != "auto":
        return job
    return replace(job, config=job.config.model_copy(update={"train": train.model_copy(update={"device": "gpu"})}))


def _data_of(known: dict[str, TrainingData], job: Job) -> TrainingData:
    """The data is fetched and checked once, here, on a machine that has a network."""
    if (key := job.config.model_dump_json(include={"env", "data"})) not in known:
        known[key] = data = obtain(job.config)
        refuse_if_too_large(data.files.shards[0])
        data.load_first()
    return known[key]


def _check(jobs: Sequence[Job], data_of: Callable[[Job], TrainingData], check_devices: bool) -> None:
    """What a config's own validation cannot see."""
    if not jobs:
        return
    from transitive_rl.agents.algorithm import build_agent
    from transitive_rl.training.devices import find_devices
    from transitive_rl.training.optimizer import Optimizer
    from transitive_rl.training.reuse import check_fit

    for job in jobs:
        config, train = job.config, job.config.train
        spaces = config.environment.spaces or data_of(job).spaces
        build_agent(config, spaces)
        Optimizer(train)
        if train.init_from and not job.run.summary_file.exists():
            describe_origin(train.init_from)
            check_fit(config)
        if check_devices:
            find_devices(train)
        elif train.devices != "all":
            train.check_split(train.devices)
    seen: dict[str, Job] = {}
    for job in jobs:
        if (twin := seen.setdefault(run_key(job.config, data_of(job)), job)) is not job:
            raise UserError(f"on this data, [{twin.name}] and [{job.name}] are one experiment, so give one value")
