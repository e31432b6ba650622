"""What people see in the terminal: notices and progress on stderr, results on stdout."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

# Users' paths and names are printed as they are: no markup, and no line breaks inside them.
notices = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    notices.print(message)


def warn(message: str) -> None:
    notices.print(f"warning: {message}", style="yellow")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(seeds: Iterable[int]) -> str:
    seeds = list(seeds)
    consecutive = len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1))
    return f"{seeds[0]}-{seeds[-1]}" if consecutive else ", ".join(map(str, seeds))


def seeds_text(seeds: Iterable[int]) -> str:
    """The word comes first, so that seed 3 is not taken for three seeds."""
    seeds = list(seeds)
    return f"{'seeds' if len(seeds) > 1 else 'seed'} {listed(seeds)}" if seeds else ""


def progress_bar() -> Progress:
    """A bar that vanishes when it is done, and never appears in a log file."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=notices,
        transient=True,
        refresh_per_second=2,
        disable=not notices.is_terminal,
    )
