"""The frozen, validated settings of a run. Their default values are in `configs/`.

A field added after a release needs a default here that keeps the old behaviour, so that stored runs still open.
"""

import math
import os
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from transitive_rl.envs.catalog import Task, find_task
from transitive_rl.errors import UserError


def user_path(text: str) -> Path:
    # Path.expanduser raises on a `~name` that is no user. A shell leaves it as it is.
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111


class Role(Enum):
    """What a setting does, if it is not simply part of the experiment. It goes in the field's annotation."""

    LOGISTIC = auto()  # Where a run is stored, watched and computed. It changes no result.
    NAME = auto()  # It names something that counts by its content.
    SCHEDULE = auto()  # It changes the score, but not the updates so far, so a run may go on with another value.


T = TypeVar("T")
Logistic = Annotated[T, Role.LOGISTIC]
Name = Annotated[T, Role.NAME]
Schedule = Annotated[T, Role.SCHEDULE]
SCORED_EVALUATIONS = 3  # A run's score is the mean of its last ones.

Share = Annotated[float, Field(ge=0, le=1)]
OpenUnit = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Steps = Annotated[int, Field(gt=0, lt=2**31)]
Width = Annotated[int, Field(ge=2, le=16_384)]  # LayerNorm erases a single unit.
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

    @pydantic.model_validator(mode="before")
    @classmethod
    def _name_agrees_with_goals(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and "-oraclerep" in str(values.get("name")) and values.get("goals") == "state":
            raise ValueError("the name asks for oracle goals; drop its -oraclerep, or env.goals=state")
        return values

    @property
    def task(self) -> Task:
        return find_task(self.name)


class DataConfig(Settings):
    path: Name[UserPath | None]
    source: Name[Literal["standard", "100m", "generated"]]
    dir: Logistic[UserPath]
    mirrors: Logistic[Annotated[tuple[str, ...], Field(min_length=1)]]
    recipe_rows: Logistic[PositiveInt | None]
    window: PositiveInt
    interval: Steps


class AgentConfig(Settings):
    """Further keys belong to one method, and its class validates them (`Agent.Options`)."""

    model_config = ConfigDict(extra="allow")

    name: str
    label: Name[str]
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
    samples: Annotated[int, Field(gt=0, le=10_000)]
    flow_steps: Annotated[int, Field(gt=0, le=1000)]
    goals: GoalMix
    sees_goal: bool = True
    chunk: Annotated[int, Field(gt=0, le=1000)] = 1
    width: Width | None = None


class NetworkConfig(Settings):
    depth: Annotated[int, Field(gt=0, le=256)]
    width: Width
    standardize: bool
    goal_gaps: bool = False


class TrainConfig(Settings):
    steps: Schedule[Steps]
    batch_size: Annotated[int, Field(gt=0, le=2**20)]
    learning_rate: pydantic.PositiveFloat
    precision: Literal["auto", "float32", "mixed"]
    device: Logistic[Device]
    devices: Logistic[PositiveInt | Literal["all"]]
    log_every: Logistic[PositiveInt]
    checkpoint_every: Logistic[PositiveInt]
    keep_checkpoints: Logistic[PositiveInt]
    cosine_decay: bool = False

    def check_split(self, devices: int) -> None:
        if self.batch_size % devices:
            raise UserError(f"train.batch_size={self.batch_size} does not split over {devices} devices; use a multiple")


class EvalConfig(Settings):
    episodes: Annotated[int, Field(ge=0, le=10_000)]
    every: Schedule[PositiveInt | None]
    times: Schedule[PositiveInt]
    seed: Seed | None  # None: the training seed.
    parallel: Logistic[PositiveInt | None]
    workers: Logistic[PositiveInt | None]
    videos: Logistic[NonNegativeInt]
    planner: Literal["none", "graph"] = "none"


class WandbConfig(Settings):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None
    group: str | None
    name: str | None
    tags: tuple[str, ...]


class Recipe(Settings):
    """What a dataset, an agent and a budget give when nothing else is typed."""

    env: str
    budget: str
    settings: dict[str, Any]  # By dotted key.


class Config(Settings):
    seed: Seed
    run_dir: Logistic[UserPath | None]
    sweep_dir: Logistic[UserPath]
    env: EnvConfig
    data: DataConfig
    agent: AgentConfig
    policy: PolicyConfig
    network: NetworkConfig
    train: TrainConfig
    eval: EvalConfig
    wandb: Logistic[WandbConfig]
    recipe: Recipe | None = Field(None, exclude=True)  # No setting: `load_config` adds it, and the summary records it.

    def with_precision(self, precision: str) -> "Config":
        return self.model_copy(update={"train": self.train.model_copy(update={"precision": precision})})

    @property
    def eval_every(self) -> int:
        return self.eval.every or math.ceil(self.train.steps / self.eval.times)

    @property
    def episode_seed(self) -> int:
        return self.seed if self.eval.seed is None else self.eval.seed

    def evaluates_at(self, step: int) -> bool:
        return self.eval.episodes > 0 and (step % self.eval_every == 0 or step == self.train.steps)

    @property
    def scored_steps(self) -> list[int]:
        """The evaluations that make the run's score."""
        earlier = range(self.eval_every, self.train.steps, self.eval_every)[1 - SCORED_EVALUATIONS :]
        return [*earlier, self.train.steps] if self.eval.episodes else []


@cache
def keys_with(*roles: Role) -> tuple[str, ...]:
    """The dotted keys, or whole sections, that have one of these roles."""

    def search(kind: type[Settings], prefix: str) -> Iterator[str]:
        for name, field in kind.model_fields.items():
            if any(role in field.metadata for role in roles):
                yield prefix + name
            elif isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                yield from search(field.annotation, f"{prefix}{name}.")

    return tuple(search(Config, ""))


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
