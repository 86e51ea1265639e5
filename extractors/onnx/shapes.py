"""Ops that make tensors, or rearrange them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo_rnn.plugin import (
    F32,
    I64,
    Builder,
    ModelError,
    Tensor,
    Value,
    axis_in,
    dims,
    guessing,
    ops,
    shaping,
)

from .axes import constant_list, integers, is_listed, without_axes
from .declaring import onnx_op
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


@onnx_op("EyeLike")
def eye_like(b: Builder, x: Value, *, dtype: int = 0, k: int = 0) -> Value:
    return b.cast(b.add(ops.Equal(), shaping.diagonals(b, x), k), dtype_of(dtype) if dtype else x.dtype)


@onnx_op("Trilu")
def trilu(b: Builder, x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    edge, diagonals = b.scalar(k or 0), shaping.diagonals(b, x)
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
    return shaping.flatten(b, x, axis if axis == x.rank else axis_in(x.rank, axis))


@onnx_op("Squeeze")
def squeeze(b: Builder, x: Value, listed: Value | None = None, *, axes: Sequence[int] | None = None) -> Value:
    chosen = integers(b, listed or axes)
    return guessing.squeeze_ones(b, x) if chosen.shape == (0,) else without_axes(b, x, chosen)


@onnx_op("Unsqueeze")
def unsqueeze(b: Builder, x: Value, listed: Value | None = None, *, axes: Sequence[int] | None = None) -> Value:
    chosen = integers(b, listed or axes)
    if chosen.constant:
        return b.unsqueeze(x, constant_list(chosen))
    is_new = is_listed(b, chosen, x.rank + chosen.type.static_shape[0])
    old_axes_so_far = b.add(ops.CumSum(0), b.where(is_new, 0, 1))
    return b.reshape(x, b.gather(b.vector([1, *x.shape], x), b.where(is_new, 0, old_axes_so_far)))


@onnx_op("Transpose")
def transpose(b: Builder, x: Value, *, perm: Sequence[int] | None = None) -> Value:
    return b.transpose(x, perm)


@onnx_op("Concat")
def concat(b: Builder, *parts: Value, axis: int) -> Value:
    return b.concat(parts, axis)


@onnx_op("Expand")
def expand(b: Builder, x: Value, shape: Value) -> Value:
    return b.broadcast(x, shape)


@onnx_op("Tile")
def tile(b: Builder, x: Value, repeats: Value) -> Value:
    return b.add(ops.Tile(), x, repeats)


@onnx_op("ReverseSequence")
def reverse_sequence(b: Builder, x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0) -> Value:
    return b.add(ops.ReverseSequence(batch_axis, time_axis), x, lengths)
