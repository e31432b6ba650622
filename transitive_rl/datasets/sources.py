"""From the `data` settings to checked files on disk."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from transitive_rl.config import Config
from transitive_rl.console import warn
from transitive_rl.datasets import minari_import
from transitive_rl.datasets.collection import Collection, open_collection
from transitive_rl.datasets.ogbench.sets import locate_set, warn_of_other_origin
from transitive_rl.datasets.shards import Shard, Trajectories, cut_at_jumps, refuse_if_too_large
from transitive_rl.envs.ogbench.environment import OGBenchEnvironment
from transitive_rl.envs.protocol import Environment
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError


@dataclass(frozen=True)
class TrainingData:
    """A dataset's files, read for one environment."""

    files: Collection
    environment: Environment
    spaces: Spaces
    allows_jumps: bool = False
    cuts_jumps: bool = False

    def check_headers(self) -> None:
        first, spaces = self.files.shards[0], self.spaces
        wanted = spaces.observation_size, 1 if spaces.discrete else spaces.action_size
        for shard in self.files.with_validation:
            if shard.frame != spaces.frame:
                found, needed = (f"frames of {frame}" if frame else "vectors" for frame in (shard.frame, spaces.frame))
                raise UserError(
                    f"{shard.path}: its observations are {found}, but those of {self.environment.short_name} are "
                    f"{needed}; choose the matching env.name= or data.path="
                )
            if (shard.state_size, shard.action_size) != wanted:
                raise UserError(
                    f"{shard.path}: has {shard.state_size} observation and {shard.action_size} action columns, but "
                    f"{self.environment.short_name} has {wanted[0]} and {wanted[1]}; "
                    "choose the matching env= or data.path="
                )
            if shard.goal_size != first.goal_size:
                raise UserError(f"{shard.path}: its `achieved_goals` are unlike those of {first.path.name}; mend one")

    def load(self, shard: Shard, capacity: int | None = None) -> Trajectories:
        trajectories = shard.load(capacity, self.spaces)
        self.environment.check_rows(shard.path, trajectories.states[: shard.rows], self.spaces)
        if self.cuts_jumps:
            trajectories = cut_at_jumps(trajectories, self.spaces.goal_columns)
        self.check_continuity(shard, trajectories)
        return trajectories

    def load_first(self) -> Trajectories:
        return self.load(self.files.shards[0])

    def check_continuity(self, shard: Shard, trajectories: Trajectories) -> None:
        """Episodes that are joined by a missing mark would be learned as shortcuts."""
        states, continues = trajectories.states[: shard.rows], trajectories.remaining[: shard.rows - 1] > 0
        if not self.allows_jumps and len(jumps := self.environment.find_jumps(states, continues, self.spaces)):
            raise UserError(
                f"{shard.path}: the state jumps between row {jumps[0]} and row {jumps[0] + 1}, farther than one step "
                "goes, and no end is marked; set `terminals` to 1 in the last row of each trajectory, "
                "or data.allow_jumps=true if steps can do that"
            )


def obtain(config: Config, summary: dict[str, Any] | None = None) -> TrainingData:
    """`open_data`, with a warning if it is not the data that the user may expect."""
    data = open_data(config, summary)
    if isinstance(data.environment, OGBenchEnvironment):
        warn_of_other_origin(data.files, data.environment.task)
    if config.data.recipe_rows and data.files.rows < config.data.recipe_rows:
        warn(
            f"the recipe is for {config.data.recipe_rows:,} rows and this data has {data.files.rows:,}, "
            "so expect a lower score than the paper's"
        )
    return data


def open_data(config: Config, summary: dict[str, Any] | None = None) -> TrainingData:
    """Download, generate or convert the data if need be, and check every header against the environment."""
    environment, files = config.environment, find_files(config, summary)
    spaces = environment.find_spaces(files.sample)
    inherited = ((summary or {}).get("origin") or {}).get("spaces")
    if inherited and not environment.has_simulator and len(inherited["low"]) == len(spaces.low):
        # The networks that the run starts from keep their scale of actions, whatever the range of this data is.
        spaces = replace(spaces, low=tuple(inherited["low"]), high=tuple(inherited["high"]))
    data = TrainingData(files, environment, spaces, config.data.allow_jumps, config.data.cut_jumps)
    data.check_headers()
    if spaces.discrete and not spaces.frame:  # One column in the file becomes one for each action.
        largest = replace(max(files.shards, key=lambda shard: shard.rows), action_size=spaces.action_size)
        refuse_if_too_large(largest, min(len(files.shards), config.data.window))
    return data


def find_files(config: Config, summary: dict[str, Any] | None = None) -> Collection:
    """With a stored run's `summary`, it keeps its own generated data, even if new runs get other data."""
    data, environment, recorded = config.data, config.environment, (summary or {}).get("dataset", {})
    if data.path:
        path = Path(data.path)
    elif data.minari:
        path = minari_import.converted(data.minari, environment)
    elif data.source == "generated" and recorded.get("generated") and Path(recorded["path"]).exists():
        path = Path(recorded["path"])
    else:
        assert isinstance(environment, OGBenchEnvironment)
        path = locate_set(data, environment.task)
    return open_collection(path, environment.reads_achieved_goals)


def is_at_hand(config: Config) -> bool:
    """Whether the user's own data is still where the config says."""
    data = config.data
    return Path(data.path).exists() if data.path else bool(data.minari and minari_import.exists(data.minari))
