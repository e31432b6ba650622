"""What training and evaluation need to know of an environment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random.mtrand import set_bit_generator

from transitive_rl.envs.maze import Maze
from transitive_rl.envs.spaces import Spaces

ORIGINAL = "original"  # The physics that an environment is meant to have.


class Step(NamedTuple):
    state: np.ndarray
    goal: np.ndarray
    over: bool
    success: bool


class Simulator(ABC):
    """Plays episodes that depend on their seed alone, in the agent's form of states and actions.

    It takes over NumPy's global generator, which many environments draw from. So use it in a worker process.
    """

    env: Any

    @abstractmethod
    def reset(self, seed: int, task_id: int, episode: int) -> tuple[np.ndarray, np.ndarray]:
        """Start an evaluation episode. Returns the state and the goal."""

    @abstractmethod
    def step(self, action: np.ndarray) -> Step: ...

    def seed(self, entropy: Sequence[int]) -> int:
        """Seed the global generator and the action space. Returns the seed to give to `env.reset`."""
        global_seed, action_seed, reset_seed = np.random.SeedSequence(entropy).generate_state(3).tolist()
        self._generator = np.random.PCG64(global_seed)
        self.take_generator()
        self.env.action_space.seed(action_seed)
        return reset_seed

    def take_generator(self) -> None:
        """Call it before each step, because several simulators share a process."""
        set_bit_generator(self._generator)


class Sample(NamedTuple):
    """A dataset's first file, in the simulator's units."""

    path: Path
    observations: np.ndarray
    achieved_goals: np.ndarray | None
    action_columns: int
    whole_actions: bool  # Whether they are stored as integers.
    read_action_range: Callable[[], tuple[np.ndarray, np.ndarray]]  # Each column's lowest and highest, in all files.


class Pairs(NamedTuple):
    """Rows of a dataset. The first pairs have a true distance; in a maze, the rest make a heat map."""

    starts: np.ndarray
    goals: np.ndarray
    true: np.ndarray
    unit: str
    grid: Maze | None = None  # The heat map's pixels.


class Environment(ABC):
    """Making one is cheap, and starts no simulator."""

    name: str
    short_name: str
    task_ids: Sequence[int] = (1,)  # Each task gets `eval.episodes` episodes.
    words: tuple[str, ...]  # The keys that `${by_task:…}` looks for, the most specific first.
    spaces: Spaces | None = None  # If they are known without the data.
    reads_achieved_goals = False
    has_simulator = True
    renders = False  # Whether its observations need OpenGL.
    has_maze = False
    knows_distances = False
    default_slots = 10  # Episodes under way at once, on a small machine.
    simulator_megabytes = 100
    steps_per_frame = 1  # In a video.
    traced_columns: tuple[int, ...] = ()  # The columns of a state that a picture of its path needs.
    lights: tuple[tuple[int, int], ...] = ()  # In Lights Out: each light's columns for off and for on.

    @abstractmethod
    def simulator_maker(self, spaces: Spaces, renders: bool = False) -> Callable[[], Simulator]:
        """A function that can be sent to a worker process."""

    @abstractmethod
    def find_spaces(self, read_sample: Callable[[], Sample]) -> Spaces: ...

    @abstractmethod
    def check_rows(self, path: Path, states: np.ndarray, spaces: Spaces) -> None:
        """Refuse states that are from another environment."""

    @abstractmethod
    def find_jumps(self, states: np.ndarray, continues: np.ndarray, spaces: Spaces) -> np.ndarray:
        """The rows from which no step can lead to the next row, though `continues` says that one does."""

    def check_simulator(self) -> None:  # noqa: B027
        """Refuse a machine on which it cannot run, before any data is fetched."""

    def physics(self, versions: Mapping[str, str]) -> str:
        """A name that is the same for versions of the libraries that simulate alike."""
        return ORIGINAL

    def definition(self) -> tuple[Any, Any] | None:
        """If a user may have written the simulator: the class or function that makes it, and its arguments."""
        return None

    def maze(self) -> Maze:
        raise NotImplementedError("only if `has_maze`")

    def measured_pairs(self, states: np.ndarray, remaining: np.ndarray) -> Pairs:
        """For judging learned distances. Neither training nor acting ever sees them."""
        raise NotImplementedError("only if `knows_distances`")
