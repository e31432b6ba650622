"""Training configs in their run directories: starting, resuming, or finding them finished."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from transitive_rl.config import Config
from transitive_rl.training.member import Member
from transitive_rl.training.run_directory import RunDirectory


def train(config: Config) -> RunDirectory:
    """Returns the finished run. A refused config, dataset or checkpoint leaves the directory as it was."""
    failures: list[Exception] = []
    train_together([member := Member(config, failures.append)])
    for error in failures:
        raise error
    return member.run


def train_together(members: Sequence[Member]) -> None:
    """In as few packs as their settings and the memory allow. Each member hears of its own failure."""
    with _failing_together(members):
        for member in members:
            with member.failing_alone():
                member.open()
        if not (waiting := [member for member in members if member.active]):
            return
        # The loop's libraries take seconds to import, so they wait for the checks.
        from transitive_rl.training.loop import Pack
        from transitive_rl.training.setup import packs_of

        for setup, packed in packs_of(waiting):
            with _failing_together(packed), ExitStack() as resources:
                Pack(setup, packed, resources).train()


@contextmanager
def _failing_together(members: Sequence[Member]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        for member in members:
            if member.active:
                member.fail(error)
    finally:
        for member in members:
            member.close()
