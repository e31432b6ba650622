"""Putting off Ctrl-C and a scheduler's signals until the run can save."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from transitive_rl.errors import Interrupted

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)  # Slurm sends the last before a time limit.


@contextmanager
def on_stop_signals(react: Callable[[int], object]) -> Iterator[None]:
    """Call `react` with the signal's number, in place of the signal's usual effect."""
    # Only the main thread may set handlers.
    handled = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda number, _: react(number)) for number in handled}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def deferred_signals() -> Iterator[Callable[[], None]]:
    """Yields a function that raises `Interrupted` if a signal has arrived."""
    received: list[int] = []

    def raise_if_signalled() -> None:
        if received:
            raise Interrupted(received[0])

    with on_stop_signals(received.append):
        yield raise_if_signalled
