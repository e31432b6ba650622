"""The frozen, validated settings of a run. Their default values are in `configs/`.

A field added after a release needs a default here that keeps the old behaviour, so that stored runs still open.
"""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from transitive_rl.envs.catalog import Task, find_task
from transitive_rl.errors import UserError


def user_path(text: str) -> Path:
    # Path.expanduser raises on a `~name` that is no user. A shell leaves it as it is.
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111


Share = Annotated[float, Field(ge=0, le=1)]
OpenUnit = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Steps = Annotated[int, Field(gt=0, lt=2**31)]
Width = Annotated[int, Field(ge=2)]  # LayerNorm erases a single unit.
UserPath = Annotated[str, Field(min_length=1), AfterValidator(lambda text: str(user_path(text)))]
Device = Literal["auto", "cpu", "gpu", "tpu"]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class GoalMix(Settings):
    """Where the goal for row i comes from: i itself, a later row of its trajectory, or any row."""

    current: Share
    future: Share
    random: Share
    geometric: bool  # Future goals lie Geom(1 − γ) rows ahead; otherwise they are uniform.

    @pydantic.model_validator(mode="after")
    def _shares_sum_to_one(self) -> Self:
        total = self.current + self.future + self.random
        if not math.isclose(total, 1, abs_tol=1e-6):
            raise ValueError(f"the shares current, future and random must sum to 1, not {total:g}")
        return self


class EnvConfig(Settings):
    name: Annotated[str, AfterValidator(lambda name: find_task(name).dataset)]
    goals: Literal["oracle", "state"]

    @property
    def task(self) -> Task:
        return find_task(self.name)


class DataConfig(Settings):
    path: UserPath | None
    source: Literal["standard", "100m", "generated"]
    dir: UserPath
    mirrors: Annotated[tuple[str, ...], Field(min_length=1)]
    recipe_rows: PositiveInt | None
    window: PositiveInt
    interval: Steps


class AgentConfig(Settings):
    """Further keys belong to one method, and its class validates them (`Agent.Options`)."""

    model_config = ConfigDict(extra="allow")

    name: str
    label: str
    implementation: str
    discount: OpenUnit
    expectile: OpenUnit
    lam: NonNegativeFloat
    loss: Literal["bce", "squared"]
    tau: Annotated[float, Field(gt=0, le=1)]
    distill: bool
    goals: GoalMix


class PolicyConfig(Settings):
    kind: Literal["ddpgbc", "rejection"]
    alpha: NonNegativeFloat
    samples: PositiveInt
    flow_steps: PositiveInt
    goals: GoalMix
    sees_goal: bool = True
    chunk: Annotated[int, Field(gt=0, le=1000)] = 1
    width: Width | None = None


class NetworkConfig(Settings):
    depth: PositiveInt
    width: Width
    standardize: bool
    goal_gaps: bool = False


class TrainConfig(Settings):
    steps: Steps
    batch_size: PositiveInt
    learning_rate: pydantic.PositiveFloat
    precision: Literal["auto", "float32", "mixed"]
    device: Device
    devices: PositiveInt | Literal["all"]
    log_every: PositiveInt
    checkpoint_every: PositiveInt
    keep_checkpoints: PositiveInt
    cosine_decay: bool = False

    def check_split(self, devices: int) -> None:
        if self.batch_size % devices:
            raise UserError(f"train.batch_size={self.batch_size} does not split over {devices} devices; use a multiple")


class EvalConfig(Settings):
    episodes: NonNegativeInt
    every: PositiveInt | None
    times: PositiveInt
    seed: Seed
    parallel: PositiveInt | None
    workers: PositiveInt | None
    videos: NonNegativeInt
    planner: Literal["none", "graph"] = "none"


class WandbConfig(Settings):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None
    group: str | None
    name: str | None
    tags: tuple[str, ...]


class Config(Settings):
    seed: Seed
    run_dir: UserPath | None
    sweep_dir: UserPath
    env: EnvConfig
    data: DataConfig
    agent: AgentConfig
    policy: PolicyConfig
    network: NetworkConfig
    train: TrainConfig
    eval: EvalConfig
    wandb: WandbConfig

    def with_precision(self, precision: str) -> "Config":
        return self.model_copy(update={"train": self.train.model_copy(update={"precision": precision})})

    @property
    def eval_every(self) -> int:
        return self.eval.every or math.ceil(self.train.steps / self.eval.times)


# Where a run is stored, watched and computed: these never make it another experiment.
LOGISTICS = (
    *("run_dir", "sweep_dir", "wandb", "data.dir", "data.mirrors", "data.recipe_rows", "eval.workers", "eval.videos"),
    *("train.device", "train.devices", "train.log_every", "train.checkpoint_every", "train.keep_checkpoints"),
)

SettingsT = TypeVar("SettingsT", bound=Settings)


def validate(kind: type[SettingsT], values: Mapping[str, Any], prefix: str = "") -> SettingsT:
    """Build settings, or raise a one-line `UserError` that names each bad key."""
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        faults = []
        for fault in error.errors():
            key = prefix + ".".join(str(part) for part in fault["loc"] if str(part).isidentifier())
            value = "" if isinstance(fault["input"], Mapping) else f"={fault['input']}"
            reason = "unknown key; remove it" if fault["type"] == "extra_forbidden" else fault["msg"]
            faults.append(f"{key}{value}: {reason.removeprefix('Value error, ').replace('Input should', 'must')}")
        raise UserError("; ".join(faults)) from None


def flatten(values: Mapping[str, Any], ignore: tuple[str, ...] = (), prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key, without the keys and sections in `ignore`."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        key = prefix + name
        if key not in ignore:
            flat |= flatten(value, ignore, f"{key}.") if isinstance(value, Mapping) else {key: value}
    return flat


def differences(first: Config, second: Config, ignore: tuple[str, ...]) -> dict[str, tuple[Any, Any]]:
    """Each key whose values differ, with the value in `first` and in `second`."""
    left, right = (flatten(config.model_dump(mode="json"), ignore) for config in (first, second))
    return {key: (left.get(key), right.get(key)) for key in left | right if left.get(key) != right.get(key)}
