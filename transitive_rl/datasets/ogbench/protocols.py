"""The datasets that can be generated, and their sizes in OGBench."""

from dataclasses import dataclass

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.errors import UserError

SHARD_ROWS = 1_000_000


@dataclass(frozen=True)
class Protocol:
    episodes: int  # In the standard set.
    rows: int  # In an episode.
    rows_per_second: int  # Roughly, on one core. A worker gets about a second of work at a time.

    @property
    def shard_episodes(self) -> int:
        return SHARD_ROWS // (self.rows - 1)

    @property
    def episodes_per_job(self) -> int:
        return max(1, round(self.rows_per_second / self.rows))


def protocol(task: Task) -> Protocol:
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
