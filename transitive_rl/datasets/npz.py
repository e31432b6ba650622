"""`.npz` files. Headers are read without the data, and data in small blocks. Nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from isal import isal_zlib
from isal.igzip_lib import IsalError

from transitive_rl.atomic import atomic_writer
from transitive_rl.errors import UserError

BLOCK_BYTES = 2**19  # Small enough to be inflated, checked and converted within the CPU's cache.


class Header(NamedTuple):
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype


class Archive:
    def __init__(self, path: Path, file: zipfile.ZipFile) -> None:
        self.path, self._file = path, file
        self.comment = file.comment
        self.members = {member.filename.removesuffix(".npy"): member for member in file.infolist()}

    def verify(self) -> None:
        """Read every member against its checksum."""
        if damaged := self._file.testzip():
            raise zipfile.BadZipFile(f"bad checksum in {damaged}")

    def header(self, key: str) -> Header:
        with self._open(key) as (header, _):
            return header

    def read_into(self, key: str, out: np.ndarray) -> None:
        """Fill `out` with the array, converted to its type, and refuse non-finite values."""
        with self._open(key) as (header, stream):
            lines = out.reshape(header.shape).T if header.column_major else out.reshape(header.shape)
            line_bytes = math.prod(lines.shape[1:]) * header.dtype.itemsize
            block_lines = max(1, BLOCK_BYTES // line_bytes)
            for start in range(0, len(lines), block_lines):
                block = lines[start : start + block_lines]
                with np.errstate(over="ignore"):
                    block[:] = np.frombuffer(stream.read(len(block) * line_bytes), header.dtype).reshape(block.shape)
                if block.dtype.kind == "f" and not np.isfinite(block).all():
                    place = np.argwhere(~np.isfinite(block))[0]
                    row = place[-1] if header.column_major and block.ndim > 1 else start + place[0]
                    raise UserError(
                        f"{self.path}: `{key}` has a non-finite value in row {row}; drop it, and start a new run"
                    )

    def read_blocks(self, key: str, counts: Iterable[int]) -> Iterator[np.ndarray]:
        """The array, so many rows at a time."""
        with self._open(key) as (header, stream):
            if header.column_major:
                raise UserError(f"{self.path}: `{key}` is in Fortran order; save np.ascontiguousarray of it")
            for count in counts:
                block = stream.read(count * math.prod(header.shape[1:]) * header.dtype.itemsize)
                yield np.frombuffer(block, header.dtype).reshape(count, *header.shape[1:])

    @contextmanager
    def _open(self, key: str) -> Iterator[tuple[Header, IO[bytes]]]:
        member = self.members[key]
        with self._file.open(member) as stream:
            if member.compress_type == zipfile.ZIP_DEFLATED:
                # zipfile has no hook for this. ISA-L inflates the same format several times as fast as zlib.
                stream._decompressor = isal_zlib.decompressobj(-15)  # type: ignore[attr-defined]
            major, _ = np.lib.format.read_magic(stream)
            read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            header = Header(*read_header(stream))
            if header.dtype.kind not in "fiub":
                raise UserError(f"{self.path}: `{key}` has type {header.dtype}; save it as one plain array of numbers")
            if stream.tell() + math.prod(header.shape) * header.dtype.itemsize > member.file_size:
                raise EOFError(f"`{key}` is shorter than its header says")
            yield header, stream


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        with zipfile.ZipFile(path) as file:
            yield Archive(path, file)
    except (zipfile.BadZipFile, EOFError, ValueError, zlib.error, IsalError) as error:  # type: ignore[misc]
        raise UserError(
            f"{path}: truncated, damaged or not an .npz file ({error}); delete it and get it again"
        ) from error
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror})") from error


def write_archive(path: Path, arrays: Mapping[str, np.ndarray], comment: str = "", compress: bool = True) -> None:
    """As `np.savez_compressed` does, but at the fastest level, and with a comment."""
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with atomic_writer(path) as file, zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        archive.comment = comment.encode()
        for key, values in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)
