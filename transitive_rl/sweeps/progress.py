"""Showing how a sweep's jobs are doing."""

import contextlib
import shlex
import threading
from collections import Counter
from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table

from transitive_rl.console import notices, results
from transitive_rl.errors import UserError
from transitive_rl.sweeps.job import Job


@contextlib.contextmanager
def watching(jobs: Sequence[Job]) -> Iterator[None]:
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


def print_table(jobs: Sequence[Job]) -> Counter[str]:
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
