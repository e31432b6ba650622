"""The datasets that can be generated, and their sizes in OGBench."""

from dataclasses import dataclass, replace

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.errors import UserError

SHARD_ROWS, SHARD_FRAMES = 1_000_000, 250_000
FRAMES_PER_SECOND = 10  # Without a GPU.


@dataclass(frozen=True)
class Protocol:
    episodes: int  # In the standard set.
    rows: int  # In an episode.
    rows_per_second: int  # Roughly, on one core. A worker gets about a second of work at a time.
    shard_rows: int = SHARD_ROWS

    @property
    def shard_episodes(self) -> int:
        return self.shard_rows // (self.rows - 1)

    @property
    def episodes_per_job(self) -> int:
        return max(1, round(self.rows_per_second / self.rows))


def protocol(task: Task) -> Protocol:
    if task.family == "powderworld":
        return Protocol({"easy": 1000, "medium": 3000, "hard": 5000}[task.layout], 1001, 1000, SHARD_FRAMES)
    method = _body_protocol(task)
    return replace(method, rows_per_second=FRAMES_PER_SECOND, shard_rows=SHARD_FRAMES) if task.frame else method


def _body_protocol(task: Task) -> Protocol:
    giant = task.layout == "giant"
    if task.family == "humanoidmaze":
        sizes = {"navigate": (1000, 4001 if giant else 2001), "stitch": (10_000 if giant else 5000, 401)}
        return Protocol(*sizes[task.behaviour], 6000)
    if task.family in ("pointmaze", "antmaze"):
        sizes = {"navigate": (500, 2001) if giant else (1000, 1001), "stitch": (5000, 201), "explore": (10_000, 501)}
        return Protocol(*sizes[task.behaviour], 25_000 if task.family == "pointmaze" else 4000)
    if task.behaviour == "play":
        episodes = {"triple": 3000, "4x5": 3000, "quadruple": 5000, "4x6": 5000}.get(task.layout, 1000)
        return Protocol(episodes, 1001, 1000)
    reason = "we have no walker that dribbles" if task.has_maze else "of the arm's data, only `play` can"
    raise UserError(f"{task.dataset} cannot be generated ({reason}); download it with: trl-data fetch {task.dataset}")
