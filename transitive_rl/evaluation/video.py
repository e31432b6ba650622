"""Videos, made by replaying an episode's actions in a process of its own, where even a crash of GL harms nothing."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from transitive_rl.console import warn
from transitive_rl.envs.catalog import Task
from transitive_rl.envs.group import EpisodeId
from transitive_rl.envs.simulator import Simulator
from transitive_rl.envs.workers import WorkerError, Workers
from transitive_rl.evaluation.evaluator import Evaluation

STEPS_PER_FRAME = 3


class _Camera(Simulator):
    def film(self, request: tuple[Path, int, EpisodeId, np.ndarray]) -> None:
        import imageio.v2 as imageio

        path, seed, episode, actions = request
        self.reset(seed, *episode)
        first_frame = self.env.render()  # Before any file exists: this is where a missing GL shows.
        path.parent.mkdir(parents=True, exist_ok=True)
        with imageio.get_writer(path, fps=30, macro_block_size=2) as video:
            video.append_data(first_frame)
            for number, action in enumerate(actions, 1):
                self.step(action)
                if number % STEPS_PER_FRAME == 0 or number == len(actions):
                    video.append_data(self.env.render())


def film_episodes(evaluation: Evaluation, task: Task, seed: int, count: int, folder: Path) -> list[Path]:
    """Film the first `count` episodes of each task. Returns the videos that could be made."""
    filmed = {episode: trace for episode, trace in sorted(evaluation.traces.items()) if episode.episode < count}
    paths: list[Path] = []
    if not filmed:
        return paths
    try:
        with Workers(partial(_Camera, task), 1, environ={}) as camera:
            for episode, trace in filmed.items():
                path = folder / f"{'planner-' * evaluation.planned}task{episode.task}-episode{episode.episode}.mp4"
                camera.call("film", {0: (path, seed, episode, np.array(trace.actions))})
                paths.append(path)
    except WorkerError as error:
        warn(
            f"no video with MUJOCO_GL={os.environ.get('MUJOCO_GL', '')} ({error}); "
            "without a display, set MUJOCO_GL=egl or MUJOCO_GL=osmesa"
        )
    return paths
