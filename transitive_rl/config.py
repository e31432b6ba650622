"""The frozen, validated settings of a run. Their default values are in `configs/`.

A field added after a release needs a default here that keeps the old behaviour, so that stored runs still open.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from transitive_rl.envs.gym import NO_SIMULATOR
from transitive_rl.envs.kinds import open_environment
from transitive_rl.envs.protocol import Environment
from transitive_rl.errors import UserError
from transitive_rl.schema import (
    Acting,
    Device,
    Keywords,
    Logistic,
    Name,
    OpenUnit,
    Role,
    Schedule,
    Seed,
    Settings,
    Share,
    Steps,
    Traced,
    UserPath,
    Width,
    flatten,
    validate,
)

PLANNER_NODES = 1000
SCORED_EVALUATIONS = 3  # A run's score is the mean of its last ones.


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
    kind: Literal["ogbench", "gym"] = "ogbench"
    name: Annotated[str, Field(min_length=1), pydantic.BeforeValidator(lambda name: name or NO_SIMULATOR)]
    goals: Literal["oracle", "state"]
    success: Literal["any", "last"] = "any"
    options: Keywords = Field(default={})

    @pydantic.model_validator(mode="after")
    def _has_its_full_name(self) -> Self:
        try:
            vars(self)["name"] = self.open().name  # The model is frozen.
        except ValueError as error:
            raise UserError(f"env.name={self.name}: {error}") from None
        return self

    def open(self) -> Environment:
        return open_environment(self.kind, self.name, self.goals, self.success, self.options)


class DataConfig(Settings):
    path: Name[UserPath | None]
    source: Name[Literal["standard", "100m", "generated"]]
    dir: Logistic[UserPath]
    mirrors: Logistic[Annotated[tuple[str, ...], Field(min_length=1)]]
    recipe_rows: Logistic[PositiveInt | None]
    window: PositiveInt
    interval: Steps
    minari: Name[str | None] = None
    allow_jumps: Logistic[bool] = False
    cut_jumps: bool = False
    redeal: bool = False
    crop: Share = 0.0

    @property
    def place(self) -> str:
        return self.path or self.minari or self.source


class AgentConfig(Settings):
    """Further keys belong to one method, and its class validates them (`Agent.Options`)."""

    model_config = ConfigDict(extra="allow")

    name: str
    label: Name[str]
    implementation: str
    discount: OpenUnit
    expectile: Traced[OpenUnit]
    lam: Traced[NonNegativeFloat]
    loss: Literal["bce", "squared"]
    tau: Traced[Annotated[float, Field(gt=0, le=1)]]
    distill: bool
    goals: GoalMix


class PolicyConfig(Settings):
    kind: Literal["ddpgbc", "awr", "rejection"]
    alpha: Traced[NonNegativeFloat]
    beta: Traced[NonNegativeFloat] = 3.0
    samples: Acting[Annotated[int, Field(gt=0, le=10_000)]]
    flow_steps: Acting[Annotated[int, Field(gt=0, le=1000)]]
    goals: GoalMix
    sees_goal: bool = True
    chunk: Annotated[int, Field(gt=0, le=1000)] = 1
    width: Width | None = None
    body: str | None = None
    subgoal_steps: Annotated[int, Field(gt=0, le=100_000)] | None = None
    stall_noise: Acting[NonNegativeFloat] = 0.0
    temperature: Acting[NonNegativeFloat] = 0.0

    @pydantic.model_validator(mode="after")
    def _can_take_a_temperature(self) -> Self:
        if self.temperature and self.kind == "rejection":
            raise UserError("policy.kind=rejection always draws samples; use policy.temperature=0")
        return self


class NetworkConfig(Settings):
    depth: Annotated[int, Field(gt=0, le=256)]
    width: Width
    standardize: bool
    goal_gaps: bool = False
    body: str = "mlp"
    critic: str = "plain"
    members: Annotated[int, Field(gt=0, le=64)] = 2
    options: Keywords = Field(default={})
    channels: Annotated[int, Field(gt=0, le=1024)] | None = None


class TrainConfig(Settings):
    steps: Schedule[Steps]
    batch_size: Annotated[int, Field(gt=0, le=2**20)]
    learning_rate: Traced[pydantic.PositiveFloat]
    precision: Literal["auto", "float32", "mixed"]
    device: Logistic[Device]
    devices: Logistic[PositiveInt | Literal["all"]]
    log_every: Logistic[PositiveInt]
    checkpoint_every: Logistic[PositiveInt]
    keep_checkpoints: Logistic[PositiveInt]
    cosine_decay: bool = False
    optimizer: str = "adam"
    optimizer_options: Keywords = Field(default={})
    clip_norm: pydantic.PositiveFloat | None = None
    weight_decay: pydantic.PositiveFloat | None = None
    init_from: Name[UserPath | None] = None
    init_parts: Literal["all", "critic"] = "all"
    freeze_critic: bool = False

    @property
    def reuses_critic(self) -> bool:
        return self.init_parts == "critic" or self.freeze_critic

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
    planner_nodes: Annotated[int, Field(ge=2, le=5000)] = PLANNER_NODES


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
    pack: Logistic[Annotated[int, Field(gt=0, le=64)] | Literal["auto"]] = "auto"
    env: EnvConfig
    data: DataConfig
    agent: AgentConfig
    policy: PolicyConfig
    network: NetworkConfig
    train: TrainConfig
    eval: EvalConfig
    wandb: Logistic[WandbConfig]
    recipe: Recipe | None = Field(None, exclude=True)  # No setting: `load_config` adds it, and the summary records it.

    @pydantic.model_validator(mode="after")
    def _has_data_and_a_simulator(self) -> Self:
        data, own = self.data, self.env.kind == "gym"
        if own and bool(data.path) == bool(data.minari):
            raise UserError("env=gym needs its data: give either data.path=FILE or data.minari=ID")
        if data.minari and not own:
            raise UserError("data.minari is for Gymnasium environments; add env=gym env.name=ID")
        if self.eval.episodes and not self.environment.has_simulator:
            raise UserError("there is no simulator to play episodes in; give env.name=ID, or eval.episodes=0")
        if data.redeal and not self.environment.lights:
            raise UserError(f"data.redeal flips a puzzle's lights, and {self.env.name} has none; remove it")
        if self.train.reuses_critic and not self.train.init_from:
            raise UserError("train.init_parts and train.freeze_critic need a trained critic; add train.init_from=RUN")
        return self

    @pydantic.model_validator(mode="after")
    def _suits_its_observations(self) -> Self:
        spaces, network = self.environment.spaces, self.network
        if spaces and spaces.frame:
            kind = "frames"
            needed = {
                "env.goals=state": self.env.goals == "state",
                "network.channels=16, or another number": network.channels,
                "network.standardize=false": not network.standardize,
                "data.cut_jumps=false": not self.data.cut_jumps,
                "policy.subgoal_steps=null": not self.policy.subgoal_steps,
                "eval.planner=none": not self.plans_over,
            }
        else:
            kind, needed = "vectors", {"network.channels=null": not network.channels, "data.crop=0": not self.data.crop}
        for setting, holds in needed.items():
            if not holds:
                raise UserError(f"the observations of {self.env.name} are {kind}, which need {setting}")
        return self

    @property
    def environment(self) -> Environment:
        return self.env.open()

    @property
    def plans_over(self) -> Literal["boards", "places", "states"] | None:
        """Which planner the run has. The search over boards has the same prior as re-dealing them."""
        if self.eval.planner == "none":
            return None
        if self.data.redeal and self.env.goals == "oracle":
            return "boards"
        return "places" if self.policy.subgoal_steps else "states"

    @property
    def has_planner_nodes(self) -> bool:
        return self.plans_over in ("places", "states")

    def unread_settings(self) -> dict[str, str]:
        """The keys that have no effect whatever the agent is, each with the reason."""
        unread: dict[str, str] = {}
        if self.env.kind == "gym":
            hosted = ("data.source", "data.dir", "data.mirrors", "data.recipe_rows")
            unread |= dict.fromkeys(hosted, "it is for OGBench's data; env=gym reads data.path or data.minari")
        if not self.environment.has_simulator:
            unread |= dict.fromkeys(("env.options", "env.success"), "there is no simulator without env.name")
        if not self.has_planner_nodes:
            unread["eval.planner_nodes"] = "only eval.planner=graph has nodes, and not with re-dealt boards"
        return unread

    def changed(self, settings: Mapping[str, Any]) -> "Config":
        """A checked copy with other values for these keys, each of the form `section.name`."""
        values: dict[str, Any] = self.model_dump() | {"recipe": self.recipe}
        for key, value in settings.items():
            section, name = key.split(".")
            values[section][name] = value
        return validate(Config, values)

    def keys_at_default(self) -> set[str]:
        """The keys that a release added later, and that have the value which earlier releases imply."""
        return flatten(self.model_dump()).keys() - flatten(self.model_dump(exclude_defaults=True)).keys()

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
def keys_with(*roles: Role, of: type[Settings] = Config) -> tuple[str, ...]:
    """The dotted keys, or whole sections, that have one of these roles."""

    def search(kind: type[Settings], prefix: str) -> Iterator[str]:
        for name, field in kind.model_fields.items():
            if any(role in field.metadata for role in roles):
                yield prefix + name
            elif isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                yield from search(field.annotation, f"{prefix}{name}.")

    return tuple(search(of, ""))
