"""The process of one sweep job: `python -m transitive_rl.cli.job NOTE_FILE [CORE ...]`."""

import os
import sys
from pathlib import Path

from transitive_rl.cli.compile_cache import keep_compiled_programs
from transitive_rl.cli.terminal import plain_errors
from transitive_rl.sweeps.execute import run_here
from transitive_rl.sweeps.job import Job

if __name__ == "__main__":
    if sys.argv[2:] and sys.platform == "linux":
        os.sched_setaffinity(0, map(int, sys.argv[2:]))
    keep_compiled_programs()
    with plain_errors():
        run_here(Job.read(Path(sys.argv[1])))
