"""Ops that read a shape, or arrange all elements anew."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mo_rnn.plugin import (
    Builder,
    ShapeError,
    Size,
    UnsupportedError,
    Value,
    axis_in,
    formulas,
    guessing,
    layers,
    ops,
    shaping,
)

from . import aten
from .promotion import Scalar, plain, promoted, typed


def sizes_of(b: Builder, x: Value) -> list[Any]:
    """Numbers where they are fixed, and values where they are not."""
    return [size if isinstance(size, int) else b.dim(x, axis) for axis, size in enumerate(x.shape)]


@aten("size", "sym_size")
def size(b: Builder, x: Value, dim: int | None = None) -> Any:
    return sizes_of(b, x) if dim is None else b.dim(x, dim)


@aten("_shape_as_tensor")
def shape_as_tensor(b: Builder, x: Value) -> Value:
    return b.shape(x)


@aten("numel", "sym_numel")
def element_count(b: Builder, x: Value) -> Value:
    return b.scalar(math.prod(sizes_of(b, x)))


@aten("view", "reshape", "_unsafe_view", "view_copy")
def reshape(b: Builder, x: Value, size: Sequence[Size] | int) -> Value:
    if isinstance(size, int):
        raise UnsupportedError("a view as another element type is not supported")
    return b.reshape(x, size)


@aten("view_as", "reshape_as")
def reshape_as(b: Builder, x: Value, other: Value) -> Value:
    return b.reshape(x, b.shape(other))


@aten("flatten", "ravel")
def flatten(b: Builder, x: Value, start_dim: int = 0, end_dim: int = -1) -> Value:
    if not x.rank:
        return b.unsqueeze(x, 0)
    sizes, start, end = sizes_of(b, x), axis_in(x.rank, start_dim), axis_in(x.rank, end_dim) + 1
    return b.reshape(x, [*sizes[:start], math.prod(sizes[start:end]), *sizes[end:]])


@aten("unflatten")
def unflatten(b: Builder, x: Value, dim: int, sizes: Sequence[Size]) -> Value:
    old, axis = sizes_of(b, x), axis_in(x.rank, dim)
    return b.reshape(x, [*old[:axis], *sizes, *old[axis + 1 :]])


@aten("squeeze", "squeeze_copy")
def squeeze(b: Builder, x: Value, dim: Sequence[int] | int | None = None) -> Value:
    """An axis of another size than 1 stays."""
    listed = range(x.rank) if dim is None or not x.rank else [dim] if isinstance(dim, int) else dim
    return guessing.squeeze_ones(b, x, [axis_in(x.rank, axis) for axis in listed])


@aten("unsqueeze", "unsqueeze_copy")
def unsqueeze(b: Builder, x: Value, dim: int) -> Value:
    return b.unsqueeze(x, dim)


@aten("permute", "permute_copy", "numpy_T")
def permute(b: Builder, x: Value, dims: Sequence[int] | None = None) -> Value:
    return b.transpose(x, dims)


@aten("transpose", "transpose_copy", "swapaxes", "swapdims", "mT")
def transpose(b: Builder, x: Value, dim0: int = -2, dim1: int = -1) -> Value:
    first, second = (axis_in(x.rank or 1, dim) for dim in (dim0, dim1))
    return b.transpose(x, [{first: second, second: first}.get(axis, axis) for axis in range(x.rank)])


@aten("t", "t_copy")
def matrix_transpose(b: Builder, x: Value) -> Value:
    return b.transpose(x)


@aten("movedim", "moveaxis")
def move_axes(b: Builder, x: Value, source: Sequence[int] | int, destination: Sequence[int] | int) -> Value:
    old, new = ([axis_in(x.rank, i) for i in ([a] if isinstance(a, int) else a)] for a in (source, destination))
    moved, others = dict(zip(new, old)), (axis for axis in range(x.rank) if axis not in old)
    return b.transpose(x, [moved[axis] if axis in moved else next(others) for axis in range(x.rank)])


@aten("expand", "expand_copy", "broadcast_to")
def expand(b: Builder, x: Value, size: Sequence[Size], *, implicit: bool = False) -> Value:
    return b.broadcast(x, [1 if length == -1 else length for length in size])


@aten("expand_as")
def expand_as(b: Builder, x: Value, other: Value) -> Value:
    return b.broadcast(x, b.shape(other))


@aten("broadcast_tensors")
def broadcast_tensors(b: Builder, tensors: Sequence[Value]) -> list[Value]:
    widest = tensors[0]
    for other in tensors[1:]:
        widest = expand_as(b, widest, other)
    return [expand_as(b, x, widest) for x in tensors]


@aten("meshgrid")
def meshgrid(b: Builder, tensors: Sequence[Value], *, indexing: str = "ij") -> list[Value]:
    axes = list(range(len(tensors)))
    axes[:2] = axes[:2][::-1] if indexing == "xy" else axes[:2]
    return broadcast_tensors(b, [layers.along_axis(b, x, axis, len(axes)) for x, axis in zip(tensors, axes)])


@aten("repeat", "tile")
def tile(b: Builder, x: Value, repeats: Sequence[Size]) -> Value:
    x = b.unsqueeze(x, range(len(repeats) - x.rank))
    counts = [*[1] * (x.rank - len(repeats)), *repeats]
    if all(count == 1 or length == 1 for count, length in zip(counts, x.shape)):
        return b.broadcast(x, counts)
    return b.add(ops.Tile(), x, b.vector(counts))


@aten("repeat_interleave")
def repeat_each(
    b: Builder, x: Value, repeats: Value | int, dim: int | None = None, *, output_size: Size | None = None
) -> Value:
    x, axis = (b.reshape(x, [-1]), 0) if dim is None else (x, dim)
    if isinstance(repeats, int):
        return shaping.repeat(b, x, axis, repeats)
    ends = b.add(ops.CumSum(0), b.broadcast(b.cast(repeats, "int64"), [b.dim(x, axis)]))
    total = b.gather(ends, -1) if repeats.rank else b.scalar(repeats) * b.dim(x, axis)
    passed = b.add(ops.LessEqual(), ends, b.unsqueeze(b.arange(total), 1))
    return b.gather(x, b.reduce(ops.ReduceSum, b.cast(passed, "int64"), 1), axis)


@aten("cat", "concat", "concatenate")
def concatenate(b: Builder, tensors: Sequence[Value], dim: int = 0) -> Value:
    """An empty vector fits beside any tensor."""
    if not tensors:
        raise ShapeError("it joins an empty list")
    parts = promoted(b, *tensors)
    return b.concat([x for x in parts if x.shape != (0,)] or parts[:1], dim)


@aten("stack")
def stack(b: Builder, tensors: Sequence[Value], dim: int = 0) -> Value:
    return concatenate(b, [b.unsqueeze(x, dim) for x in tensors], dim)


@aten("pad_sequence")
def pad_sequences(
    b: Builder, rows: Sequence[Value], batch_first: bool = False, padding_value: float = 0, padding_side: str = "right"
) -> Value:
    longest, padded = formulas.chain(b, ops.Maximum(), [b.dim(row, 0) for row in rows]), []
    for row in rows:
        lacking = longest - b.dim(row, 0)
        before, after = (0, lacking) if padding_side == "right" else (lacking, 0)
        padded.append(b.pad_axis(row, 0, before, after, typed(b, padding_value, row.dtype)))
    return stack(b, padded, int(not batch_first))


@aten("hstack")
def join_columns(b: Builder, tensors: Sequence[Value]) -> Value:
    return concatenate(b, [x if x.rank else b.unsqueeze(x, 0) for x in tensors], int(tensors[0].rank > 1))


@aten("vstack")
def join_rows(b: Builder, tensors: Sequence[Value]) -> Value:
    return concatenate(b, [b.unsqueeze(x, range(2 - x.rank)) for x in tensors])


@aten("flip")
def flip(b: Builder, x: Value, dims: Sequence[int]) -> Value:
    return shaping.flip(b, x, dims)


@aten("roll")
def roll(b: Builder, x: Value, shifts: Sequence[Size], dims: Sequence[int] = ()) -> Value:
    if not dims:
        return reshape_as(b, roll(b, b.reshape(x, [-1]), shifts, [0]), x)
    for shift, axis in zip(shifts, dims, strict=True):
        if x.shape[axis_in(x.rank, axis)] == 0:
            break
        cut = plain(b.add(ops.FloorMod(), -b.scalar(shift), b.dim(x, axis)))
        x = reshape_as(b, b.concat([b.slice(x, axis, cut), b.slice(x, axis, stop=cut)], axis), x)
    return x


@aten("pad")
def pad(b: Builder, x: Value, pad: Sequence[Any], mode: str = "constant", value: Scalar | None = None) -> Value:
    """`pad` holds the amounts before and after each axis, from the last axis backwards."""
    before, after = ([*[0] * (x.rank - len(pad) // 2), *pad[side::2][::-1]] for side in (0, 1))
    if mode != "circular":
        fill = typed(b, value or 0, x.dtype)
        return b.pad(x, before, after, {"constant": mode, "reflect": mode, "replicate": "edge"}[mode], fill)
    for axis, (first, last) in enumerate(zip(before, after)):
        if (first, last) != (0, 0):
            x = _wrapped(b, x, axis, b.scalar(first), b.scalar(last))
    return x


def _wrapped(b: Builder, x: Value, axis: int, before: Value, after: Value) -> Value:
    """Circular padding. A negative amount crops first, and what is left wraps round."""
    length = b.dim(x, axis)
    start, end = b.add(ops.Maximum(), -before, 0), length + b.add(ops.Minimum(), after, 0)
    places = b.arange(length + before + after) - before
    return b.gather(x, start + b.add(ops.FloorMod(), places - start, end - start), axis)


@aten("constant_pad_nd")
def constant_pad(b: Builder, x: Value, amounts: Sequence[Size], value: Scalar = 0) -> Value:
    return pad(b, x, amounts, value=value)


@aten("reflection_pad1d", "reflection_pad2d")
def reflection_pad(b: Builder, x: Value, padding: Sequence[Size]) -> Value:
    return pad(b, x, padding, "reflect")


@aten("replication_pad1d", "replication_pad2d")
def replication_pad(b: Builder, x: Value, padding: Sequence[Size]) -> Value:
    return pad(b, x, padding, "replicate")


@aten("unfold")
def unfold(b: Builder, x: Value, dimension: int, size: Size, step: Size) -> Value:
    axis = axis_in(x.rank, dimension)
    return b.move_axis(layers.frames(b, x, axis, size, step), axis + 1, -1)


@aten("im2col")
def image_to_columns(
    b: Builder, x: Value, kernel: Sequence[int], dilation: Sequence[int], padding: Sequence[int], stride: Sequence[int]
) -> Value:
    first = x.rank - 2
    amounts = [*[0] * first, *padding]
    x = b.pad(x, amounts, amounts)
    for axis in (1, 0):
        x = layers.frames(b, x, first + axis, kernel[axis], stride[axis], dilation[axis])
    return flatten(b, flatten(b, move_axes(b, x, [-3, -1], [-4, -3]), -2), -4, -2)


@aten("pixel_shuffle")
def pixel_shuffle(b: Builder, x: Value, factor: int) -> Value:
    blocks = move_axes(b, unflatten(b, x, -3, [-1, factor, factor]), [-4, -3], [-3, -1])
    return flatten(b, flatten(b, blocks, -2), -3, -2)
