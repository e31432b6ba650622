"""`train.py -m`: check every job, and launch those that are left to do."""

import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from transitive_rl.cli.expand import expand, run_key
from transitive_rl.cli.jax_setup import start_only
from transitive_rl.cli.launch import Launcher
from transitive_rl.console import counted, results, say
from transitive_rl.datasets.shards import refuse_if_too_large
from transitive_rl.datasets.sources import TrainingData, obtain
from transitive_rl.errors import Damaged, Interrupted, UserError
from transitive_rl.identity.code import current_code
from transitive_rl.locks import holding, seconds_idle
from transitive_rl.sweeps.job import Job, Note
from transitive_rl.sweeps.progress import print_statuses, watching
from transitive_rl.sweeps.status import Status, statuses_of, taken_on
from transitive_rl.training.origin import describe_origin
from transitive_rl.training.resuming import is_finished


def sweep(overrides: Sequence[str], launcher: Launcher) -> None:
    jobs = expand(overrides)
    try:
        train_jobs(jobs, launcher)
    except Interrupted:
        print_statuses(statuses_of_jobs(jobs))
        raise
    statuses, folder = statuses_of_jobs(jobs), shlex.quote(jobs[0].config.sweep_dir)
    print_statuses(statuses)
    states = {status.state for status in statuses}
    if states & {"queued", "running"}:
        results.print(f"Follow them with: trl-status {folder}")
    results.print(f"Compare them with: trl-compare {folder}")
    if states - ({"finished", "queued", "running"} if launcher.is_slurm else {"finished"}):
        sys.exit(1)


def statuses_of_jobs(jobs: Sequence[Job]) -> list[Status]:
    return statuses_of([Note.read(job.note_file) for job in jobs])


def train_jobs(jobs: Sequence[Job], launcher: Launcher) -> None:
    """Those that are left to do. With Slurm, this returns once they are queued."""
    if launcher.asks_for_gpus:
        # A job that holds a GPU must fail, not train on the CPU for weeks, if JAX cannot use it.
        jobs = [_on_gpu(job) for job in jobs]
    # If the jobs have their own processes, this one must leave the GPU's memory to them.
    start_only(*(job.config.train.device if launcher.runs_here else "cpu" for job in jobs))
    for job in jobs:
        current_code(job.config)  # Now, while the files are as they were imported.
    damage: dict[Path, str] = {}
    unfinished = _unfinished(jobs, damage)
    data_of = partial(_data_of, {})
    _check(_not_taken(unfinished), data_of, launcher)
    folders, launch = sorted({job.note_file.parent for job in jobs}), launcher.new_launch()
    with ExitStack() as while_running:
        with ExitStack() as while_choosing:  # So that two commands at once cannot both queue a run.
            for folder in folders:
                while_choosing.enter_context(holding(folder / "choosing.lock"))
            free = _not_taken(unfinished)  # Again, because fetching the data may have taken hours.
            pending = _unfinished(free, damage)
            packs = launcher.plan(pending, partial(_streams, data_of)) if pending else []
            _say_counts(len(jobs), len(pending), len(unfinished) - len(free), len(damage))
            for folder in folders if packs and not launcher.is_slurm else ():
                while_running.callback(launch.lock_file(folder).unlink, missing_ok=True)
                while_running.enter_context(holding(launch.lock_file(folder)))
            taken = {job.note_file for job in unfinished} - {job.note_file for job in free}
            launches = {job.note_file: launch._replace(pack=place) for place, pack in enumerate(packs) for job in pack}
            for job in jobs:
                if job.note_file not in taken or not job.note_file.exists():
                    job.write_note(damage.get(job.note_file), launches.get(job.note_file))
            if packs and launcher.is_slurm:
                launcher.submit(packs, launch)
        if packs and not launcher.is_slurm:
            with watching(pending):
                launcher.run(packs)


def _unfinished(jobs: Sequence[Job], damage: dict[Path, str]) -> list[Job]:
    """The damaged ones go into `damage` instead."""
    unfinished = []
    for job in jobs:
        try:
            unfinished += [] if is_finished(job.run, job.config) else [job]
        except Damaged as error:
            damage[job.note_file] = str(error)
    return unfinished


def _not_taken(jobs: Sequence[Job]) -> list[Job]:
    """Those that are neither training nor in Slurm's queue."""
    notes = []
    for job in jobs:
        with suppress(FileNotFoundError, Damaged):
            notes.append(Note.read(job.note_file))
    queued = taken_on([note for note in notes if note.launch and note.launch.slurm_user])
    return [job for job in jobs if job.note_file not in queued and seconds_idle(job.run.lock_file) is None]


def _say_counts(runs: int, pending: int, taken: int, damaged: int) -> None:
    more = f", {damaged} damaged" if damaged else ""
    finished = runs - pending - taken - damaged
    say(f"{counted(runs, 'run')}: {finished} finished, {pending} to do{more}")
    if taken:
        say(f"{taken} are in Slurm's queue or training in other processes, and are left to them")


def _streams(data_of: Callable[[Job], TrainingData], job: Job) -> bool:
    return len(data_of(job).files.shards) > job.config.data.window


def _on_gpu(job: Job) -> Job:
    train = job.config.train
    if train.device != "auto":
        return job
    return replace(job, config=job.config.model_copy(update={"train": train.model_copy(update={"device": "gpu"})}))


def _data_of(known: dict[str, TrainingData], job: Job) -> TrainingData:
    """The data is fetched and checked once, here, on a machine that has a network."""
    if (key := job.config.model_dump_json(include={"env", "data"})) not in known:
        known[key] = data = obtain(job.config)
        if not data.spaces.frame:  # Those are cut into parts if need be.
            refuse_if_too_large(data.files.shards[0])
        data.load_first()
    return known[key]


def _check(jobs: Sequence[Job], data_of: Callable[[Job], TrainingData], launcher: Launcher) -> None:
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
        if config.eval.episodes and not launcher.is_slurm:  # A login node need not be able to render.
            config.environment.check_simulator()
        if launcher.runs_here:
            find_devices(train)
        elif train.devices != "all":
            train.check_split(train.devices)
    seen: dict[str, Job] = {}
    for job in jobs:
        if (twin := seen.setdefault(run_key(job.config, data_of(job)), job)) is not job:
            raise UserError(f"on this data, [{twin.name}] and [{job.name}] are one experiment, so give one value")
