"""Many bodies that practise in one worker process, on an open floor or in a maze."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.routes import Atlas, Route
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator
from transitive_rl.walkers.bodies import Body, turned
from transitive_rl.walkers.network import Network

BODIES_PER_WORKER = 128
STEPS_PER_ROUND = 32
HINTS = 5  # Inputs after the body's features: the torso's forward and left axes, and the strength of the lift.
SUDDEN_TURN = math.cos(0.15)
STRONGEST_LIFT = 0.8  # Of the body's weight.
COARSE_SUBSTEPS = 3  # Of physics for each action, to save time early on. OGBench has 5.


class Lesson(NamedTuple):
    """How one round is played."""

    actor: Network
    noise: np.ndarray  # The standard deviation of each action.
    lift: float  # 0 to 1: how hard the torso is pulled up in the episodes that begin.
    turns: float  # 0 to 1: how widely the direction changes on the open floor.
    hinted: bool  # Whether the actor sees the hints.
    haste: float  # The reward for each m/s.
    caution: float  # The cost of a fall, beyond the time that it takes.


class Experience(NamedTuple):
    """[steps, bodies, …]"""

    seen: np.ndarray  # The actor's inputs.
    states: np.ndarray  # The critic's inputs, which always have the hints.
    next_states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    breaks: np.ndarray  # Where the next step does not follow from this one.
    speeds: np.ndarray
    upright: np.ndarray


@dataclass
class Episode:
    steps_left: int
    lift: float
    angle: float  # Of the direction, on the open floor.
    route: Route | None  # In the maze.


def is_runner(bodies: int) -> np.ndarray:
    """Runners start on their feet, and again after each fall. The others start as in OGBench, and must get up."""
    return np.arange(bodies) % 2 == 0


class Practice:
    """The bodies share one simulator, which is handed each one's state in turn."""

    def __init__(self, body: Body, in_maze: bool, coarse: bool) -> None:
        self._body, self._runners = body, is_runner(BODIES_PER_WORKER)
        self._simulator = OGBenchSimulator(find_task(f"{body.name}maze-medium-navigate"))
        env = self._env = self._simulator.env
        self._atlas = Atlas(env) if in_maze else None
        if not in_maze:
            walls = env.model.geom_type == mujoco.mjtGeom.mjGEOM_BOX
            env.model.geom_contype[walls] = env.model.geom_conaffinity[walls] = 0
        if coarse:
            env.model.opt.timestep *= env.frame_skip / COARSE_SUBSTEPS
            env.frame_skip = COARSE_SUBSTEPS
        self._weight = env.model.body_mass.sum() * -env.model.opt.gravity[2]
        self._physics = [mujoco.MjData(env.model) for _ in range(BODIES_PER_WORKER)]
        self._observations = np.zeros((BODIES_PER_WORKER, *env.observation_space.shape))
        self._axes = np.zeros((BODIES_PER_WORKER, 9))
        self._episodes: dict[int, Episode] = {}

    def begin(self, request: tuple[tuple[int, ...], Lesson]) -> None:
        entropy, lesson = request
        self._env.reset(seed=self._simulator.seed(entropy))
        for number in range(BODIES_PER_WORKER):
            self._restart(number, lesson)

    def play(self, lesson: Lesson) -> Experience:
        body, observations, steps = self._body, self._observations.T, []
        for _ in range(STEPS_PER_ROUND):
            direction = self._directions()
            states, was_upright = self._states(direction), body.is_upright(observations)
            seen = states.copy()
            if not lesson.hinted:
                seen[:, -HINTS:] = lesson.actor.mean[-HINTS:]
            means = lesson.actor(seen)
            actions = means + lesson.noise * np.random.standard_normal(means.shape).astype(np.float32)
            for number, action in enumerate(np.clip(actions, -1, 1)):
                self._step(number, action, lesson.turns)
            # No action causes a sudden turn. Its cost would drown the effect of earlier actions, so it is cut out.
            next_direction = self._directions()
            turns = (direction * next_direction).sum(axis=0) < SUDDEN_TURN
            next_states = self._states(np.where(turns, direction, next_direction))
            upright = body.is_upright(observations)
            rewards = body.reward(observations, direction, next_states[:, -HINTS], lesson.haste).astype(np.float32)
            rewards[was_upright & ~upright] -= lesson.caution
            restarts = (self._runners & ~upright) | [episode.steps_left == 0 for episode in self._episodes.values()]
            speeds = body.speed(observations, direction)
            steps.append(Experience(seen, states, next_states, actions, rewards, restarts | turns, speeds, upright))
            for number in np.flatnonzero(restarts).tolist():
                self._restart(number, lesson)
        return Experience(*map(np.array, zip(*steps, strict=True)))

    def _step(self, number: int, action: np.ndarray, turns: float) -> None:
        env, episode = self._env, self._episodes[number]
        env.data = self._physics[number]
        env._step_mujoco_simulation(action, env.frame_skip)
        self._observe(number)
        episode.steps_left -= 1
        if episode.route:
            episode.route.visit(*self._observations[number, :2].tolist())
        elif np.random.random() < 0.012:  # Every two seconds or so: mostly a bend, and sometimes any way at all.
            sharp = np.random.random() < 0.35
            episode.angle += turns * (np.random.uniform(-np.pi, np.pi) if sharp else np.random.normal(0, 0.7))

    def _restart(self, number: int, lesson: Lesson) -> None:
        env, runs = self._env, self._runners[number]
        env.data = self._physics[number]
        mujoco.mj_resetData(env.model, env.data)
        angle = np.random.uniform(-np.pi, np.pi)
        if runs:
            yaw = angle + lesson.turns * np.random.uniform(-np.pi, np.pi)
            pose = env.init_qpos + 0.05 * np.random.standard_normal(env.model.nq)
            pose[2] = min(pose[2], 1.3)  # The humanoid's own pose is in the air.
            pose[3:7] = math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)
            env.set_state(pose, 0.1 * np.random.standard_normal(env.model.nv))
        else:
            env.reset_model()
        route = Route(self._atlas, "navigate") if self._atlas else None
        if route:
            route.join(within=4)  # The turn at the goal is the hardest part of a route.
        lift = lesson.lift * math.sqrt(np.random.random()) * (0.3 if runs else 1)
        env.data.xfrc_applied[1, 2] = lift * STRONGEST_LIFT * self._weight
        length = np.random.randint(150, 300) * (2 if runs else 1) * (2 if route else 1)
        self._episodes[number] = Episode(length, lift, angle, route)
        self._observe(number)

    def _observe(self, number: int) -> None:
        self._observations[number], self._axes[number] = self._env.get_ob(), self._env.data.xmat[1]

    def _directions(self) -> np.ndarray:
        places = zip(self._episodes.values(), self._observations[:, :2].tolist(), strict=True)
        return np.array(
            [e.route.direction(*xy) if e.route else (math.cos(e.angle), math.sin(e.angle)) for e, xy in places]
        ).T

    def _states(self, direction: np.ndarray) -> np.ndarray:
        """The humanoid's observation does not say which way it faces, which makes its first steps hard to learn."""
        axes, lifts = self._axes.T, [episode.lift for episode in self._episodes.values()]
        aim = self._body.aim(self._observations.T, direction)
        hints = [*turned(axes[0], axes[3], aim), *turned(axes[1], axes[4], aim), lifts]
        return np.vstack([self._body.features(self._observations.T, direction), hints], dtype=np.float32).T.copy()
