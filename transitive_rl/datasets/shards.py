"""One file of trajectories in OGBench's layout."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from transitive_rl.datasets.ends import end_keys, ends_checksum, read_ends
from transitive_rl.datasets.npz import Archive, open_archive
from transitive_rl.envs.spaces import Spaces
from transitive_rl.errors import UserError
from transitive_rl.hardware import free_memory

KEYS = ("observations", "actions")
GOALS = "achieved_goals"
ACTION_LIMIT = 1 - 1e-5
ACTION_OVERSHOOT = 0.01  # Past a bound, this share of the half range may be rounding.
JUMP_STEPS = 4


class Trajectories(NamedTuple):
    """A shard in memory. The arrays are padded with zeros to the capacity that was asked for."""

    states: np.ndarray
    actions: np.ndarray
    remaining: np.ndarray  # How many rows follow in the same trajectory.
    starts: np.ndarray  # The rows that have a successor.
    start_count: int
    row_count: int

    @property
    def lengths(self) -> np.ndarray:
        """Rows in each trajectory."""
        return np.diff(np.flatnonzero(self.remaining[: self.row_count] == 0), prepend=-1)


@dataclass(frozen=True)
class Shard:
    """What a file's headers say."""

    path: Path
    rows: int
    state_size: int
    action_size: int
    checksums: tuple[int, ...]
    stamp: dict[str, Any] | None  # How `trl-data generate` made it; None for any other file.
    goal_size: int = 0  # 0 if it has no achieved goals, or they were not asked for.
    frame: tuple[int, ...] = ()  # The shape of an observation, if that is a frame.

    @property
    def bytes(self) -> int:
        """In memory: states, actions and two indices. A frame's parts take one byte each, and all else four."""
        return self.rows * (self.state_size * (1 if self.frame else 4) + 4 * (self.action_size + 2))

    def load(self, capacity: int | None = None, spaces: Spaces | None = None) -> Trajectories:
        """In the form that an agent takes. Without `spaces`, the file must be in that form already."""
        spaces = spaces or Spaces(self.state_size, self.action_size, (), frame=self.frame)
        capacity = capacity or self.rows
        states = _aligned_zeros(capacity, spaces.state_size, spaces.state_type)
        played = np.zeros((capacity, self.action_size), np.float32)
        with open_archive(self.path) as archive:
            if _checksums(archive, self.rows, self.goal_size > 0) != self.checksums:
                raise UserError(f"{self.path}: changed while it was in use; put the original back")
            ends = read_ends(archive, self.rows)
            archive.read_into("observations", states[: self.rows, : self.state_size])
            archive.read_into("actions", played[: self.rows])
        if self.goal_size:
            self._add_goals(states[: self.rows], self.read(GOALS, self.goal_size), spaces)
        trajectories = index_trajectories(states, spaces.encode_actions(played), ends)
        self._check_actions(trajectories, played, spaces)
        if not spaces.discrete:
            np.clip(trajectories.actions, -ACTION_LIMIT, ACTION_LIMIT, out=trajectories.actions)
        if not trajectories.start_count:
            raise self._no_transition()
        return trajectories

    def read(self, key: str, columns: int) -> np.ndarray:
        """One array, as it was saved."""
        values = np.empty((self.rows, columns), np.float32)
        with open_archive(self.path) as archive:
            archive.read_into(key, values)
        return values

    def played_actions(self) -> np.ndarray:
        """Without those of last rows, which may hold anything."""
        with open_archive(self.path) as archive:
            played = ~read_ends(archive, self.rows)[:-1]
        if not played.any():
            raise self._no_transition()
        return self.read("actions", self.action_size)[:-1][played]

    def _add_goals(self, states: np.ndarray, goals: np.ndarray, spaces: Spaces) -> None:
        states[:, self.state_size :] = goals[:, spaces.added_parts]
        if len(unlike := np.flatnonzero((states[:, spaces.goal_columns] != goals).any(axis=1))):
            raise UserError(
                f"{self.path}: in row {unlike[0]}, `{GOALS}` does not repeat the columns of `observations` that it "
                "repeats in the first file; record every file alike"
            )

    def _check_actions(self, trajectories: Trajectories, played: np.ndarray, spaces: Spaces) -> None:
        actions, limit = trajectories.actions, 1 + ACTION_OVERSHOOT
        if spaces.discrete:
            outside = ~actions.any(axis=1, keepdims=True)
        elif max(actions.max(), -actions.min()) > limit:
            outside = np.abs(actions) > limit
        else:
            return
        if len(places := np.argwhere(outside & (trajectories.remaining > 0)[:, None])):  # A last action is not used.
            raise UserError(
                f"{self.path}: `actions` reaches {played[tuple(places[0])]:.3g} in row {places[0, 0]}, and the task's "
                f"range is {spaces.describe_actions()}; scale or clip the actions as the simulator that played them did"
            )

    def _no_transition(self) -> UserError:
        return UserError(f"{self.path}: has no transition; `terminals` must mark only each trajectory's last row")


def index_trajectories(states: np.ndarray, actions: np.ndarray, ends: np.ndarray) -> Trajectories:
    """`ends` marks each trajectory's last row. The very last row ends one whether it is marked or not."""
    rows = len(ends)
    last_rows = np.append(np.flatnonzero(ends[:-1]), rows - 1)
    remaining, starts = np.zeros((2, len(states)), np.int32)
    remaining[:rows] = np.repeat(last_rows, np.diff(last_rows, prepend=-1)) - np.arange(rows)
    start_count = rows - len(last_rows)
    starts[:start_count] = np.flatnonzero(remaining)
    return Trajectories(states, actions, remaining, starts, start_count, rows)


def cut_at_jumps(trajectories: Trajectories, goal_columns: tuple[int, ...]) -> Trajectories:
    """End a trajectory before each step that moves the goal's columns much farther than nearly all steps do."""
    rows = trajectories.row_count
    ends = trajectories.remaining[:rows] == 0
    lengths = np.linalg.norm(np.diff(trajectories.states[:rows, goal_columns], axis=0), axis=1) * ~ends[:-1]
    if lengths.any():
        ends[:-1] |= lengths > JUMP_STEPS * np.quantile(lengths[lengths > 0], 0.99)
    return index_trajectories(trajectories.states, trajectories.actions, ends)


def refuse_if_too_large(largest: Shard, copies: int = 1, available: int | None = None, place: str = "memory") -> None:
    """`available` defaults to the host's free memory."""
    available = free_memory() if available is None else available
    needed = copies * largest.bytes
    if needed > available:
        raise UserError(
            f"{largest.path}: {copies} × {largest.rows:,} rows need {needed / 1e9:,.1f} GB of {place}, and "
            f"{available / 1e9:,.1f} GB are available; split the data into smaller shards, or lower data.window"
        )


def inspect_shard(path: Path, with_goals: bool = False) -> Shard:
    """Check a file's headers, in about a millisecond. Its achieved goals count only `with_goals`."""
    with open_archive(path) as archive:
        marks, with_goals = end_keys(archive), with_goals and GOALS in archive.members
        if missing := [key for key in KEYS if key not in archive.members] + ([] if marks else ["terminals"]):
            raise UserError(f"{path}: has no `{missing[0]}`; a dataset needs {', '.join(KEYS)} and terminals")
        tables = (*KEYS, GOALS) if with_goals else KEYS
        shapes = {key: archive.header(key).shape for key in (*tables, *marks)}
        described = ", ".join(f"{key} {shape}" for key, shape in shapes.items())
        columns = {key: math.prod(shape[1:]) for key, shape in shapes.items()}
        frame = _frame_of(archive)
        vectors = [shape for key, shape in shapes.items() if not (frame and key == "observations")]
        if any(len(shape) not in (1, 2) for shape in vectors) or any(columns[key] != 1 for key in marks):
            raise UserError(f"{path}: has shapes {described}; they must be (rows, state), (rows, action) and (rows,)")
        if len({shape[0] for shape in shapes.values()}) > 1:
            raise UserError(f"{path}: its arrays have unequal lengths: {described}; each needs one entry a row")
        if (rows := shapes["actions"][0]) < 2 or 0 in columns.values():
            raise UserError(f"{path}: has no transition: {described}")
        checksums, stamp = _checksums(archive, rows, with_goals), _read_stamp(archive)
        sizes = columns["observations"], columns["actions"]
        return Shard(path, rows, *sizes, checksums, stamp, columns.get(GOALS, 0), frame)


def _frame_of(archive: Archive) -> tuple[int, ...]:
    header = archive.header("observations")
    if len(header.shape) != 4:
        return ()
    if header.dtype != np.uint8:
        raise UserError(f"{archive.path}: its frames have the type {header.dtype}; save them as uint8, from 0 to 255")
    return header.shape[1:]


def _aligned_zeros(rows: int, columns: int, kind: type[np.generic]) -> np.ndarray:
    """On a CPU, JAX adopts an array that starts at a multiple of 64 bytes. Any other it copies."""
    padded = np.zeros(rows * columns + 64, kind)
    return padded[-padded.ctypes.data % 64 // padded.itemsize :][: rows * columns].reshape(rows, columns)


def _checksums(archive: Archive, rows: int, with_goals: bool) -> tuple[int, ...]:
    goals = [archive.members[GOALS].CRC] if with_goals else []
    return *(archive.members[key].CRC for key in KEYS), ends_checksum(archive, rows), *goals


def _read_stamp(archive: Archive) -> dict[str, Any] | None:
    return json.loads(archive.comment) if archive.comment.startswith(b'{"generator": "transitive-rl"') else None
