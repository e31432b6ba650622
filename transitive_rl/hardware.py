"""What this machine has, found without starting JAX."""

import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def core_count() -> int:
    """How many cores it can keep busy. A container may see all of its host's, and have the time of only a few."""
    counts = [len(usable_cores())]
    for group in _cgroups("cpu"):
        quota = _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us") + _numbers(
            group / "cpu.cfs_period_us"
        )
        if len(quota) == 2:
            counts.append(math.ceil(quota[0] / quota[1]))
    return min(counts)


def total_memory() -> int:
    """In bytes: the machine's, or the limit of a container or a scheduler's job."""
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_limits())])


def free_memory() -> int:
    return min([psutil.virtual_memory().available, *(max(limit - used, 0) for limit, used in _memory_limits())])


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Each with what is in use under it, without the cached files, which the kernel drops when it must."""
    for group in _cgroups("memory"):
        for limit in _numbers(group / "memory.max") or _numbers(group / "memory.limit_in_bytes"):
            used = re.findall(
                r"^(?:anon|shmem|total_rss|total_shmem) (\d+)", _text(group / "memory.stat"), re.MULTILINE
            )
            yield limit, sum(map(int, used))


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, in versions 1 and 2."""
    for line in _text(OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / folder for folder in [own, *own.parents])


def _numbers(file: Path) -> list[int]:
    """Without `max` and −1, which mean no limit."""
    return [int(word) for word in _text(file).split() if word.isdecimal()]


def _text(file: Path) -> str:
    return file.read_text() if os.access(file, os.R_OK) else ""


def cpu_features() -> list[str]:
    """The instruction sets that Linux lists. Elsewhere, none."""
    text = _text(Path("/proc/cpuinfo"))
    listed = re.search(r"^(?:flags|Features)\s*:(.*)$", text, re.MULTILINE)
    return listed[1].split() if listed else []


def visible_gpus() -> list[str]:
    """Values for CUDA_VISIBLE_DEVICES, one for each GPU that this process may use."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in chosen.split(",") if gpu not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = subprocess.run(["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"], capture_output=True, text=True)
    return query.stdout.split() if query.returncode == 0 else []
