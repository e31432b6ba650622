"""Showing how runs are doing."""

import contextlib
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.table import Table

from transitive_rl.console import counted, notices, results, seeds_text
from transitive_rl.errors import UserError
from transitive_rl.sweeps.job import Job, Note
from transitive_rl.sweeps.status import STATES, Status, read_status

SCREEN_ROWS = 40
COLOURS = {"failed": "red", "stalled": "yellow"}


@contextlib.contextmanager
def watching(jobs: Sequence[Job]) -> Iterator[None]:
    """Say when each job ends, wherever it runs. Launchers tell nothing until all have."""
    over = threading.Event()

    def watch() -> None:
        waiting, last_look = list(jobs), False
        while not last_look:
            last_look = over.wait(1 + len(waiting) / 100)
            for job in list(waiting):
                with contextlib.suppress(OSError, UserError):  # A network file system may fail a read.
                    status = read_status(job.run, Note.read(job.note_file), launch="")
                    if status.state in ("finished", "failed"):
                        waiting.remove(job)
                        count = f"[{len(jobs) - len(waiting)}/{len(jobs)}]"
                        line = f"{count} {status.state}: {job.name}   {status.detail or _success([status])}"
                        notices.print(line, style=COLOURS.get(status.state))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def wait_for(look: Callable[[], list[Status]]) -> list[Status]:
    """Until no run is queued or running."""
    said, pause = "", 1.0
    while True:
        statuses = look()
        if not any(status.state in ("queued", "running") for status in statuses):
            return statuses
        if (counts := tally(statuses)) != said:
            notices.print(said := counts)
        time.sleep(pause)
        pause = min(1.2 * pause, 60)  # A cluster's scheduler should not be asked often.


def print_statuses(statuses: Sequence[Status], every_run: bool = False) -> None:
    """On one screen, the most urgent first. If the runs do not fit, seeds that stand alike share a row."""
    ordered = sorted(statuses, key=lambda s: (STATES.index(s.state), s.task, _natural(s.method), s.seed or 0))
    rows = [[status] for status in ordered]
    if not every_run and len(rows) > SCREEN_ROWS:
        rows = _merged(ordered)
    shown, hidden = (rows, []) if every_run else (rows[:SCREEN_ROWS], rows[SCREEN_ROWS:])
    tasks = dict.fromkeys(status.task for status in ordered)
    cells = [_cells(row) for row in shown]
    headings = [name for name in cells[0] if any(row[name] for row in cells) and (name != "task" or len(tasks) > 1)]
    title = next(iter(tasks)) if len(tasks) == 1 else None
    table = Table(box=box.SIMPLE_HEAD, title=title, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in headings:
        is_number = heading in ("step", "updates/s", "time left", "success")
        table.add_column(heading, justify="right" if is_number else "left")
    for row, texts in zip(shown, cells, strict=True):
        table.add_row(*(texts[heading] for heading in headings), style=COLOURS.get(row[0].state))
    # Squeezed into a narrow terminal or a log, a name would break into a column of scraps.
    table.width = results.measure(table, options=results.options.update_width(sys.maxsize)).maximum
    results.print(table, soft_wrap=False, crop=False)
    reasons: dict[tuple[str, str], list[Status]] = defaultdict(list)
    for status in (status for row in shown for status in row if status.state in COLOURS):
        reasons[status.state, status.detail].append(status)
    for (state, reason), (first, *others) in reasons.items():
        more = f" and {len(others):,} more" if others else ""
        name = ", ".join(filter(None, [first.method, first.task if len(tasks) > 1 else "", _seeds([first])]))
        results.print(f"{state}, {name}{more}: {reason}", style=COLOURS[state])
    if hidden:
        results.print(f"Not shown: {tally([s for row in hidden for s in row])}. `trl-status --all` shows every run.")
    results.print(tally(statuses))


def tally(statuses: Sequence[Status]) -> str:
    counts = Counter(status.state for status in statuses)
    parts = ", ".join(f"{counts[state]:,} {state}" for state in STATES if counts[state])
    return f"{counted(len(statuses), 'run')}: {parts}"


def _merged(statuses: Sequence[Status]) -> list[list[Status]]:
    rows = defaultdict(list)
    for status in statuses:
        own = status.seed if status.state == "running" else None
        rows[status.path.parent, status.task, status.method, status.state, status.step, own].append(status)
    return list(rows.values())


def _cells(row: Sequence[Status]) -> dict[str, str]:
    first = row[0]
    return {
        "task": first.task.removesuffix("-v0"),
        "method": first.method,
        "seeds": _seeds(row),
        "state": first.state,
        "step": f"{first.step:,}/{first.steps:,}" if first.steps else "",
        "updates/s": f"{first.rate:,.1f}" if first.rate else "",
        "time left": _duration(first.seconds_left) if first.seconds_left else "",
        "success": _success(row),
        "in the queue": first.detail if first.state == "queued" and len({s.detail for s in row}) == 1 else "",
    }


def _seeds(row: Sequence[Status]) -> str:
    return seeds_text(status.seed for status in row if status.seed is not None)


def _success(row: Sequence[Status]) -> str:
    """The mean of the latest evaluations."""
    flat = [status.success for status in row if status.success is not None]
    planned = [status.planner_success for status in row if status.planner_success is not None]
    parts = [(flat, ""), (planned, "planner ")]
    return ", ".join(f"{name}{sum(scores) / len(scores):.0%}" for scores, name in parts if scores)


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{max(seconds / 60, 1):.0f} min"


def _natural(text: str) -> tuple[str, int, str]:
    """TD-5 before TD-10."""
    label = text.partition(" ")[0]
    return label.rstrip("0123456789"), len(label), text
