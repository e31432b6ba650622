"""Atomic checkpoints that open on any device. Each is an .npz archive, which has a checksum for every array."""

import contextlib
import io
import logging
import shutil
import tempfile
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np

from transitive_rl.atomic import atomic_writer
from transitive_rl.errors import Damaged, UserError, refuse_newer
from transitive_rl.training.learner import State
from transitive_rl.training.migrations import checkpoint_name

FORMAT = 3
FILE = "state.npz"


class Checkpoints:
    """A folder for each step. `like` gives the shapes that every checkpoint must have."""

    def __init__(self, folder: Path, like: State) -> None:
        self._folder, self._like = folder, like

    @property
    def steps(self) -> list[int]:
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdecimal())

    def save(self, step: int, state: State) -> None:
        partial = self._folder / ".partial"
        shutil.rmtree(partial, ignore_errors=True)
        with atomic_writer(partial / FILE) as file:
            np.savez(file, allow_pickle=False, format=FORMAT, **as_arrays(state))
        partial.rename(self._folder / str(step))

    def prune(self, latest: int, spared: Collection[int]) -> None:
        """Keep the `latest` checkpoints, and those at the `spared` steps."""
        for step in set(self.steps[:-latest]) - set(spared):
            shutil.rmtree((self._folder / str(step)).rename(self._folder / ".partial"))

    def restore(self, step: int, remedy: str) -> State:
        """`remedy` says how to use the step `{}` instead, should this checkpoint be damaged."""
        try:
            return jax.device_put(self._read(step))
        except Damaged as damage:
            raise Damaged(f"{damage}; {self.offer_before(step, remedy)}") from damage

    def offer_before(self, step: int, remedy: str) -> str:
        for earlier in reversed([earlier for earlier in self.steps if earlier < step]):
            with contextlib.suppress(UserError):
                self._read(earlier)
                return f"the one at step {earlier} is intact: {remedy.format(earlier)}"
        return "no earlier one is intact, so restore it from a copy, or train again in another run_dir"

    def _read(self, step: int) -> State:
        path = self._folder / str(step)
        try:
            arrays = _read_format_1(path) if (path / "default").exists() else _read_archive(path / FILE)
            stored_format = arrays.pop("format")
        except (PermissionError, MemoryError):
            raise
        except Exception as error:  # A flipped bit can end in nearly any of them.
            raise Damaged(f"the checkpoint {path} is damaged") from error
        refuse_newer(path, stored_format, FORMAT)
        arrays, wanted = {checkpoint_name(name): array for name, array in arrays.items()}, _by_name(self._like)
        for name in arrays.keys() & wanted.keys():
            if _is_key(wanted[name]):
                arrays[name] = jax.random.wrap_key_data(arrays[name])
        if arrays.keys() < wanted.keys():
            raise Damaged(f"the checkpoint {path} is damaged")
        if jax.tree.map(np.shape, arrays) != {name: leaf.shape for name, leaf in wanted.items()}:
            raise UserError(f"{path} does not fit the networks of the run's config.yaml and agent; undo edits to them")
        return jax.tree.unflatten(jax.tree.structure(self._like), [arrays[name] for name in wanted])


def as_arrays(state: State) -> dict[str, Any]:
    """On the host, by name. The state of a few optimisers has a random key, which is not an array as it stands."""
    leaves = _by_name(state).items()
    return jax.device_get({name: jax.random.key_data(leaf) if _is_key(leaf) else leaf for name, leaf in leaves})


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _by_name(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}


def _read_archive(path: Path) -> dict[str, Any]:
    """`np.load` may stop before a member's end, which is where its checksum is compared."""
    with zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()}


def _read_format_1(path: Path) -> dict[str, Any]:
    """Written by orbax, without checksums."""
    import orbax.checkpoint as ocp

    logging.getLogger("absl").setLevel(logging.ERROR)  # orbax warns at every read.
    with tempfile.TemporaryDirectory() as scratch, ocp.StandardCheckpointer() as reader:
        alias = Path(scratch, "checkpoint")  # orbax reads its path as a glob pattern, which `runs[1]` would break.
        alias.symlink_to(path.resolve())
        return _by_name(reader.restore(alias / "default"))
