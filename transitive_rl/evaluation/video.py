"""Videos, made by replaying an episode's actions in a process of its own, where even a crash of GL harms nothing."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from transitive_rl.console import warn
from transitive_rl.envs.group import EpisodeId
from transitive_rl.envs.protocol import Environment, Simulator
from transitive_rl.envs.spaces import Spaces
from transitive_rl.envs.workers import HEADLESS, WorkerError, Workers
from transitive_rl.evaluation.evaluator import Evaluation


class _Camera:
    def __init__(self, make: Callable[[], Simulator]) -> None:
        self._simulator = make()

    def begin(self, request: tuple[Path, int, EpisodeId]) -> None:
        import imageio.v2 as imageio

        path, seed, episode = request
        self._simulator.reset(seed, *episode)
        first_frame = self._simulator.env.render()  # Before any file exists: this is where a missing GL shows.
        path.parent.mkdir(parents=True, exist_ok=True)
        self._video = imageio.get_writer(path, fps=30, macro_block_size=2)
        self._video.append_data(first_frame)

    def frame(self, actions: list[np.ndarray]) -> None:
        for action in actions:
            self._simulator.step(action)
        self._video.append_data(self._simulator.env.render())

    def end(self, _: None) -> None:
        self._video.close()


def film_episodes(
    evaluation: Evaluation,
    environment: Environment,
    spaces: Spaces,
    seed: int,
    count: int,
    folder: Path,
    on_frame: Callable[[], None] = lambda: None,
) -> list[Path]:
    """Film the first `count` episodes of each task. Returns the videos that could be made. `on_frame` may raise."""
    filmed = {episode: trace for episode, trace in sorted(evaluation.traces.items()) if episode.episode < count}
    paths: list[Path] = []
    prefix = "planner-" if evaluation.planned else ""
    if not filmed:
        return paths
    try:
        with Workers(partial(_Camera, environment.simulator_maker(spaces, renders=True)), 1, environ={}) as camera:
            for episode, trace in filmed.items():
                path = folder / f"{prefix}task{episode.task}-episode{episode.episode}.mp4"
                camera.call("begin", {0: (path, seed, episode)})
                for start in range(0, len(trace.actions), environment.steps_per_frame):
                    on_frame()
                    camera.call("frame", {0: trace.actions[start : start + environment.steps_per_frame]})
                camera.call("end", {0: None})
                paths.append(path)
    except WorkerError as error:
        warn(f"no video with MUJOCO_GL={os.environ.get('MUJOCO_GL', '')} ({error}); {HEADLESS}")
    return paths
