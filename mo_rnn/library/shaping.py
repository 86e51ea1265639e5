"""Makes, indexes and rearranges tensors, where that takes several ops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from .. import ops
from ..errors import ShapeError
from ..graph.builder import Builder, Size
from ..graph.graph import Value
from ..types import dims
from ..types.tensor_type import I64, axis_in
from . import formulas

Subscript: TypeAlias = Value | slice | EllipsisType | None


def zeros_like(b: Builder, x: Value) -> Value:
    return b.full(b.shape(x), 0, x.dtype)


def ones_like(b: Builder, x: Value) -> Value:
    return b.full(b.shape(x), 1, x.dtype)


def is_zeros(x: Value) -> bool:
    """Whether `x` is a constant of zeros, or a Broadcast of one."""
    source = x.node.inputs[0] if x.made_by(ops.Broadcast) else x
    return bool(source.constant and source.constant.is_all(0))


def diagonals(b: Builder, x: Value) -> Value:
    """For each element of the last two axes, which diagonal it is on: 0 is the main one, 1 the one above."""
    return b.arange(b.dim(x, -1)) - b.unsqueeze(b.arange(b.dim(x, -2)), 1)


def flatten(b: Builder, x: Value, axis: int = 1) -> Value:
    """Reshapes `x` to a matrix. The axes before `axis` become its rows, and the others its columns."""
    return b.reshape(x, [_size_of(b, x, range(x.rank)[:axis]), _size_of(b, x, range(x.rank)[axis:])])


def _size_of(b: Builder, x: Value, axes: range) -> Size:
    """The product of these axes' sizes. If it depends on data, it is computed at run time from the shape of `x`."""
    size = dims.product(x.shape[axis] for axis in axes)
    if dims.follows_from_inputs(size):
        return size
    return b.reduce(ops.ReduceProd, b.slice(b.shape(x), 0, axes.start, axes.stop), 0)


def concat_flat(b: Builder, parts: Iterable[Value]) -> Value:
    """All elements of all parts, as one vector."""
    return b.concat([b.reshape(part, [-1]) for part in parts], 0)


def flip(b: Builder, x: Value, axes: Iterable[int]) -> Value:
    for axis in axes:
        x = b.reverse(x, axis)
    return x


def repeat(b: Builder, x: Value, axis: int, count: int) -> Value:
    """Repeats each element `count` times along `axis`, as `np.repeat` does."""
    axis = axis_in(x.rank, axis)
    copies = b.broadcast(b.unsqueeze(x, axis + 1), [count] + [1] * (x.rank - axis - 1))
    return b.reshape(copies, x.type.with_dim(axis, x.shape[axis] * count).shape, x)


def fit(b: Builder, x: Value, axis: int, length: Size) -> Value:
    """Cuts `x` to `length` along `axis`, or pads it with zeros."""
    cut = b.slice(x, axis, 0, length)
    return b.pad_axis(cut, axis, 0, b.scalar(length, x) - b.dim(cut, axis))


def gather_clipped(b: Builder, x: Value, indices: Value, axis: int) -> Value:
    """A Gather whose indices are clipped to the axis. They may be floats."""
    return b.gather(x, formulas.clip(b, b.cast(indices, I64), 0, b.dim(x, axis) - 1), axis)


def subscript(b: Builder, x: Value, items: Sequence[Subscript]) -> Value:
    """NumPy's `x[items]`. A `Value` is one index, and a slice's start and stop may be values too."""
    skipped = x.rank - sum(item is not None and item is not ... for item in items)
    if skipped < 0 or sum(item is ... for item in items) > 1:
        raise ShapeError(f"a slice of {len(items)} items does not fit {x.type}")
    axis = 0
    for item in items:
        if item is None:
            x = b.unsqueeze(x, axis)
            axis += 1
        elif isinstance(item, slice):
            x = b.slice(x, axis, item.start, item.stop, item.step)
            axis += 1
        elif isinstance(item, Value):
            x = b.gather(x, item, axis)
        else:
            axis += skipped
    return x


def element(b: Builder, vector: Value, index: int) -> Value:
    """One element of a vector, as a scalar. It looks through a Concat, so that the other elements are not needed."""
    while vector.rank:
        sources = vector.node.inputs
        if vector.made_by(ops.Concat) and all(part.type.is_static for part in sources):
            places = [(part, offset) for part in sources for offset in range(part.type.static_shape[0])]
            vector, index = places[index]
        elif vector.made_by(ops.Reshaping) and sources[0].rank <= 1:
            vector = sources[0]
        else:
            return b.gather(vector, index)
    return b.local(vector)


def counts_up(x: Value) -> bool:
    """Whether the elements of `x` are provably 0, 1, 2 and so on."""
    x = x.behind(ops.Reshaping | ops.Convert, lambda node: node.inputs[0].dtype.kind == "i")
    if x.constant:
        return x.constant.array().ravel().tolist() == list(range(x.constant.size))
    return bool(x.made_by(ops.Range)) and (x.node.inputs[0].scalar, x.node.inputs[2].scalar) == (0, 1)


def stretched(b: Builder, x: Value, axis: int, size: dims.Dim) -> Value:
    """Changes the size of `axis` to `size`, for an `x` whose slices along that axis are all equal."""
    back = axis % x.rank - x.rank
    if x.made_by(ops.Broadcast) or x.made_by(ops.Tile):  # rebuild it, so that no node keeps the old size
        data, counts = x.node.inputs
        if -back <= counts.type.static_shape[0]:
            x = b.add(x.node.op, data, b.where(np.arange(-counts.type.static_shape[0], 0) == back, 1, counts))
    return b.broadcast(b.slice(x, back, 0, 1), [size] + [1] * (-1 - back))
