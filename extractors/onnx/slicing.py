"""Split, Slice and Pad."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mo_rnn.plugin import (
    I64,
    Builder,
    SourceNode,
    UnsupportedError,
    Value,
    axis_in,
    formulas,
    ops,
)

from .axes import along, constant_list, elements, for_all_axes, from_front, integers
from .declaring import onnx_op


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
        formulas.clip(b, from_front(b, b.scalar(bound), size), shift, size + shift) for bound in (start, end)
    )
    return b.gather(x, b.add(ops.Range(I64), first, last, stride), axis)


@onnx_op("Pad")
def pad_by_attributes(b: Builder, x: Value, *, pads: list[int], mode: str = "constant", value: float = 0.0) -> Value:
    return pad(b, x, b.vector(pads), b.const(value, x.dtype), mode=mode)


@onnx_op("Pad", since=11)
def pad(
    b: Builder, x: Value, pads: Value, fill: Value | None = None, axes: Value | None = None, *, mode: str = "constant"
) -> Value:
    before, after = (for_all_axes(b, half, axes, b.vector([0] * x.rank)) for half in b.split(pads, 2, 0))
    if mode == "wrap":
        for axis, amounts in enumerate(zip(elements(b, before), elements(b, after))):
            x = _wrapped(b, x, axis, *amounts)
        return x
    if mode not in ("constant", "edge", "reflect"):
        raise UnsupportedError(f"mode={mode!r} is not supported")
    return b.pad(x, before, after, mode, fill if fill and fill.type.size != 0 else 0)


def _wrapped(b: Builder, x: Value, axis: int, before: Value, after: Value) -> Value:
    """A negative amount crops, and what is left wraps round."""
    if before.scalar == 0 and after.scalar == 0:
        return x
    x = b.slice(x, axis, b.add(ops.Maximum(), -before, 0), b.dim(x, axis) + b.add(ops.Minimum(), after, 0))
    size = b.dim(x, axis)
    places = b.add(ops.Range(I64), -b.add(ops.Maximum(), before, 0), size + b.add(ops.Maximum(), after, 0), 1)
    return b.gather(x, b.add(ops.FloorMod(), places, size), axis)
