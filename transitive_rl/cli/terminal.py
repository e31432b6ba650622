"""What the commands share: errors without tracebacks, and the table of results."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich import box
from rich.table import Table

from transitive_rl.console import notices, results
from transitive_rl.errors import Interrupted, plain_message
from transitive_rl.evaluation.evaluator import TASK_IDS, section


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


def print_success(metrics: Mapping[str, float], episodes: int, planned: bool = False) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in ("task", "success with the planner" if planned else "success", "episodes"):
        table.add_column(heading, justify="right")
    for task in TASK_IDS:
        table.add_row(str(task), f"{metrics[f'{section(planned)}/success_task{task}']:.1%}", str(episodes))
    table.add_row("mean", f"{metrics[f'{section(planned)}/success']:.1%}", str(episodes * len(TASK_IDS)), style="bold")
    results.print(table)
