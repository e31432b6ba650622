"""Where a file's trajectories end, however they are marked."""

import io
import zlib

import numpy as np

from transitive_rl.datasets.npz import Archive
from transitive_rl.errors import UserError

# Arrays of flags that are 1 in a trajectory's last row, or in its first; and arrays that number the trajectories.
LAST_ROWS = (
    *("terminals", "terminal", "terminations", "terminated", "is_terminal", "is_last"),
    *("timeouts", "timeout", "truncations", "truncated", "dones", "done"),
)
FIRST_ROWS = ("is_first", "episode_starts")
NUMBERS = ("episode_ids", "episode_id", "episode_index")
END_KEYS = (*LAST_ROWS, *FIRST_ROWS, *NUMBERS)


def end_keys(archive: Archive) -> list[str]:
    return [key for key in END_KEYS if key in archive.members]


def read_ends(archive: Archive, rows: int) -> np.ndarray:
    """True in each row that any of the file's marks makes a last row."""
    return np.any([_marked_by(archive, key, rows) for key in end_keys(archive)], axis=0)


def ends_checksum(archive: Archive, rows: int) -> int:
    """That of `terminals` if it has every end. Otherwise, that of the `terminals` which OGBench would have saved."""
    keys = end_keys(archive)
    if keys != ["terminals"]:
        ends = read_ends(archive, rows)
        if "terminals" not in keys or not np.array_equal(ends[:-1], _marked_by(archive, "terminals", rows)[:-1]):
            np.save(saved := io.BytesIO(), np.append(ends[:-1], True))
            return zlib.crc32(saved.getbuffer())
    return archive.members["terminals"].CRC


def _marked_by(archive: Archive, key: str, rows: int) -> np.ndarray:
    values = np.empty(rows, np.float64)
    archive.read_into(key, values)
    if key in NUMBERS:
        return np.append(values[1:] != values[:-1], True)
    flags = values == 1
    if len(others := np.flatnonzero(~flags & (values != 0))):
        raise UserError(f"{archive.path}: `{key}` is {values[others[0]]:g} in row {others[0]}; it must be 0 or 1")
    if key in FIRST_ROWS:
        return np.append(flags[1:], True)
    # What `ogbench.load_dataset(compact_dataset=True)` returns marks the last two rows; its `valids` has the true ends.
    if "valids" in archive.members and archive.header("valids").shape == (rows,):
        archive.read_into("valids", values)
        true_ends = values == 0
        if np.array_equal(flags, true_ends | np.append(true_ends[1:], True)):
            return true_ends
    return flags
