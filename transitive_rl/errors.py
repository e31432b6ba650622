"""Failures that the user can act on."""

import errno


class UserError(Exception):
    """Its message names the cause and the remedy, so the command line shows it without a traceback."""


class Interrupted(BaseException):
    """A signal ended the run, after its state was saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


class RunInUse(UserError):
    """Another process holds the run directory. That run has not failed."""


class Damaged(UserError):
    """A stored file is not as it was written."""


class Diverged(UserError):
    def __init__(self, step: int) -> None:
        super().__init__(step)
        self.step = step

    def __str__(self) -> str:
        return (
            f"a loss became non-finite by step {self.step}, so the run has failed; its earlier checkpoints are kept. "
            "Try a lower train.learning_rate, in a new run_dir"
        )


def refuse_newer(path: object, found: int, known: int) -> None:
    if found > known:
        raise UserError(f"{path} has format {found}, from a newer release; upgrade transitive-rl")


def plain_message(error: BaseException) -> str | None:
    """The cause and the remedy. None for an error in the code, which needs its traceback."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"a file could not be written ({error.strerror}); free some space, and the same command goes on"
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" in str(error)):
        return "out of memory; lower train.batch_size, network.width, data.window or eval.parallel"
    return str(error) if isinstance(error, UserError | OSError) else None
