"""Fetching OGBench's hosted datasets into OGBench's own cache."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import requests
from filelock import FileLock

from transitive_rl.console import notices, say, warn
from transitive_rl.datasets.npz import open_archive
from transitive_rl.datasets.shards import inspect_shard
from transitive_rl.envs.catalog import Task
from transitive_rl.errors import UserError

# How many shards each 100M set has.
LARGE_SET_SHARDS = {"humanoidmaze-giant": 25, "puzzle-4x5": 100, "puzzle-4x6": 100}


@dataclass(frozen=True)
class Downloader:
    folder: Path
    mirrors: Sequence[str]
    timeout: float = 30  # Seconds without a byte.
    attempts: int = 3  # For each mirror.

    def standard_set(self, task: Task) -> Path:
        return self._with_twin(task.dataset)

    def large_set(self, task: Task) -> Path:
        """The folder of shards that holds 100M rows."""
        if task.environment not in LARGE_SET_SHARDS or task.behaviour not in ("navigate", "play"):
            raise UserError(
                f"no 100M set is known for {task.dataset}, only for {', '.join(LARGE_SET_SHARDS)}; use the standard set"
            )
        name = task.dataset.replace("-v0", "-100m-v0")
        for shard in range(LARGE_SET_SHARDS[task.environment]):
            self._with_twin(f"{name}/{task.dataset}-{shard:03d}")
        return self.folder / name

    def _with_twin(self, stem: str) -> Path:
        path = self.folder / f"{stem}.npz"
        # A training file that the user put there is enough: it must work without a network, twin or no twin.
        if not _is_whole(path):
            self._fetch(f"{stem}-val.npz")
            self._fetch(f"{stem}.npz")
        return path

    def _fetch(self, name: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if _is_whole(path):
                return
            if path.exists():
                warn(f"{path} is damaged, and is kept until a new copy is whole")
            failures = []
            for mirror in self.mirrors:
                failure = self._try_mirror(f"{mirror.rstrip('/')}/{name}", path)
                if failure is None:
                    return
                failures.append(f"{urlsplit(mirror).netloc or mirror}: {failure}")
        raise UserError(
            f"could not download {name} ({'; '.join(failures)}).\nSet data.mirrors=[URL], copy the file to {path}, "
            "give data.path=FILE, or make pointmaze and arm data here with data.source=generated"
        )

    def _try_mirror(self, url: str, path: Path) -> str | None:
        """None once `path` is in place; otherwise, why it is not."""
        import pooch

        say(f"Downloading {url}")
        partial = path.with_name(f".{path.name}.partial")
        download = pooch.HTTPDownloader(progressbar=notices.is_terminal, chunk_size=2**20, timeout=self.timeout)
        try:
            for attempt in range(self.attempts):
                time.sleep(attempt)
                try:
                    download(url, str(partial), None)
                    inspect_shard(partial)
                    with open_archive(partial) as archive:
                        archive.verify()
                    partial.replace(path)
                    return None
                except requests.HTTPError as error:
                    status = error.response.status_code
                    failure = f"HTTP {status}"
                    if status < HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.TOO_MANY_REQUESTS:
                        break
                except requests.RequestException as error:
                    failure = "timed out" if "timed out" in str(error) else _describe(error)
                except UserError:
                    failure = "what it sent is not a whole dataset"
            return failure
        finally:
            partial.unlink(missing_ok=True)


def _describe(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the response was cut off"
    return "no connection" if isinstance(error, requests.ConnectionError) else str(error)


def _is_whole(path: Path) -> bool:
    """OGBench's own downloader keeps a truncated response under the final name."""
    try:
        with open_archive(path):
            return True
    except UserError:
        return False
