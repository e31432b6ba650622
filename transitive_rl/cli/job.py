"""The process of one sweep job: `python -m transitive_rl.cli.job NOTE_FILE [CORE ...]`."""

import os
import signal
import sys
import threading
from pathlib import Path

from transitive_rl.cli.jax_setup import keep_compiled_programs, start_only
from transitive_rl.cli.terminal import plain_errors
from transitive_rl.sweeps.execute import run_here
from transitive_rl.sweeps.job import Job


def _stop_when_input_closes() -> None:
    """The sweep closes it to ask for a stop. The operating system closes it if the sweep is killed."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    if sys.argv[2:] and sys.platform == "linux":
        os.sched_setaffinity(0, map(int, sys.argv[2:]))
    threading.Thread(target=_stop_when_input_closes, daemon=True).start()
    keep_compiled_programs()
    with plain_errors():
        job = Job.read(Path(sys.argv[1]))
        start_only(job.config.train.device)
        run_here(job)
