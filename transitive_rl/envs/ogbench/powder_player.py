"""OGBench's scripted painter, which collects the powderworld data."""

from typing import Any

import numpy as np

from transitive_rl.envs.ogbench.catalog import Task
from transitive_rl.envs.ogbench.simulator import OGBenchSimulator

STEPS_PER_STROKE = 3  # One chooses the element, one the column and one the row.
RANDOM_STROKES = 0.5
FIGURE_CHANCES = np.array([1, 3, 3]) / 7  # To fill the world, to draw a line, and to draw a square.


class PowderPlayer:
    def __init__(self, task: Task) -> None:
        from ogbench.powderworld import behaviors

        self._simulator = OGBenchSimulator(task, mode="data_collection")
        kinds = behaviors.FillBehavior, behaviors.LineBehavior, behaviors.SquareBehavior
        self._figures = [kind(self._simulator.env) for kind in kinds]

    def episode(self, entropy: tuple[int, ...], rows: int) -> dict[str, np.ndarray]:
        frames: list[np.ndarray] = []
        env, actions = self._simulator.env, []
        frame, _ = env.reset(seed=self._simulator.seed(entropy))
        figure = self._next_figure()
        while len(frames) < rows:
            at_random = np.random.random() < RANDOM_STROKES
            stroke = env.sample_semantic_action() if at_random else figure.select_action(None, None)
            figure = self._next_figure() if figure.done else figure
            for _ in range(STEPS_PER_STROKE):
                frames.append(frame)
                actions.append(env.semantic_action_to_action(*stroke))
                frame = env.step(actions[-1])[0]
        return {"observations": np.array(frames[:rows]), "actions": np.array(actions[:rows], np.int32)}

    def _next_figure(self) -> Any:
        figure = np.random.choice(self._figures, p=FIGURE_CHANCES)
        figure.reset(None, None)
        return figure
