"""Fetching OGBench's hosted datasets into OGBench's own cache."""

import itertools
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from transitive_rl.console import notices, say, warn
from transitive_rl.datasets.collection import validation_twin
from transitive_rl.datasets.npz import open_archive
from transitive_rl.datasets.shards import inspect_shard
from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.errors import UserError

LARGE_SET_ROWS = 100_000_000
NOT_FOUND = f"HTTP {HTTPStatus.NOT_FOUND}"


class NotHosted(UserError):
    """Every mirror answered, and none has the file."""


@dataclass(frozen=True)
class Downloader:
    folder: Path
    mirrors: Sequence[str]
    timeout: float = 30  # Seconds without a byte.
    attempts: int = 3  # For each mirror.
    complete_twins: bool = False  # Training does not: a file that the user put there must work without a network.

    def standard_set(self, task: Task) -> Path:
        return self._with_twin(self.folder / f"{task.dataset}.npz")

    def large_set(self, task: Task) -> Path:
        """The folder of shards that holds 100M rows. Hosts have no index, so the shards are fetched by number."""
        folder, rows = self.folder / task.dataset.replace("-v0", "-100m-v0"), 0
        for shard in itertools.count():
            try:
                rows += inspect_shard(self._with_twin(folder / f"{task.dataset}-{shard:03d}.npz")).rows
            except NotHosted:
                if shard == 0:
                    raise
                warn(f"the mirrors have only {shard} shards of {folder.name}, with {rows:,} rows")
                break
            if rows >= LARGE_SET_ROWS:
                break
        return folder

    def _with_twin(self, path: Path) -> Path:
        twin = validation_twin(path)
        if _is_whole(path) and (_is_whole(twin) or not os.access(path.parent, os.W_OK)):
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if missing := not _is_whole(path):
                self._fetch(path)
            if not _is_whole(twin) and (missing or twin.exists() or self.complete_twins):
                try:
                    self._fetch(twin)
                except UserError:
                    warn(f"could not download {twin.name}; without it, training logs no validation losses")
        return path

    def _fetch(self, path: Path) -> None:
        name = path.relative_to(self.folder).as_posix()
        if path.exists():
            warn(f"{path} is damaged; it stays until a new copy is whole")
        failures = {}
        for mirror in self.mirrors:
            failures[mirror] = self._try_mirror(f"{mirror.rstrip('/')}/{name}", path)
            if failures[mirror] is None:
                return
        causes = "; ".join(f"{urlsplit(mirror).netloc or mirror}: {failure}" for mirror, failure in failures.items())
        raise (NotHosted if set(failures.values()) == {NOT_FOUND} else UserError)(
            f"could not download {name} ({causes}).\n"
            f"Name another mirror (data.mirrors=[URL], or --mirror URL), copy the file to {path}, give data.path=FILE, "
            "or make the data yourself (data.source=generated, or trl-data generate)"
        )

    def _try_mirror(self, url: str, path: Path) -> str | None:
        """None once `path` is in place; otherwise, why it is not."""
        import pooch
        import requests

        say(f"Downloading {url}")
        partial = path.with_name(f".{path.name}.partial")
        download = pooch.HTTPDownloader(progressbar=notices.is_terminal, chunk_size=2**20, timeout=self.timeout)
        try:
            for attempt in range(self.attempts):
                time.sleep(attempt / 2)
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
                except requests.exceptions.ChunkedEncodingError:
                    failure = "the response was cut off"
                except (requests.ConnectionError, requests.Timeout) as error:
                    failure = "timed out" if "timed out" in str(error) else "no connection"
                except requests.RequestException as error:
                    return str(error)
                except UserError:
                    failure = "what it sent is not a whole dataset"
            return failure
        finally:
            partial.unlink(missing_ok=True)


def _is_whole(path: Path) -> bool:
    """OGBench's own downloader keeps a truncated response under the final name."""
    try:
        with open_archive(path):
            return True
    except UserError:
        return False
