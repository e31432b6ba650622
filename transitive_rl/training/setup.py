"""What the runs of a pack share, and which runs can share it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from transitive_rl.agents.algorithm import Algorithm, build_agent
from transitive_rl.agents.checks import unused_settings
from transitive_rl.config import Config
from transitive_rl.console import say
from transitive_rl.datasets.parts import in_parts
from transitive_rl.datasets.shards import Shard
from transitive_rl.datasets.sources import TrainingData, obtain, open_data
from transitive_rl.datasets.window import MAX_ROWS, shards_held
from transitive_rl.errors import UserError
from transitive_rl.hardware import free_memory, total_memory
from transitive_rl.identity.settings import changes, identity
from transitive_rl.training.devices import (
    bytes_for_a_run,
    fastest_precision,
    find_devices,
    memory_of,
    refuse_if_too_large,
)
from transitive_rl.training.learner import Learner
from transitive_rl.training.member import Member
from transitive_rl.training.numbers import numbers_of, pack_key

USABLE_MEMORY = 0.8  # The share of it that a pack may plan with.


class Setup:
    """The devices, programs and data of one run, which serve every run that it `admits`."""

    def __init__(self, config: Config, summary: dict[str, Any]) -> None:
        self._given, self._summary = config, summary
        self.devices = find_devices(config.train)
        # OGBench's data may take hours to get, so it comes after the checks. Other environments' spaces depend on it.
        self.spaces = config.environment.spaces or self.data.spaces
        self.unused = unused_settings(config, self.spaces)
        _refuse_unread(config, self.unused)
        if config.eval.episodes:
            config.environment.check_simulator()
        self.config = config.with_precision(self._precision(summary))
        mesh = Mesh(np.array(self.devices), ("batch",))
        self.everywhere = NamedSharding(mesh, PartitionSpec())
        with jax.default_device(self.devices[0]):
            self.learner = Learner(build_agent(self.config, self.spaces), self.config, mesh)
            self.shapes = self.learner.state_shapes()
        refuse_if_too_large(config, self.shapes, self.devices)
        self._agents: dict[str, Algorithm] = {}

    @cached_property
    def data(self) -> TrainingData:
        return self._streamable(obtain(self._given, self._summary), self._summary)

    def _streamable(self, data: TrainingData, summary: dict[str, Any]) -> TrainingData:
        """A run that has begun goes on with its data as it was."""
        recorded = summary.get("dataset")
        cuts = recorded.get("in_parts") if recorded else data.spaces.frame and not self._holds(data.files.shards)
        return replace(data, files=in_parts(data.files)) if cuts else data

    def _holds(self, shards: Sequence[Shard]) -> bool:
        """By the memory that the machine has, and not what is free, so that the runs of a sweep all do alike."""
        held = shards_held(shards, self._given.data.window, [0])
        if self.devices[0].platform == "cpu":
            copies, memory = sum(held) + max(held.in_transit, 1), total_memory()
        else:
            copies, memory = sum(held), min(memory_of(self.devices[0]), total_memory())
        return copies * max(shard.bytes for shard in shards) <= USABLE_MEMORY * memory

    def admits(self, config: Config, summary: dict[str, Any]) -> bool:
        """A resumed run may be bound to another precision, to older generated data, or to its origin's actions."""
        traced = self.learner.traced
        if pack_key(config, traced) != pack_key(self._given, traced):
            return False
        if self._precision(summary) != self.config.train.precision:
            return False
        if summary == self._summary:  # As new runs' are. Then they open the same files.
            return True
        theirs = self._streamable(open_data(config, summary), summary)
        return (theirs.files.identity, theirs.spaces) == (self.data.files.identity, self.data.spaces)

    def fits(self, members: Sequence[Member]) -> bool:
        shards, seeds = self.data.files.shards, {member.config.seed for member in members}
        largest, held = max(shards, key=lambda shard: shard.rows), shards_held(shards, self.config.data.window, seeds)
        # The estimate for a run is a low one, and evaluation beside training holds copies of its state.
        runs = 3 * len(members) * bytes_for_a_run(self.config, self.shapes, len(self.devices))
        on_device, on_host = (held.placed + held.in_transit) * largest.bytes, held.in_transit * largest.bytes
        return (
            runs + on_device < USABLE_MEMORY * memory_of(self.devices[0])
            and on_host < USABLE_MEMORY * free_memory()
            and held.placed * largest.rows <= MAX_ROWS
        )

    def agent_for(self, config: Config) -> Algorithm:
        """With that run's numbers as constants. Seeds share one, and so its compiled policy."""
        key = json.dumps(numbers_of(config) | {"seed": None if self.learner.is_shipped else config.seed})
        if key not in self._agents:
            self._agents[key] = build_agent(config.with_precision(self.config.train.precision), self.spaces)
        return self._agents[key]

    def begin(self, member: Member, pack_size: int) -> None:
        dataset = {"name": self.config.env.name, **self.data.files.identity}
        device = {"device": self.devices[0].device_kind, "device_count": len(self.devices)}
        member.begin(
            {"dataset": dataset, "unused": sorted(self.unused), "spaces": asdict(self.spaces)},
            device | {"precision": self.config.train.precision, "pack": pack_size if pack_size > 1 else None},
        )

    def _precision(self, summary: dict[str, Any]) -> str:
        """A resumed run keeps the precision that it began in, on any hardware."""
        fastest = "float32" if "train.precision" in self.unused else fastest_precision(self.devices[0])
        return summary.get("precision", fastest) if (asked := self._given.train.precision) == "auto" else asked


def packs_of(members: Sequence[Member]) -> Iterator[tuple[Setup, list[Member]]]:
    """Each pack is formed when its turn comes, and memory is free again."""
    waiting = list(members)
    while waiting:
        first, *others = waiting
        pack, left_out = [first], 0
        with first.failing_alone():
            setup = Setup(first.config, first.summary)
        for other in others if first.active else ():
            with other.failing_alone():
                if setup.admits(other.config, other.summary):
                    fits = setup.fits([*pack, other])
                    pack += [other] if fits else []
                    left_out += not fits
        if left_out:
            say(f"Memory holds a pack of {len(pack)}, so {left_out} more will follow it")
        if first.active:
            yield setup, pack
        waiting = [member for member in others if member.active]


def _refuse_unread(config: Config, unused: dict[str, str]) -> None:
    """For the settings that only the data showed to have no effect."""
    known = unused_settings(config)
    for key, (value, _) in (changes(identity(config, {}), config.recipe) if config.recipe else {}).items():
        if key in unused and key not in known:
            raise UserError(f"{key}={value}: {unused[key]}; remove it")
