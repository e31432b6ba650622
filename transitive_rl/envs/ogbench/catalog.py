"""What is known about OGBench's goal-conditioned tasks without starting a simulator."""

import difflib
import math
from dataclasses import dataclass, replace

ARM_COLUMNS = 19  # A manipulation observation starts with the arm; then come 9 columns a cube, and 4 a button.
MAZES = ("medium", "large", "giant", "teleport")
CAMERA, POWDER_FRAME = (64, 64, 3), (32, 32, 6)
TASK_IDS = range(1, 6)  # Every environment has five goals to evaluate.


@dataclass(frozen=True)
class Task:
    """An OGBench dataset, such as `puzzle-4x5-play-v0`, and the environment that it belongs to."""

    family: str  # puzzle
    layout: str  # 4x5; empty for `scene`
    behaviour: str  # play
    state_size: int
    action_size: int
    oracle_columns: tuple[int, ...]  # OGBench's oracle goal is always a subset of the observation.
    frame: tuple[int, ...] = ()  # If observations are frames. Then a state has as many columns as a frame has bytes.

    @property
    def is_filmed(self) -> bool:
        """Whether MuJoCo renders its observations. Powderworld draws its own."""
        return self.frame == CAMERA

    @property
    def is_discrete(self) -> bool:
        return self.family == "powderworld"

    @property
    def world(self) -> str:
        """The environment's name, if it were seen as states."""
        return f"{self.family}-{self.layout}".rstrip("-")

    @property
    def environment(self) -> str:
        return f"visual-{self.world}" if self.is_filmed else self.world

    @property
    def dataset(self) -> str:
        return f"{self.environment}-{self.behaviour}-v0"

    @property
    def walker_body(self) -> str | None:
        """The body that needs a trained walker to generate this data."""
        return {"antmaze": "ant", "humanoidmaze": "humanoid"}.get(self.family)

    @property
    def has_maze(self) -> bool:
        return self.layout in (*MAZES, "arena")


def _all_tasks() -> list[Task]:
    walks, plays = ("navigate", "stitch"), ("play", "noisy")
    tasks = [
        Task(family, maze, behaviour, state_size, action_size, (0, 1))
        for family, state_size, action_size, behaviours in [
            ("pointmaze", 2, 2, walks),
            ("antmaze", 29, 8, (*walks, "explore")),
            ("humanoidmaze", 69, 21, walks),
        ]
        for maze in MAZES
        for behaviour in behaviours
        if (family, maze) != ("humanoidmaze", "teleport")
    ]
    tasks += [Task("antsoccer", field, walk, 42, 8, (15, 16)) for field in ("arena", "medium") for walk in walks]
    for layout, cubes in {"single": 1, "double": 2, "triple": 3, "quadruple": 4, "octuple": 8}.items():
        positions = tuple(ARM_COLUMNS + 9 * cube + axis for cube in range(cubes) for axis in range(3))
        tasks += [Task("cube", layout, play, ARM_COLUMNS + 9 * cubes, 5, positions) for play in plays]
    # The cube's position, two buttons, the drawer and the window.
    tasks += [Task("scene", "", play, 40, 5, (19, 20, 21, 29, 33, 36, 38)) for play in plays]
    for rows, columns in [(3, 3), (4, 4), (4, 5), (4, 6)]:
        size = ARM_COLUMNS + 4 * rows * columns
        lights = tuple(range(ARM_COLUMNS + 1, size, 4))
        tasks += [Task("puzzle", f"{rows}x{columns}", play, size, 5, lights) for play in plays]
    tasks += [
        replace(task, state_size=math.prod(CAMERA), oracle_columns=(), frame=CAMERA)
        for task in tasks
        if task.family not in ("pointmaze", "antsoccer") and task.layout != "octuple"
    ]
    for level in ("easy", "medium", "hard"):
        tasks.append(Task("powderworld", level, "play", math.prod(POWDER_FRAME), 8, (), POWDER_FRAME))
    return tasks


TASKS = {task.dataset: task for task in _all_tasks()}


def find_task(name: str) -> Task:
    """Look up a dataset by name. The `-v0` is optional, and so is OGBench's `-oraclerep`."""
    if "-singletask" in name:
        raise ValueError(
            "a single-task variant has one fixed reward, and these agents learn to reach any goal; "
            f"use {name.partition('-singletask')[0]}-v0"
        )
    dataset = name.removesuffix("-v0").removesuffix("-oraclerep") + "-v0"
    if dataset not in TASKS:
        nearest = difflib.get_close_matches(dataset, TASKS, n=1, cutoff=0)[0]
        raise ValueError(f"not a goal-conditioned OGBench dataset; did you mean {nearest}, or env=gym?")
    if TASKS[dataset].frame and "-oraclerep" in name:
        raise ValueError(f"its goals are frames, and have no oracle form; use {dataset}")
    return TASKS[dataset]
