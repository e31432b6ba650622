"""What the commands share: errors without tracebacks, and the table of results."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.table import Table

from transitive_rl.console import notices, results
from transitive_rl.errors import Interrupted, plain_message
from transitive_rl.evaluation.evaluator import section


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (message := plain_message(error)) is None or os.environ.get("HYDRA_FULL_ERROR"):
            raise
        notices.print(f"error: {message}", style="red")
        sys.exit(1)
    except Interrupted as interruption:
        sys.exit(128 + interruption.signal_number)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def find_modules_here() -> None:
    """An installed command does not import from the working folder, where a user's environment or network may be."""
    sys.path.append(str(Path.cwd()))


def print_success(metrics: Mapping[str, float], episodes: int, planned: bool = False) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in ("task", "success with the planner" if planned else "success", "episodes"):
        table.add_column(heading, justify="right")
    prefix = f"{section(planned)}/success_task"
    by_task = {key.removeprefix(prefix): value for key, value in metrics.items() if key.startswith(prefix)}
    for task, success in by_task.items():
        table.add_row(task, f"{success:.1%}", str(episodes))
    overall, total = metrics[f"{section(planned)}/success"], episodes * max(len(by_task), 1)
    table.add_row("mean" if by_task else "all", f"{overall:.1%}", str(total), style="bold")
    results.print(table)
