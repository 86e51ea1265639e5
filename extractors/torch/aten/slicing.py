"""Parts of a tensor along one axis: reading them, and putting others in their place."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from mo_rnn.plugin import MOST_NODES, Builder, ShapeError, Size, UnsupportedError, Value, axis_in, dims, ops

from . import aten
from .promotion import plain


def _span(b: Builder, x: Value, axis: int, start: int, stop: int | None) -> Value:
    """`x[start:stop]`, taken from the parts that `x` is joined of, so that a buffer's steps do not all meet."""
    while x.node.op == ops.Concat(axis) and isinstance(x.shape[axis], int):
        parts = x.node.inputs
        edges = [0, *itertools.accumulate(part.shape[axis] for part in parts)]
        stop = edges[-1] if stop is None else stop
        if start in edges and stop in edges and start < stop:
            chosen = parts[edges.index(start) : edges.index(stop)]
            return b.concat(chosen, axis) if len(chosen) > 1 else b.local(chosen[0])
        holder = next((i for i in range(len(parts)) if edges[i] <= start and stop <= edges[i + 1]), None)
        if holder is None:
            break
        x, start, stop = parts[holder], start - edges[holder], stop - edges[holder]
    return b.slice(x, axis, start, stop)


def from_start(b: Builder, x: Value, axis: int, index: Size) -> Any:
    """An index that may count from the end, as one that does not."""
    place = b.scalar(index)
    is_negative = b.add(ops.Less(), place, 0)
    return plain(place if is_negative.scalar == 0 else b.where(is_negative, place + b.dim(x, axis), place))


@aten("select", "select_copy")
def select(b: Builder, x: Value, dim: int, index: Size) -> Value:
    length = x.shape[axis_in(x.rank, dim)]
    if isinstance(index, int) and isinstance(length, int) and not -length <= index < length:
        raise ShapeError(f"the index {index} is outside axis {dim} of {x.type}")
    return b.gather(x, index if isinstance(index, int) else b.scalar(index), dim)


@aten("select_scatter")
def with_selected(b: Builder, x: Value, item: Value, dim: int, index: Size) -> Value:
    axis = axis_in(x.rank, dim)
    if isinstance(index, int) and isinstance(x.shape[axis], int):
        return with_slice(b, x, b.unsqueeze(item, axis), axis, index, index + 1 or None)
    place = b.scalar(from_start(b, x, axis, index))
    return b.move_axis(b.add(ops.SetItem(), b.move_axis(x, axis, 0), place, item), 0, axis)


@aten("slice", "slice_copy")
def slice_(
    b: Builder, x: Value, dim: int = 0, start: Size | None = None, end: Size | None = None, step: Size = 1
) -> Value:
    end = None if isinstance(end, int) and end >= ops.END else end
    if start in (None, 0) and end is None and step == 1:
        return x
    if isinstance(step, int):
        return b.slice(x, dim, start, end, step)
    x = b.slice(x, dim, start, end)
    return b.gather(x, b.add(ops.Range(b.scalar(step).dtype), 0, b.dim(x, dim), b.scalar(step)), dim)


@aten("slice_scatter")
def with_slice(
    b: Builder, x: Value, part: Value, dim: int = 0, start: Any = None, end: Any = None, step: Size = 1
) -> Value:
    axis, start = axis_in(x.rank, dim), start or 0
    end = None if isinstance(end, int) and end >= ops.END else end
    # A join leaves a free size as a sum of minima, which would grow with each further write.
    is_plain = isinstance(x.shape[axis], int) or isinstance(dims.as_atom(x.shape[axis]), dims.Symbol)
    if is_plain and step == 1 and (start == 0 or end is None or _are_in_order(start, end)):
        before = [] if start == 0 else [_bounded(b, x, axis, 0, start)]
        after = [] if end is None else [_bounded(b, x, axis, end, None)]
        return b.concat([*before, part, *after], axis)
    places = slice_(b, b.arange(b.dim(x, axis)), 0, start, end, step)
    written = b.add(ops.ScatterND(), b.move_axis(x, axis, 0), b.unsqueeze(places, 1), b.move_axis(part, axis, 0))
    return b.move_axis(written, 0, axis)


def _are_in_order(start: Size, end: Size) -> bool:
    """Whether both count from the same end of the axis, and the start is not the later."""
    first, last = (bound.scalar if isinstance(bound, Value) else bound for bound in (start, end))
    if first is None or last is None:
        return False
    return dims.at_most(first, last) and (dims.at_most(0, first) or dims.at_most(last, -1))


def _bounded(b: Builder, x: Value, axis: int, start: Any, stop: Any) -> Value:
    is_plain = all(bound is None or (isinstance(bound, int) and bound >= 0) for bound in (start, stop))
    return _span(b, x, axis, start, stop) if is_plain else b.slice(x, axis, start, stop)


@aten("narrow")
def narrow(b: Builder, x: Value, dim: int, start: Size, length: Size) -> Value:
    first = start if isinstance(start, int) and start >= 0 else from_start(b, x, dim, start)
    return b.slice(x, dim, first, plain(b.scalar(first) + b.scalar(length)))


def _fixed(count: Any, x: Value, dim: int) -> int:
    if not isinstance(count, int):
        raise UnsupportedError(
            f"the number of its results depends on the size of axis {dim} of {x.type}",
            hint="Give that size with --input.",
        )
    if count > MOST_NODES:
        raise UnsupportedError(f"it has {count:,} results; the limit is {MOST_NODES:,}")
    return count


@aten("unbind")
def unbind(b: Builder, x: Value, dim: int = 0, *, count: int | None = None) -> list[Value]:
    """`count` is the number of results, where the file tells it."""
    return list(b.unstack(x, dim, _fixed(count or x.shape[axis_in(x.rank, dim)], x, dim)))


@aten("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes", "split_with_sizes_copy")
def split(b: Builder, x: Value, sizes: Any, dim: int = 0, *, count: int | None = None) -> list[Value]:
    if isinstance(sizes, list):
        return list(b.split(x, sizes, dim))
    needed = b.add(ops.Maximum(), b.add(ops.FloorDivide(), b.dim(x, dim) + sizes - 1, sizes), 1)
    if count and not needed.constant:
        x, needed = b.add(ops.Require(), x, b.add(ops.Equal(), needed, count)), b.const(count)
    return [b.slice(x, dim, i * sizes, (i + 1) * sizes) for i in range(_fixed(plain(needed), x, dim))]


@aten("chunk", "unsafe_chunk")
def chunk(b: Builder, x: Value, chunks: int, dim: int = 0, *, count: int | None = None) -> list[Value]:
    """A short axis gives fewer chunks than are asked for."""
    return split(b, x, plain(b.add(ops.FloorDivide(), b.dim(x, dim) + chunks - 1, chunks)), dim, count=count or chunks)


@aten("tensor_split")
def split_at(b: Builder, x: Value, places: Sequence[Size] | Value | int, dim: int = 0) -> list[Value]:
    if isinstance(places, Value):
        return split_at(b, x, list(b.unstack(places, 0)) if places.rank else _fixed(plain(places), x, dim), dim)
    if isinstance(places, int):
        length = b.dim(x, dim)
        least, longer = b.add(ops.FloorDivide(), length, places), b.add(ops.FloorMod(), length, places)
        places = [plain(least * i + b.add(ops.Minimum(), longer, i)) for i in range(1, _fixed(places, x, dim))]
    return [b.slice(x, dim, start, stop) for start, stop in zip([None, *places], [*places, None])]
