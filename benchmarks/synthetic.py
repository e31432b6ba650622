"""Files with the shapes of OGBench's, for timing only."""

from pathlib import Path

import numpy as np

from transitive_rl.datasets.collection import validation_twin
from transitive_rl.envs.ogbench.catalog import Task

PUZZLE_SAMPLE = Path(__file__).parents[1] / "tests/data/puzzle-4x5-play-v0.npz"


def synthetic_file(task: Task, episodes: int, folder: Path) -> Path:
    """Episodes of 1,001 rows, and a validation twin a tenth as long. It is made once."""
    path = folder / f"{episodes}" / f"{task.dataset}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        for file, count in {validation_twin(path): max(1, episodes // 10), path: episodes}.items():
            np.savez_compressed(file, allow_pickle=False, **_arrays(task, count))
    return path


def _arrays(task: Task, episodes: int) -> dict[str, np.ndarray]:
    rows = episodes * 1001
    if task.environment == "puzzle-4x5":
        # Real rows inflate at the real speed. The repeats are farther apart than the compressor can see.
        with np.load(PUZZLE_SAMPLE) as sample:
            return {key: np.resize(values, (rows, *values.shape[1:])) for key, values in sample.items()}
    random = np.random.default_rng(0)
    if task.frame:
        arrays = {"observations": random.integers(0, 256, (rows, *task.frame), np.uint8)}
    else:
        states = random.uniform(-0.1, 0.1, (rows, task.state_size)).astype(np.float32)
        arrays = {"observations": states, "qpos": states[:, :2]}
    if task.is_discrete:
        arrays["actions"] = random.integers(0, task.action_size, rows, np.int32)
    else:
        arrays["actions"] = random.uniform(-1, 1, (rows, task.action_size)).astype(np.float32)
    return arrays | {"terminals": np.arange(rows) % 1001 == 1000}
