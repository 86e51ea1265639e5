"""Model files mapped into memory, so that weights stay on disk until the IR is written."""

from __future__ import annotations

import math
import mmap
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ..errors import ModelError
from .tensor import Stored

LFS_POINTER = rb"(\xef\xbb\xbf)?\s*version https://git-lfs"
LFS_HINT = "Fetch the data with git lfs pull."


class MappedFile:
    """A file's bytes, as `data`. Once too many files are open, each further one is read into memory."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        if not path.is_file():
            raise ModelError(f"{path.name} is missing, or is not a file")
        refuse_lfs_pointer(path)
        with path.open("rb") as file:
            self._as_opened = os.fstat(file.fileno())
            if not self._as_opened.st_size:
                raise ModelError(f"{path.name} is empty")
            self._is_copy = not _may_stay_open(file.fileno())
            if self._is_copy:
                self.data = mmap.mmap(-1, self._as_opened.st_size)
                file.readinto(self.data)
            else:
                self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def tensor(self, offset: int, dtype: DTypeLike, shape: Sequence[int]) -> Stored:
        """The little-endian, row-major tensor that starts at `offset`."""
        count = math.prod(shape)
        if min(shape, default=0) < 0 or not 0 <= offset <= len(self.data) - count * np.dtype(dtype).itemsize:
            raise ModelError(
                f"a tensor of shape {list(shape)} lies past the end of {self.path.name}, which may be truncated"
            )
        try:
            return Stored(np.frombuffer(self.data, dtype, count, offset).reshape(shape), self)
        except ValueError as error:  # too many axes, or huge ones beside a 0
            raise ModelError(f"a tensor in {self.path.name} has an impossible shape: {error}") from None

    def is_at_path(self) -> bool:
        """Whether `path` still names this file. If it was removed or replaced, the mapping keeps the old data."""
        return self.path.exists() and os.path.samestat(self.path.stat(), self._as_opened)

    def check_unchanged(self) -> None:
        """Refuses a file that was written to since it was opened, because its tensors would have changed with it."""
        now, then = self.path.stat() if self.is_at_path() else self._as_opened, self._as_opened
        if (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
            raise ModelError(f"{self.path.name} has changed since it was read", hint="Convert the model again.")

    def release(self) -> None:
        """Drops the pages read so far from this process's memory; they come back when read again."""
        if hasattr(mmap, "MADV_DONTNEED") and not self._is_copy:
            self.data.madvise(mmap.MADV_DONTNEED)


def _may_stay_open(descriptor: int) -> bool:
    """Whether fewer than half of the allowed file descriptors are in use. Each mapping keeps one open.

    The system hands out the lowest free descriptor, so the next one tells how many are taken.
    """
    if sys.platform == "win32":
        return True
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    next_free = os.dup(descriptor)
    os.close(next_free)
    return limit == resource.RLIM_INFINITY or next_free < limit // 2


def refuse_lfs_pointer(path: Path) -> None:
    """Refuses the few lines of text that a clone without Git LFS has in place of a large file."""
    if path.is_file():
        with path.open("rb") as file:
            if re.match(LFS_POINTER, file.read(64)):
                raise ModelError(f"{path.name} is a Git LFS pointer, not the data", hint=LFS_HINT)


def side_file(model: Path, name: str) -> Path:
    """The file that a model refers to as `name`, which must lie within the model's folder.

    A link may lead out only to where the model itself leads, as in a Hugging Face cache, where all files are links
    into one folder of blobs.
    """
    path = model.parent / name
    if "\0" not in name and Path(os.path.abspath(path)).is_relative_to(os.path.abspath(model.parent)):
        target = Path(os.path.realpath(path))
        if target.is_relative_to(model.parent.resolve()) or target.parent == model.resolve().parent:
            return path
    raise ModelError(f"its data file {name!r} lies outside the model's folder")
