"""Failures that the user can act on."""


class UserError(Exception):
    """Its message names the cause and the remedy, so the command line shows it without a traceback."""


class Interrupted(BaseException):
    """A signal ended the run, after its state was saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


class RunInUse(UserError):
    """Another process holds the run directory. That run has not failed."""


class Diverged(UserError):
    def __init__(self, step: int) -> None:
        super().__init__(step)
        self.step = step

    def __str__(self) -> str:
        return (
            f"a loss became non-finite by step {self.step}, so the run has failed; its earlier checkpoints are kept. "
            "Try a lower train.learning_rate, in a new run_dir"
        )
