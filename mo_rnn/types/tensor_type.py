"""What is known of a tensor before the model runs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from ..errors import ShapeError, UnsupportedError
from . import dims
from .dims import Dim, Shape

DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
F32: DType = np.dtype(np.float32)
I32: DType = np.dtype(np.int32)
I64: DType = np.dtype(np.int64)

MOST_CONTENT = 32


class TensorType(NamedTuple):
    """An element type and a shape. The rank is always known, because the runtime refuses a tensor without one.

    `content` holds the elements of a small integer tensor as dimensions, flattened, so that shape arithmetic folds.
    `unwritten` marks a tensor list whose element shape is not known yet: `shape` is then its length alone.
    """

    dtype: DType
    shape: Shape
    content: Shape | None = None
    unwritten: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return dims.product(self.shape)

    @property
    def is_static(self) -> bool:
        return all(type(dim) is int for dim in self.shape)

    @property
    def static_shape(self) -> tuple[int, ...]:
        if not self.is_static:
            raise UnsupportedError(f"a fixed shape is needed, but the tensor is {self}")
        return cast(tuple[int, ...], self.shape)

    def with_shape(self, shape: Iterable[Dim]) -> TensorType:
        return TensorType(self.dtype, tuple(shape))

    def with_dim(self, axis: int, dim: Dim) -> TensorType:
        return self.with_shape(dim if i == axis else old for i, old in enumerate(self.shape))

    def with_unknown_content(self) -> TensorType:
        """Gives each element of a short integer vector a symbol, so that what is computed from it can be compared."""
        if self.dtype.kind == "i" and self.dtype.itemsize >= 4 and self.rank <= 1 and not self.unwritten:
            size = self.size
            if isinstance(size, int) and size <= 8:
                return TensorType(self.dtype, self.shape, tuple(dims.unknown(low=-math.inf) for _ in range(size)))
        return TensorType(self.dtype, self.shape, None, self.unwritten)

    def __str__(self) -> str:
        return f"{self.dtype.name}{show_shape(self.shape)}"


def show_shape(shape: Iterable[Dim]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def axis_in(rank: int, axis: int) -> int:
    """`axis` counted from the front."""
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} does not exist in a tensor of rank {rank}")
    return int(axis) % rank


def same_dim(first: Dim, *others: Dim) -> Dim:
    """Of dimensions that must be equal, the one that is known best. Two different numbers are an error."""
    for other in others:
        if other != first:
            if isinstance(first, int) and isinstance(other, int):
                raise ShapeError(f"dimensions {first} and {other} should be equal")
            first = max(first, other, key=dims.knowledge)
    return first


def common_dtype(types: Sequence[TensorType]) -> DType:
    for other in types[1:]:
        if other.dtype != types[0].dtype:
            raise ShapeError(f"the inputs mix {types[0].dtype} and {other.dtype}")
    return types[0].dtype


def broadcast_shapes(*shapes: Shape) -> Shape:
    longest = max(shapes, key=len)
    if all(shape == longest[len(longest) - len(shape) :] for shape in shapes):
        return longest
    try:
        return tuple(map(dims.broadcast, *((1,) * (len(longest) - len(shape)) + shape for shape in shapes)))
    except ShapeError:
        raise ShapeError(f"shapes {' and '.join(map(show_shape, shapes))} do not broadcast") from None


def sizes_in(vector: TensorType) -> Shape:
    """The dimensions that a shape vector holds; an element that may be negative gives an unknown one."""
    if vector.rank != 1 or not isinstance(vector.shape[0], int) or vector.shape[0] > MOST_CONTENT:
        raise UnsupportedError(f"the result's rank is unknown, because its shape is a {vector}")
    if vector.content is None:
        return tuple(dims.unknown() for _ in range(vector.shape[0]))
    if any(isinstance(dim, int) and dim < 0 for dim in vector.content):
        raise ShapeError(f"{show_shape(vector.content)} is not a shape")
    return tuple(dim if is_size(dim) else dims.unknown() for dim in vector.content)


def is_size(dim: Dim) -> bool:
    """Whether an integer is computed from sizes alone. It may still be negative, as T - 5 is: ask `dims.at_most`."""
    return dim >= 0 if isinstance(dim, int) else all(s.low >= 0 for s in dims.symbols(dim)) or dims.at_most(0, dim)


def agree(a: TensorType, b: TensorType) -> bool:
    """Whether both can describe one tensor."""
    if a.unwritten or b.unwritten:
        return a.dtype == b.dtype
    return (
        a.dtype == b.dtype and a.rank == b.rank and (a.shape == b.shape or all(map(dims.may_equal, a.shape, b.shape)))
    )


def refine(old: TensorType, new: TensorType, since: int) -> TensorType:
    """The best of two descriptions of one tensor. A symbol made after serial `since` tells nothing new."""

    def better(old_dim: Dim, new_dim: Dim) -> Dim:
        if old_dim == new_dim or any(symbol.serial > since for symbol in dims.symbols(new_dim)):
            return old_dim
        return max(new_dim, old_dim, key=dims.knowledge)

    if old == new or old.rank != new.rank:
        return new
    content = (
        tuple(map(better, old.content, new.content)) if old.content and new.content else new.content or old.content
    )
    return TensorType(new.dtype, tuple(map(better, old.shape, new.shape)), content, new.unwritten)
