"""Training a walker from nothing: the order of its lessons."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from transitive_rl.console import say
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.physics import require_original_physics
from transitive_rl.envs.workers import Workers
from transitive_rl.walkers import ppo
from transitive_rl.walkers.bodies import Body
from transitive_rl.walkers.files import Walker
from transitive_rl.walkers.imitation import Pupil
from transitive_rl.walkers.network import Network
from transitive_rl.walkers.practice import HINTS, Experience, Lesson, Practice, is_runner

WORKERS = 2  # Whatever the machine, so that the walker depends on the seed alone.
FIRST_NOISE, LEAST_NOISE = 0.5, 0.2  # The data has the second.
CRITIC_RATE = 1e-3
SCALING_ROUNDS = 300  # After these, the inputs' means and spreads stay as they are.
REPORT_EVERY = 50


class Stage(NamedTuple):
    """A part of the training. A pair goes evenly from its first value to its second."""

    rounds: int
    in_maze: bool
    coarse: bool = True  # Whether the physics takes fewer, longer steps.
    haste: float = 0.3  # The reward for each m/s.
    caution: float = 0  # The cost of a fall, beyond the time that it takes.
    hinted: bool = True  # Whether the actor sees the hints.
    imitates: bool = False  # Whether it learns from its earlier, hinted self, and not from rewards.
    most_noise: tuple[float, float] = (0.6, 0.6)
    most_rate: tuple[float, float] = (3e-3, 3e-3)
    divergence: float = 0.03  # How far the actor should move in a round. Its learning rate follows from that.


STAGES = {
    "humanoid": [
        # Rising, walking and running, with a lift that fades.
        Stage(1200, in_maze=False),
        Stage(700, in_maze=False, most_noise=(0.45, 0.28)),
        # Corners, walls and turning about.
        Stage(1200, in_maze=True, coarse=False, haste=0.5, caution=40, most_noise=(0.28, 0.25)),
        Stage(125, in_maze=True, coarse=False, haste=0.5, caution=40, most_noise=(0.22, 0.2), most_rate=(1.2e-4, 2e-5)),
        # The same without the hints.
        Stage(75, in_maze=True, coarse=False, hinted=False, imitates=True, most_rate=(3e-3, 1e-4)),
        Stage(
            325,
            True,
            coarse=False,
            haste=0.8,
            caution=50,
            hinted=False,
            most_noise=(0.22, 0.2),
            most_rate=(1.6e-4, 3e-5),
        ),
    ],
    "ant": [
        Stage(100, True, coarse=False, haste=0.4, hinted=False, most_noise=(0.6, 0.4)),
        Stage(60, True, coarse=False, haste=0.4, hinted=False, most_noise=(0.4, 0.3), most_rate=(5e-4, 2e-5)),
    ],
}


@dataclass
class Schedule:
    """What changes as the body gets better."""

    learning_rate: float = 3e-4
    lift: float = 1.0
    turns: float = 0.1

    def adapt(self, experience: Experience, too_far: bool) -> None:
        runners = is_runner(experience.upright.shape[1])
        factor = 1 / 1.1 if too_far else 1.1
        self.learning_rate = float(np.clip(self.learning_rate * factor, 3e-5, 3e-3))
        if experience.upright[:, ~runners].mean() > 0.5:
            self.lift = max(0.0, self.lift - 0.004)
        if experience.speeds[:, runners].mean() > 1:
            self.turns = min(1.0, self.turns + 0.002)


def train_walker(body: Body, seed: int, percent: int = 100) -> Walker:
    """`percent` shortens or lengthens every part of the training."""
    require_original_physics(find_task(f"{body.name}maze-medium-navigate"))
    trainee = Trainee(body, seed)
    for number, stage in enumerate(stages := STAGES[body.name], 1):
        say(f"Stage {number} of {len(stages)}, {'in the maze' if stage.in_maze else 'on an open floor'}")
        trainee.practise(stage._replace(rounds=math.ceil(stage.rounds * percent / 100)))
    return trainee.walker()


class Trainee:
    def __init__(self, body: Body, seed: int) -> None:
        self._body, self._seed = body, seed
        task = find_task(f"{body.name}maze-medium-navigate")
        self._features = len(body.features(np.zeros(task.state_size), (1, 0)))
        inputs = self._features + HINTS
        self._weights = ppo.initial_weights(seed, inputs, task.action_size, FIRST_NOISE)
        self._moments = ppo.OPTIMISER.init(self._weights)
        self._scale = np.zeros(inputs, np.float32), np.ones(inputs, np.float32)
        self._schedule, self._round = Schedule(), 0

    def walker(self) -> Walker:
        return Walker(self._body, self._actor().narrowed(self._features))

    def practise(self, stage: Stage) -> None:
        workers, pupil = range(WORKERS), Pupil(self._actor(), self._seed) if stage.imitates else None
        with Workers(partial(Practice, self._body, stage.in_maze, stage.coarse), WORKERS) as pool:
            pool.call("begin", {n: ((self._seed, self._round, n), self._lesson(stage)) for n in workers})
            for done in np.linspace(0, 1, stage.rounds):
                parts = pool.call("play", dict.fromkeys(workers, self._lesson(stage)))
                experience = Experience(*(np.concatenate(field, axis=1) for field in zip(*parts, strict=True)))
                if pupil:
                    pupil.learn(experience, _at(stage.most_rate, done))
                    self._weights = self._weights._replace(actor=pupil.actor.layers)
                else:
                    self._learn(experience, stage, done)
                self._round += 1
                if self._round % REPORT_EVERY == 0:
                    self._report(experience)

    def _lesson(self, stage: Stage) -> Lesson:
        lift, turns = (0, 1) if stage.in_maze else (self._schedule.lift, self._schedule.turns)
        return Lesson(
            self._actor(),
            np.exp(np.asarray(self._weights.log_noise)),
            lift,
            turns,
            stage.hinted,
            stage.haste,
            stage.caution,
        )

    def _learn(self, experience: Experience, stage: Stage, done: float) -> None:
        rate = self._schedule.learning_rate = min(self._schedule.learning_rate, _at(stage.most_rate, done))
        noise = LEAST_NOISE, _at(stage.most_noise, done)
        pace = ppo.Pace(rate, CRITIC_RATE, self._body.discount, *noise)
        key = jax.random.fold_in(jax.random.key(self._seed), self._round)
        self._weights, self._moments, moved = ppo.improve(
            self._weights, self._moments, self._scale, experience, pace, key
        )
        self._schedule.adapt(experience, too_far=moved > stage.divergence)
        if self._round < SCALING_ROUNDS:
            share, (mean, spread), states = max(1 / (self._round + 1), 0.01), self._scale, experience.states
            spread = np.maximum(spread + share * (states.std(axis=(0, 1)) - spread), 0.25)
            self._scale = mean + share * (states.mean(axis=(0, 1)) - mean), spread

    def _actor(self) -> Network:
        return Network(*self._scale, jax.device_get(self._weights.actor))

    def _report(self, experience: Experience) -> None:
        runners = is_runner(experience.upright.shape[1])
        say(
            f"round {self._round:,}: runners make {experience.speeds[:, runners].mean():.2f} m/s, "
            f"and the others are upright {experience.upright[:, ~runners].mean():.0%} of the time"
        )


def _at(ends: tuple[float, float], done: float) -> float:
    return float(np.interp(done, (0, 1), ends))
