"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.peer import Checkout, Peer
from benchmarks.synthetic import synthetic_file
from transitive_rl.cli.compose import load_config
from transitive_rl.config import Config
from transitive_rl.envs.ogbench.catalog import find_task


@dataclass(frozen=True)
class Bench:
    folder: Path
    rounds: int
    peer: Checkout | None
    ogbench: Checkout | None

    def config(self, *overrides: str) -> Config:
        """On 100,000 synthetic rows, or 10,000 frames."""
        task = find_task(load_config(overrides).env.name)
        path = synthetic_file(task, 10 if task.frame else 100, self.folder)
        return load_config([*overrides, f"data.path='{path}'"])

    def start_peer(self, config: Config, stack: ExitStack) -> Peer | None:
        if not self.peer:
            return None
        (peer := stack.enter_context(Peer(self.peer))).prepare_trl(config)
        return peer

    def alternate(self, contenders: Mapping[str, Callable[[], float]]) -> dict[str, np.ndarray]:
        """Each contender's measurements, taken in turn so that a busy moment hits all alike."""
        rounds = [[measure() for measure in contenders.values()] for _ in range(self.rounds)]
        return dict(zip(contenders, np.transpose(rounds), strict=True))


def spread(values: np.ndarray, unit: str = "") -> str:
    """The median, and the range."""
    digits = max(0, 2 - int(np.floor(np.log10(max(np.median(values), 0.01)))))
    return f"{np.median(values):,.{digits}f}{unit} ({values.min():,.{digits}f}–{values.max():,.{digits}f})"


def speedup(times: Mapping[str, np.ndarray], ours: str) -> str:
    """Round by round."""
    return spread(times["peer"] / times[ours], "×") if "peer" in times else ""


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


class Usage(NamedTuple):
    seconds: float
    megabytes: np.ndarray  # Resident memory of the process and its children, sampled through its life.


def watch(command: Sequence[object], cwd: Path | None = None, expected_code: int = 0) -> Usage:
    started, samples = time.perf_counter(), [0.0]
    process = psutil.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        with suppress(psutil.Error):
            samples.append(sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 1e6)
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.1) != expected_code:
                raise SystemExit(f"failed: {' '.join(map(str, command))}")
            return Usage(time.perf_counter() - started, np.array(samples))


def program(name: str) -> Path:
    """One of our installed commands."""
    return Path(sys.executable).with_name(name)
