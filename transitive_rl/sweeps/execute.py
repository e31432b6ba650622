"""Running a sweep's job: in this process, or in its own, where a crash takes no other job with it."""

import contextlib
import gc
import itertools
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from transitive_rl.console import say
from transitive_rl.errors import Interrupted, RunInUse, UserError
from transitive_rl.hardware import usable_cores, visible_gpus
from transitive_rl.sweeps.job import Job
from transitive_rl.training.signals import STOP_SIGNALS, deferred_signals
from transitive_rl.training.train import train


def run_here(job: Job) -> None:
    """A failure goes into the job's note."""
    say(f"\n{job.name}")
    try:
        train(job.config, job.recipe_notes)
    except RunInUse as error:
        say(str(error))
    except UserError as error:
        job.write_note(str(error))
    except Exception as error:
        traceback.print_exc()
        job.write_note(f"{type(error).__name__}: {error}")
    import jax

    jax.clear_caches()
    gc.collect()


@dataclass(frozen=True)
class Share:
    """A part of this machine."""

    cores: Sequence[int] = ()
    gpu: str | None = None
    gpu_is_shared: bool = False


def divide_machine(jobs: int, use_gpus: bool, gpus_per_job: int = 1) -> list[Share]:
    """`jobs` shares; or, if that is not positive, as many as there are GPUs or, without GPUs, cores."""
    cores, gpus = usable_cores(), visible_gpus() if use_gpus else []
    groups = [",".join(gpus[start:][:gpus_per_job]) for start in range(0, len(gpus) - gpus_per_job + 1, gpus_per_job)]
    count = jobs if jobs > 0 else len(groups) or len(cores)
    each = max(1, len(cores) // count)
    return [
        Share(cores[n * each % len(cores) :][:each], groups[n % len(groups)] if groups else None, count > len(groups))
        for n in range(count)
    ]


@dataclass(frozen=True)
class Machine:
    """What the jobs of one local sweep have in common."""

    shares: Sequence[Share]
    folder: Path  # Holds a lock for each share, and a `stop` file once the sweep is told to end.
    sweep_process: int

    @property
    def stop_file(self) -> Path:
        return self.folder / "stop"

    @property
    def stopping(self) -> bool:
        return self.stop_file.exists() or not psutil.pid_exists(self.sweep_process)

    @contextlib.contextmanager
    def claim(self) -> Iterator[Share]:
        for number, share in itertools.cycle(enumerate(self.shares)):
            try:
                held = FileLock(self.folder / f"{number}.lock").acquire(timeout=0.05)
            except Timeout:
                continue
            with held:
                yield share
            return


def run_apart(job: Job, import_path: Sequence[str], machine: Machine | None) -> None:
    """Run the job in a child process. If a signal ends it, it has saved by the time that this raises `Interrupted`."""
    if machine and machine.stopping:
        return
    with (
        deferred_signals() as raise_if_signalled,
        machine.claim() if machine else contextlib.nullcontext(Share()) as share,
        job.log_file.open("a") as log,
    ):
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(import_path)}
        if share.gpu is not None:
            variables["CUDA_VISIBLE_DEVICES"] = share.gpu
            if share.gpu_is_shared:
                variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        command = [sys.executable, "-P", "-m", "transitive_rl.cli.job", str(job.note_file), *map(str, share.cores)]
        with subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as child:
            try:
                while child.poll() is None and not (machine and machine.stopping):
                    raise_if_signalled()
                    time.sleep(0.1)
            finally:
                child.terminate()
        raise_if_signalled()
    if child.returncode - 128 in STOP_SIGNALS or -child.returncode in STOP_SIGNALS:
        if machine is None:  # Slurm signals the child too, and the child may be the first to hear.
            raise Interrupted(abs(child.returncode) % 128)
    elif child.returncode:
        cause = f"was killed by {signal.Signals(-child.returncode).name}" if child.returncode < 0 else "crashed"
        job.write_note(f"its process {cause}; see {job.log_file}")
