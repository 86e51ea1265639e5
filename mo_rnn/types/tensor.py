"""Constant tensors that are read lazily, a region at a time."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .tensor_type import MOST_CONTENT, DType, TensorType

if TYPE_CHECKING:
    from .mapped_file import MappedFile

Region: TypeAlias = tuple[slice, ...]  # one slice an axis, each with a start, a stop and no step

BLOCK_BYTES = 4 << 20
_SMALL_BYTES = 1 << 16


class Tensor:
    """An immutable constant. Equal tensors hold the same elements; unequal ones still may."""

    dtype: DType
    shape: tuple[int, ...]
    cost = 1  # how many ops one read evaluates

    def __init__(self, dtype: DType, shape: tuple[int, ...], key: Hashable) -> None:
        self.dtype, self.shape, self.size = dtype, shape, math.prod(shape)
        self.nbytes = self.size * dtype.itemsize
        self._key, self._hash = key, hash(key)

    def read(self, region: Region) -> np.ndarray:
        raise NotImplementedError

    def array(self) -> np.ndarray:
        """All elements at once. Never write to the result."""
        return self.read(whole(self.shape))

    def blocks(self) -> Iterator[np.ndarray]:
        """The elements in row-major order, a few megabytes at a time."""
        return (self.read(region) for region in block_regions(self.shape, self.dtype.itemsize))

    def blocks_in_any_order(self) -> Iterator[np.ndarray]:
        """As `blocks`, but in the order that is fastest to read: a transposed tensor comes column by column."""
        if self.nbytes <= BLOCK_BYTES or not self.is_transposed():
            return self.blocks()
        return (self.read(region[::-1]) for region in block_regions(self.shape[::-1], self.dtype.itemsize))

    def is_transposed(self) -> bool:
        """Whether its source holds it column by column. A corner shows that, since `read` keeps the source's layout."""
        corner = self.read(tuple(slice(0, min(size, 2)) for size in self.shape))
        strides = [abs(stride) if size > 1 else 0 for size, stride in zip(corner.shape, corner.strides)]
        return len(strides) > 1 and strides[-1] > max(strides[:-1]) > 0

    def is_all(self, number: float) -> bool:
        """Whether every element is `number`. Most tensors fail at the first one, so that is read first."""
        first = tuple(slice(0, min(size, 1)) for size in self.shape)
        if not (self.read(first) == number).all():
            return False
        return all((block == number).all() for block in self.blocks_in_any_order())

    @property
    def type(self) -> TensorType:
        if self.size <= MOST_CONTENT and self.dtype.kind in "ib":
            return TensorType(self.dtype, self.shape, tuple(map(int, self.array().flat)))
        return TensorType(self.dtype, self.shape)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Tensor) and self._hash == other._hash and self._key == other._key)

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return str(self.array().tolist()) if self.size <= 8 else "..."


class Stored(Tensor):
    """An array in memory, or a view into a mapped `file`."""

    def __init__(self, array: np.ndarray, file: MappedFile | None = None) -> None:
        elements = array.tobytes() if array.nbytes <= _SMALL_BYTES else (array.ctypes.data, array.strides)
        super().__init__(array.dtype, array.shape, (array.dtype, array.shape, elements))
        self.view, self.file = array, file

    def array(self) -> np.ndarray:
        return self.view

    def read(self, region: Region) -> np.ndarray:
        part = _cut(self.view, region)
        if self.file is None or self.nbytes <= _SMALL_BYTES or not part.size:
            return part
        # A narrow region of a transposed view touches all of its pages, so they are released as the copy goes on.
        axis = max(range(part.ndim), key=lambda i: abs(part.strides[i]) * (part.shape[i] > 1))
        rows = max(1, BLOCK_BYTES // max(1, abs(part.strides[axis])))
        copy = np.empty_like(part)
        for start in range(0, part.shape[axis], rows):
            index = (slice(None),) * axis + (slice(start, start + rows),)
            copy[index] = part[index]
            self.file.release()
        return copy


class Derived(Tensor):
    """The result of `op`, an `ops.Op`, on other constants, computed only when read.

    A large one is computed a region at a time, if its op can do that. Any other is computed once, and kept.
    """

    def __init__(self, op: Any, inputs: tuple[Tensor, ...], dtype: DType, shape: tuple[int, ...]) -> None:
        super().__init__(dtype, shape, (op, inputs))
        self.op, self.inputs = op, inputs
        self.cost = 1 + sum(tensor.cost for tensor in inputs)
        # A column, such as a scale for each row of weights, is asked for again with every part of those rows.
        is_column = len(shape) > 1 and shape[0] == self.size
        self._is_kept = self.nbytes <= _SMALL_BYTES or is_column
        self._whole: np.ndarray | None = None

    def read(self, region: Region) -> np.ndarray:
        if any(span.start == span.stop for span in region):
            return np.empty([span.stop - span.start for span in region], self.dtype)
        if self._whole is None:
            with np.errstate(all="ignore"):
                part = self.op.read_region(whole(self.shape) if self._is_kept else region, self.shape, *self.inputs)
                if part is None:
                    part = self.op.evaluate(*(tensor.array() for tensor in self.inputs))
                elif not self._is_kept:
                    return np.asarray(part, self.dtype)
                self._whole = np.asarray(part, self.dtype)
        return _cut(self._whole, region)


def _cut(array: np.ndarray, region: Region) -> np.ndarray:
    return array[region] if region else array


def whole(shape: tuple[int, ...]) -> Region:
    return tuple(slice(0, size) for size in shape)


def block_regions(shape: tuple[int, ...], itemsize: int, most_bytes: int | None = None) -> Iterator[Region]:
    """Regions of at most `most_bytes`, by default `BLOCK_BYTES`, that cover `shape` in row-major order."""
    most_bytes = most_bytes or BLOCK_BYTES
    if math.prod(shape) * itemsize <= most_bytes:
        yield whole(shape)
    elif rows := most_bytes // (math.prod(shape[1:]) * itemsize):
        for start in range(0, shape[0], rows):
            yield (slice(start, min(start + rows, shape[0])), *whole(shape[1:]))
    else:
        for row in range(shape[0]):
            for rest in block_regions(shape[1:], itemsize, most_bytes):
                yield (slice(row, row + 1), *rest)
