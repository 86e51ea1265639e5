"""Ops that make tensors, or rearrange them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo_rnn.plugin import F32, I64, Builder, ModelError, SourceNode, Tensor, Value, axis_in, dims, ops
from mo_rnn.reading import guessing

from .declaring import along, choice, constant_list, elements, from_front, integers, onnx_op
from .tensors import dtype_of


@onnx_op("Constant")
def constant(
    b: Builder,
    *,
    value: Tensor | None = None,
    sparse_value: Tensor | None = None,
    value_float: float | None = None,
    value_floats: list[float] | None = None,
    value_int: int | None = None,
    value_ints: list[int] | None = None,
) -> Value:
    spellings: list[tuple[Any, Any]] = [(value or sparse_value, None), (value_float, F32), (value_floats, F32)]
    for data, dtype in [*spellings, (value_int, I64), (value_ints, I64)]:
        if data is not None:
            return b.const(data, dtype)
    raise ModelError("it has no value")


@onnx_op("ConstantOfShape")
def constant_of_shape(b: Builder, shape: Value, *, value: Tensor | None = None) -> Value:
    return b.full(shape, b.reshape(b.const(value or 0.0), []))


@onnx_op("Range")
def range_(b: Builder, start: Value, limit: Value, delta: Value, *, stash_type: int = 1) -> Value:
    dtype = dtype_of(stash_type) if start.dtype == np.float16 else start.dtype
    bounds = (b.cast(b.reshape(bound, []), dtype) for bound in (start, limit, delta))
    return b.cast(b.add(ops.Range(dtype), *bounds), start.dtype)


def _diagonals(b: Builder, x: Value) -> Value:
    """For each element of the last two axes, which diagonal it is on: 0 is the main one, 1 the one above."""
    return b.arange(b.dim(x, -1)) - b.unsqueeze(b.arange(b.dim(x, -2)), 1)


@onnx_op("EyeLike")
def eye_like(b: Builder, x: Value, *, dtype: int = 0, k: int = 0) -> Value:
    return b.cast(b.add(ops.Equal(), _diagonals(b, x), k), dtype_of(dtype) if dtype else x.dtype)


@onnx_op("Trilu")
def trilu(b: Builder, x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    edge, diagonals = b.scalar(k or 0), _diagonals(b, x)
    kept = b.add(ops.LessEqual(), edge, diagonals) if upper else b.add(ops.LessEqual(), diagonals, edge)
    return b.where(kept, x, b.const(0, x.dtype))


@onnx_op("Shape")
def shape_(b: Builder, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return b.slice(b.shape(x), 0, start, end)


@onnx_op("Size")
def size_(b: Builder, x: Value) -> Value:
    return b.scalar(x.type.size, x)


@onnx_op("Reshape")
def reshape(b: Builder, x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    content = shape.type.content
    never_zero = content is not None and not any(dims.may_equal(size, 0) for size in content)
    copies_dims = not allowzero and not never_zero
    return b.add(ops.Reshape(special_zero=copies_dims), x if copies_dims else _before_guessed_squeeze(x), shape)


def _before_guessed_squeeze(x: Value) -> Value:
    """A reshape does not care which axes were squeezed, so it needs no guess about them."""
    if x.made_by(ops.Squeeze) and x.node.inputs[0].node.origin is x.node.origin:
        x = x.node.inputs[0]
    while x.made_by(ops.Require) and x.node.origin.op_type == "Squeeze":
        x = x.node.inputs[0]
    return x


@onnx_op("Flatten")
def flatten(b: Builder, x: Value, *, axis: int = 1) -> Value:
    axis = axis if axis == x.rank else axis_in(x.rank, axis)
    return b.reshape(x, [dims.product(x.shape[:axis]), dims.product(x.shape[axis:])])


def listed_axes(b: Builder, axes: Value, rank: int) -> Value:
    """For each of `rank` axes, whether it is among `axes`."""
    matches = b.add(ops.Equal(), b.unsqueeze(b.arange(rank), 1), from_front(b, axes, rank))
    return b.reduce(ops.ReduceLogicalOr, matches, 1)


def without_axes(b: Builder, x: Value, axes: Value) -> Value:
    """Squeezes `axes`, which need not be constant."""
    if axes.constant:
        return b.squeeze(x, constant_list(axes))
    rank = x.rank - axes.type.static_shape[0]
    if not rank:
        return b.reshape(x, [])
    _, kept = b.add_all(ops.TopK(0, "min"), b.arange(x.rank) + b.where(listed_axes(b, axes, x.rank), x.rank, 0), rank)
    return b.reshape(x, b.gather(b.shape(x), kept))


@onnx_op("Squeeze")
def squeeze(b: Builder, x: Value, listed: Value | None = None, *, axes: Sequence[int] | None = None) -> Value:
    chosen = integers(b, listed or axes)
    return guessing.squeeze_ones(b, x) if chosen.shape == (0,) else without_axes(b, x, chosen)


@onnx_op("Unsqueeze")
def unsqueeze(b: Builder, x: Value, listed: Value | None = None, *, axes: Sequence[int] | None = None) -> Value:
    chosen = integers(b, listed or axes)
    if chosen.constant:
        return b.unsqueeze(x, constant_list(chosen))
    is_new = listed_axes(b, chosen, x.rank + chosen.type.static_shape[0])
    old_axes_so_far = b.add(ops.CumSum(0), b.where(is_new, 0, 1))
    return b.reshape(x, b.gather(b.vector([1, *x.shape], x), b.where(is_new, 0, old_axes_so_far)))


@onnx_op("Transpose")
def transpose(b: Builder, x: Value, *, perm: Sequence[int] | None = None) -> Value:
    return b.transpose(x, perm)


@onnx_op("Concat")
def concat(b: Builder, *parts: Value, axis: int) -> Value:
    return b.concat(parts, axis)


@onnx_op("Split")
def split_(
    b: Builder,
    x: Value,
    sizes: Value | None = None,
    *,
    node: SourceNode,
    axis: int = 0,
    split: Sequence[int] | None = None,
    num_outputs: int | None = None,
) -> tuple[Value, ...]:
    given = integers(b, sizes or split)
    if given.shape != (0,):
        return b.split(x, constant_list(given) if given.constant else elements(b, given), axis)
    count = len(node.outputs)
    if num_outputs is None:
        return b.split(x, count, axis)
    chunk = (x.shape[axis_in(x.rank, axis)] + num_outputs - 1) // num_outputs
    return tuple(b.slice(x, axis, index * chunk, (index + 1) * chunk) for index in range(count))


@onnx_op("Slice")
def slice_by_attributes(b: Builder, x: Value, *, starts: list[int], ends: list[int], axes: Sequence[int] = ()) -> Value:
    for axis, start, end in zip(axes or range(len(starts)), starts, ends, strict=True):
        x = b.slice(x, axis, start, end)
    return x


@onnx_op("Slice", since=10)
def slice_(
    b: Builder, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    count = starts.type.static_shape[0]
    settings = (axes or b.const(range(count), I64), starts, ends, steps or b.const([1] * count, I64))
    for axis, start, end, step in zip(*(_entries(b, vector) for vector in settings), strict=True):
        x = _slice_axis(b, x, axis, start, end, step)
    return x


def _entries(b: Builder, vector: Value) -> Sequence[Any]:
    """The elements as numbers, or where they are not constant, as vectors of one."""
    if vector.constant:
        return vector.constant.array().reshape(-1).tolist()
    return b.split(vector, vector.type.static_shape[0], 0)


def _slice_axis(
    b: Builder, x: Value, axis: Value | int, start: Value | int, end: Value | int, step: Value | int
) -> Value:
    if isinstance(axis, Value):
        return along(b, axis, x.rank, lambda b, axis: _slice_axis(b, x, axis, start, end, step))
    if isinstance(step, int):
        if step < 0 and not (isinstance(start, int) and start >= -1):  # unlike Python, ONNX then starts at element 0
            start = b.add(ops.Maximum(), b.scalar(start), -b.dim(x, axis))
        if step < 0 and end in (2**31 - 1, 2**63 - 1):  # ONNX Runtime reads these as "to the end", in either direction
            end = -ops.END
        return b.slice(x, axis, start, end, max(-ops.END, min(step, ops.END)))
    size, stride = b.dim(x, axis), b.scalar(step)
    shift = b.where(b.add(ops.Less(), stride, 0), -1, 0)  # going backwards, positions run from size - 1 to -1
    first, last = (
        b.add(ops.Minimum(), b.add(ops.Maximum(), from_front(b, b.scalar(bound), size), shift), size + shift)
        for bound in (start, end)
    )
    return b.gather(x, b.add(ops.Range(I64), first, last, stride), axis)


@onnx_op("Expand")
def expand(b: Builder, x: Value, shape: Value) -> Value:
    return b.broadcast(x, shape)


@onnx_op("Tile")
def tile(b: Builder, x: Value, repeats: Value) -> Value:
    return b.add(ops.Tile(), x, repeats)


@onnx_op("ReverseSequence")
def reverse_sequence(b: Builder, x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0) -> Value:
    return b.add(ops.ReverseSequence(batch_axis, time_axis), x, lengths)


@onnx_op("Pad")
def pad_by_attributes(b: Builder, x: Value, *, pads: list[int], mode: str = "constant", value: float = 0.0) -> Value:
    return pad(b, x, b.vector(pads), b.const(value, x.dtype), mode=mode)


@onnx_op("Pad", since=11)
def pad(
    b: Builder, x: Value, pads: Value, fill: Value | None = None, axes: Value | None = None, *, mode: str = "constant"
) -> Value:
    before, after = (for_all_axes(b, half, axes, b.vector([0] * x.rank)) for half in b.split(pads, 2, 0))
    if mode != "wrap":
        filler = fill if fill and fill.type.size != 0 else 0
        return b.pad(
            x, before, after, choice("mode", mode, {name: name for name in ("constant", "edge", "reflect")}), filler
        )
    for axis, (low, high) in enumerate(zip(elements(b, before), elements(b, after))):
        if low.scalar != 0 or high.scalar != 0:
            cropped = b.slice(x, axis, b.add(ops.Maximum(), -low, 0), b.dim(x, axis) + b.add(ops.Minimum(), high, 0))
            size, low, high = b.dim(cropped, axis), b.add(ops.Maximum(), low, 0), b.add(ops.Maximum(), high, 0)
            x = b.gather(cropped, b.add(ops.FloorMod(), b.add(ops.Range(I64), -low, size + high, 1), size), axis)
    return x


def for_all_axes(b: Builder, settings: Value, axes: Value | None, defaults: Value) -> Value:
    """The vector `defaults`, with `settings` in place at `axes`."""
    if axes is None:
        return settings
    rank = defaults.type.static_shape[0]
    places = b.add(
        ops.ScatterElements(0), b.arange(rank), from_front(b, b.vector(axes), rank), rank + b.arange(axes.shape[0])
    )
    return b.gather(b.concat([defaults, settings], 0), places)
