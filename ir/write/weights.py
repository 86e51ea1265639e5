"""Lays constants out in the .bin, and streams them there."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import BinaryIO, TypeAlias

from mo_rnn.plugin import Derived, MappedFile, Stored, Tensor

from .tensor_bytes import pieces_of

Progress: TypeAlias = Callable[[int, int], None]  # bytes written, and bytes in all

_ALIGNMENT = 64  # a cache line; a smaller tensor is aligned to its element
_SAMPLE = 16  # elements


class Weights:
    """The content of a .bin: `offsets` gives each tensor's place, which equal tensors share."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self.size = 0
        self.offsets: dict[Tensor, int] = {}
        self._stored: list[Tensor] = []
        for equals in _equal_groups(list(dict.fromkeys(tensors))):
            first = equals[0]
            offset = self.size + -self.size % (_ALIGNMENT if first.nbytes >= _ALIGNMENT else first.dtype.itemsize)
            self.offsets |= dict.fromkeys(equals, offset)
            self._stored.append(first)
            self.size = offset + first.nbytes

    def write(self, file: BinaryIO, progress: Progress | None = None) -> None:
        for tensor in self._stored:
            file.write(bytes(self.offsets[tensor] - file.tell()))
            for piece in pieces_of(tensor):
                file.write(piece)
                if progress:
                    progress(file.tell(), self.size)


def source_files(tensors: Iterable[Tensor]) -> list[MappedFile]:
    """The files that the tensors are read from."""
    files: dict[MappedFile, None] = {}
    pending = list(tensors)
    while pending:
        tensor = pending.pop()
        if isinstance(tensor, Derived):
            pending += tensor.inputs
        elif isinstance(tensor, Stored) and tensor.file:
            files[tensor.file] = None
    return list(files)


def _equal_groups(tensors: list[Tensor]) -> list[list[Tensor]]:
    """Groups the tensors that have the same bytes: by type, then by a few elements, and only then by a hash of all."""
    groups = [tensors] if tensors else []
    for test in (_type, _samples, _digest):
        groups = [part for group in groups for part in (_split(group, test) if len(group) > 1 else [group])]
    return groups


def _split(tensors: list[Tensor], test: Callable[[Tensor], Hashable]) -> Iterable[list[Tensor]]:
    parts: dict[Hashable, list[Tensor]] = {}
    for tensor in tensors:
        parts.setdefault(test(tensor), []).append(tensor)
    return parts.values()


def _type(tensor: Tensor) -> Hashable:
    """Its element type and its shape, without the axes of size 1, which change no byte."""
    return tensor.dtype, tuple(size for size in tensor.shape if size != 1)


def _samples(tensor: Tensor) -> Hashable:
    """A few elements from the middle, since both ends of a weight are often padding."""
    last = max((axis for axis, size in enumerate(tensor.shape) if size != 1), default=0)
    counts = [_SAMPLE if axis == last else 1 for axis in range(len(tensor.shape))]
    region = (slice(size // 2, min(size, size // 2 + count)) for size, count in zip(tensor.shape, counts))
    return tensor.read(tuple(region)).tobytes()


def _digest(tensor: Tensor) -> Hashable:
    import hashlib

    digest = hashlib.sha256()
    for piece in pieces_of(tensor):
        digest.update(piece)
    return digest.digest()
