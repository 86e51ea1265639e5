"""Lays constants out in the .bin, and streams them there."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Iterable
from typing import BinaryIO, TypeAlias

import numpy as np

from mo_rnn.tensor import Tensor

Progress: TypeAlias = Callable[[int, int], None]  # bytes written, and bytes in all

_ALIGNMENT = 64  # a cache line; a smaller tensor is aligned to its element
_SAMPLE = 16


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
            for block in tensor.blocks():
                file.write(_raw(block))
                if progress:
                    progress(file.tell(), self.size)


def _equal_groups(tensors: list[Tensor]) -> list[list[Tensor]]:
    """Each test reads more than the one before, and is put only to tensors that are still alike."""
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
    return tensor.dtype, tensor.shape


def _samples(tensor: Tensor) -> Hashable:
    """A few elements from the middle, since both ends of a weight are often padding."""
    *outer, row = tensor.shape or (0,)
    region = [slice(size // 2, min(size, size // 2 + 1)) for size in outer]
    region.append(slice(row // 2, min(row, row // 2 + _SAMPLE)))
    return tensor.read(tuple(region[: len(tensor.shape)])).tobytes()


def _digest(tensor: Tensor) -> Hashable:
    digest = hashlib.sha256()
    for block in tensor.blocks():
        digest.update(_raw(block))
    return digest.digest()


def _raw(block: np.ndarray) -> memoryview:
    """Its bytes, in row-major order and little-endian."""
    return np.ascontiguousarray(block, block.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data
