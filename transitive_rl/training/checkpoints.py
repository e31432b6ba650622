"""Atomic checkpoints that open on any device."""

import logging
import tempfile
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp

from transitive_rl.agents.batches import Scale
from transitive_rl.errors import UserError
from transitive_rl.training.learner import State

FORMAT = 1
logging.getLogger("absl").setLevel(logging.ERROR)  # orbax warns at every read-only open.


class Checkpoints:
    """With `keep=None` it only reads, which is safe beside a live run."""

    def __init__(self, folder: Path, keep: int | None = None) -> None:
        writes = keep is not None
        options = ocp.CheckpointManagerOptions(
            max_to_keep=keep,
            read_only=not writes,
            create=False,
            cleanup_tmp_directories=writes,
            enable_async_checkpointing=False,
        )
        self._folder = folder
        if writes:
            folder.mkdir(exist_ok=True)
        # orbax reads its path as a glob pattern: under `runs[1]/` it would write checkpoints that cannot be opened.
        self._scratch = tempfile.TemporaryDirectory()
        alias = Path(self._scratch.name, "checkpoints")
        alias.symlink_to(folder.resolve())
        self._manager = ocp.CheckpointManager(alias, options=options)

    @property
    def steps(self) -> list[int]:
        return sorted(self._manager.all_steps())

    def save(self, step: int, state: State) -> None:
        # Plain names and host arrays: the file then records neither a library's classes nor a device.
        tree = state._asdict() | {"adam": state.adam._asdict(), "scale": state.scale._asdict()}
        self._manager.save(step, args=ocp.args.StandardSave(jax.device_get(tree) | {"format": FORMAT}), force=True)

    def restore(self, step: int, like: State) -> State:
        """`like` gives the shapes that the checkpoint must have."""
        path = self._folder / str(step)
        try:
            tree: Any = self._manager.restore(step, args=ocp.args.StandardRestore())
        except Exception as error:  # tensorstore's faults arrive as plain Exceptions.
            raise UserError(
                f"{path} cannot be read; if it is damaged, move it away to use the checkpoint before it"
            ) from error
        if tree["format"] > FORMAT:
            raise UserError(f"{path} has format {tree['format']}, from a newer release; upgrade transitive-rl")
        adam = optax.ScaleByAdamState(**tree["adam"])
        state = State(tree["params"], tree["target_params"], adam, Scale(**tree["scale"]))
        if jax.tree.map(np.shape, state) != jax.tree.map(lambda leaf: leaf.shape, like):
            raise UserError(f"{path} does not fit the networks that the run's config.yaml describes; undo edits to it")
        return jax.device_put(state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._manager.close()
        self._scratch.cleanup()
