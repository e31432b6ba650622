"""Training a walker from nothing: the order of its lessons."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from transitive_rl.console import say
from transitive_rl.envs.catalog import find_task
from transitive_rl.envs.physics import require_original_physics
from transitive_rl.envs.workers import Workers
from transitive_rl.walkers import ppo
from transitive_rl.walkers.bodies import Body
from transitive_rl.walkers.files import Walker
from transitive_rl.walkers.network import Network
from transitive_rl.walkers.practice import HINTS, Experience, Lesson, Practice, is_runner

WORKERS = 2  # Whatever the machine, so that the walker depends on the seed alone.
FIRST_NOISE, LEAST_NOISE, LAST_NOISE = 0.5, 0.22, 0.28  # The data has 0.2.
WANTED_DIVERGENCE = 0.025  # In a round. The learning rate follows it.
SCALING_ROUNDS = 300  # After these, the inputs' means and spreads stay as they are.
REPORT_EVERY = 50


class Plan(NamedTuple):
    floor_rounds: int
    maze_rounds: int
    discount: float


PLANS = {"humanoid": Plan(2200, 1000, 0.985), "ant": Plan(0, 250, 0.95)}


@dataclass
class Schedule:
    """What changes as the body gets better."""

    learning_rate: float = 3e-4
    lift: float = 1.0
    turns: float = 0.1

    def adapt(self, experience: Experience, divergence: float) -> None:
        runners = is_runner(experience.upright.shape[1])
        factor = 1.1 if divergence < WANTED_DIVERGENCE else 1 / 1.1
        self.learning_rate = float(np.clip(self.learning_rate * factor, 3e-5, 1e-3))
        if experience.upright[:, ~runners].mean() > 0.5:
            self.lift = max(0.0, self.lift - 0.004)
        if experience.speeds[:, runners].mean() > 1:
            self.turns = min(1.0, self.turns + 0.002)


def train_walker(body: Body, seed: int, percent: int = 100) -> Walker:
    """`percent` shortens or lengthens every part of the training."""
    require_original_physics(find_task(f"{body.name}maze-large-navigate"))
    floor, maze, discount = PLANS[body.name]
    plan = Plan(floor * percent // 100, maze * percent // 100, discount)
    return Walker(body, Trainee(body, seed, plan).train())


class Trainee:
    def __init__(self, body: Body, seed: int, plan: Plan) -> None:
        self._body, self._seed, self._plan = body, seed, plan
        task = find_task(f"{body.name}maze-large-navigate")
        self._features = len(body.features(np.zeros(task.state_size), (1, 0)))
        inputs = self._features + HINTS
        self._weights = ppo.initial_weights(seed, inputs, task.action_size, FIRST_NOISE)
        self._adam = ppo.OPTIMISER.init(self._weights)
        self._scale = np.zeros(inputs, np.float32), np.ones(inputs, np.float32)
        self._schedule, self._round = Schedule(), 0

    def train(self) -> Network:
        """Returns the actor, without the hints."""
        self.practise(in_maze=False, rounds=self._plan.floor_rounds)
        self.practise(in_maze=True, rounds=self._plan.maze_rounds)
        return self._actor().narrowed(self._features)

    def practise(self, in_maze: bool, rounds: int) -> None:
        """On the floor the hints are withdrawn. In the maze there is no help, and noise and learning die down."""
        if not rounds:
            return
        workers = range(WORKERS)
        with Workers(partial(Practice, self._body, in_maze), WORKERS) as pool:
            pool.call("begin", {n: ((self._seed, in_maze, n), self._lesson(in_maze, 0)) for n in workers})
            for done in np.arange(rounds) / rounds:
                parts = pool.call("play", dict.fromkeys(workers, self._lesson(in_maze, done)))
                experience = Experience(*(np.concatenate(field, axis=1) for field in zip(*parts, strict=True)))
                self._learn(experience, winding_down=done if in_maze else 0)
                if self._round % REPORT_EVERY == 0:
                    self._report(experience, in_maze)

    def _lesson(self, in_maze: bool, done: float) -> Lesson:
        actor, noise = self._actor(), np.exp(np.asarray(self._weights.log_noise))
        if in_maze:
            return Lesson(actor, noise, lift=0, turns=1, hinted=0)
        return Lesson(actor, noise, self._schedule.lift, self._schedule.turns, np.interp(done, [0.45, 0.85], [1, 0]))

    def _learn(self, experience: Experience, winding_down: float) -> None:
        rate = self._schedule.learning_rate
        if winding_down > 0.5:
            rate = min(rate, float(np.interp(winding_down, [0.5, 1], [5e-4, 2e-5])))
        most_noise = float(np.interp(winding_down, [0, 0.8], [0.6, LAST_NOISE]))
        pace = ppo.Pace(rate, self._plan.discount, LEAST_NOISE, most_noise)
        key = jax.random.fold_in(jax.random.key(self._seed), self._round)
        self._weights, self._adam, divergence = ppo.improve(
            self._weights, self._adam, self._scale, experience, pace, key
        )
        self._schedule.adapt(experience, float(divergence))
        self._round += 1
        if self._round < SCALING_ROUNDS:
            share, (mean, spread), states = max(1 / self._round, 0.01), self._scale, experience.states
            spread = np.maximum(spread + share * (states.std(axis=(0, 1)) - spread), 0.25)
            self._scale = mean + share * (states.mean(axis=(0, 1)) - mean), spread

    def _actor(self) -> Network:
        return Network(*self._scale, jax.device_get(self._weights.actor))

    def _report(self, experience: Experience, in_maze: bool) -> None:
        runners = is_runner(experience.upright.shape[1])
        place = "in the maze" if in_maze else f"on the floor, lift {self._schedule.lift:.0%}"
        say(
            f"round {self._round:,} of {self._plan.floor_rounds + self._plan.maze_rounds:,}, {place}: "
            f"runners make {experience.speeds[:, runners].mean():.2f} m/s, "
            f"and the others are upright {experience.upright[:, ~runners].mean():.0%} of the time"
        )
