"""Objects that live in other processes.

A worker is a fresh interpreter that runs this module. `multiprocessing` would either fork, which hangs once JAX has
started, or import the caller's main script again, and JAX with it. A worker ends when its input closes, so it cannot
outlive its parent, even after SIGKILL.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE
from typing import Any, Self

from transitive_rl.errors import UserError

# Without GL, a wrong MUJOCO_GL cannot break a simulator that never renders.
NO_RENDERING = {"MUJOCO_GL": "disable"}
HEADLESS = "without a display, set MUJOCO_GL=egl or MUJOCO_GL=osmesa (on Debian: apt install libegl1, or libosmesa6)"


class WorkerError(UserError):
    """A worker raised an exception or died."""


class Workers:
    """`count` processes, each holding its own `build()`. They start in the background."""

    def __init__(self, build: Callable[[], object], count: int, environ: Mapping[str, str] = NO_RENDERING) -> None:
        command = [sys.executable, "-P", "-c", "from transitive_rl.envs.workers import serve; serve()"]
        single_threaded = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **single_threaded, **environ}
        # In a session of their own, Ctrl-C does not reach them: the parent decides when they stop.
        self._processes = [
            subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=variables, start_new_session=True)
            for _ in range(count)
        ]
        for process in self._processes:
            _send(process, build)

    def __len__(self) -> int:
        return len(self._processes)

    def call(self, method: str, arguments: Mapping[int, Any]) -> list[Any]:
        """Call `method(arguments[n])` on worker n, all at once, and return the results in the same order."""
        for worker, argument in arguments.items():
            _send(self._processes[worker], (method, argument))
        return [_receive(self._processes[worker]) for worker in arguments]

    def map(self, method: str, arguments: Sequence[Any]) -> Iterable[Any]:
        """Any number of calls, each on the first worker that is free. The results come in order."""
        free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for worker in range(len(self)):
            free.put(worker)

        def call(argument: Any) -> Any:
            worker = free.get()
            try:
                return self.call(method, {worker: argument})[0]
            finally:
                free.put(worker)

        with ThreadPoolExecutor(len(self)) as threads:
            yield from threads.map(call, arguments)

    def kill(self) -> None:
        """Calls that are under way then raise `WorkerError`."""
        for process in self._processes:
            process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for process in self._processes:
            for pipe in (process.stdin, process.stdout):
                assert pipe is not None
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()
        for process in self._processes:
            process.wait()


def _send(process: subprocess.Popen[bytes], message: object) -> None:
    assert process.stdin is not None
    with contextlib.suppress(BrokenPipeError):  # `_receive` reports why the worker is gone.
        process.stdin.write(pickle.dumps(message))
        process.stdin.flush()


def _receive(process: subprocess.Popen[bytes]) -> Any:
    assert process.stdout is not None
    try:
        reply = pickle.load(process.stdout)
    except (EOFError, pickle.UnpicklingError):
        raise WorkerError(
            f"a simulator process died with exit code {process.wait()}; repeat the command to go on, "
            "with fewer workers or a lower eval.parallel if memory ran out"
        ) from None
    if isinstance(reply, WorkerError):
        raise reply
    return reply


def serve() -> None:
    """A worker's main function."""
    # Schedulers signal every process of a job, and the parent needs its workers until it has saved.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not end up among the replies.

    with contextlib.suppress(BrokenPipeError), replies, tempfile.TemporaryDirectory() as scratch:
        tempfile.tempdir = scratch  # Each maze simulator leaves an XML file behind.
        try:
            resident = pickle.load(requests)()
            while requests.peek(1):
                method, argument = pickle.load(requests)
                replies.write(pickle.dumps(getattr(resident, method)(argument)))
                replies.flush()
        except Exception as error:
            failure = WorkerError(str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}")
            failure.add_note(traceback.format_exc())
            replies.write(pickle.dumps(failure))
    os._exit(0)  # MuJoCo's renderer prints a traceback if the interpreter tears it down.
