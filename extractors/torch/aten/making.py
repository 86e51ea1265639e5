"""Ops that make a tensor, or change its type."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from mo_rnn.plugin import (
    BOOL,
    F32,
    I64,
    Builder,
    DType,
    Size,
    UnsupportedError,
    Value,
    extractor_table,
    formulas,
    layers,
    ops,
    shaping,
    working_cast,
)

from ..dtypes import dtype_of, scalar_type
from . import aten
from .arithmetic import truth
from .promotion import Scalar, as_float, common_type, type_of, typed


def converted(b: Builder, x: Scalar, dtype: DType) -> Value:
    return truth(b, x) if dtype == BOOL else typed(b, x, dtype)


@aten("full")
def full(b: Builder, size: Sequence[Size], fill_value: Scalar, *, dtype: int | None = None) -> Value:
    return b.full(size, converted(b, fill_value, dtype_of(dtype, type_of(fill_value))))


@aten("new_full")
def new_full(b: Builder, x: Value, size: Sequence[Size], fill_value: Scalar, *, dtype: int | None = None) -> Value:
    return b.full(size, converted(b, fill_value, dtype_of(dtype, x.dtype)))


@aten("full_like", "fill")
def full_like(b: Builder, x: Value, fill_value: Scalar, *, dtype: int | None = None) -> Value:
    return b.full(b.shape(x), converted(b, fill_value, dtype_of(dtype, x.dtype)))


def _filled(number: float) -> Callable[..., Value]:
    return lambda b, size, *, dtype=None: full(b, size, number, dtype=dtype)


def _new_filled(number: float) -> Callable[..., Value]:
    return lambda b, x, size, *, dtype=None: new_full(b, x, size, number, dtype=dtype)


def _filled_like(number: float) -> Callable[..., Value]:
    return lambda b, x, *, dtype=None: full_like(b, x, number, dtype=dtype)


extractor_table(
    "torch",
    {
        "zeros empty": _filled(0.0),
        "ones": _filled(1.0),
        "empty_strided empty_permuted": lambda b, size, strides, *, dtype=None: full(b, size, 0.0, dtype=dtype),
        "new_zeros new_empty": _new_filled(0),
        "new_ones": _new_filled(1),
        "zeros_like empty_like zero": _filled_like(0),
        "ones_like": _filled_like(1),
        "alias clone contiguous cpu cuda detach lift_fresh lift_fresh_copy positive": formulas.identity,
        "resolve_conj resolve_neg": formulas.identity,
        "type_as": lambda b, x, other: converted(b, x, other.dtype),
        "scalar_tensor": lambda b, number, *, dtype=None: converted(b, number, dtype_of(dtype, F32)),
        "sym_float": as_float,
        "sym_int": lambda b, number: b.cast(number, I64),
        "item _local_scalar_dense": lambda b, x: b.cast(b.reshape(x, []), I64 if x.dtype.kind in "iu" else x.dtype),
    },
)


@aten("to", "_to_copy")
def to(b: Builder, x: Value, *targets: Any, dtype: int | None = None, copy: bool = False) -> Value:
    """The overloads take a device, a type or another tensor, in several orders, and then flags."""
    for target in targets:
        if isinstance(target, Value):
            return converted(b, x, target.dtype)
        dtype = target if type(target) is int and dtype is None else dtype
    y = converted(b, x, dtype_of(dtype, x.dtype))
    return y if dtype is None else working_cast(b, y, scalar_type("code", dtype).name)


@aten("copy")
def copy(b: Builder, x: Value, source: Scalar, non_blocking: bool = False) -> Value:
    """`source`, in the type and the shape of `x`."""
    y = converted(b, source, x.dtype)
    y = b.squeeze(y, range(y.rank - x.rank))
    return y if y.shape == x.shape else b.broadcast(y, b.shape(x))


@aten("tensor", "as_tensor")
def tensor(b: Builder, data: Any, *, dtype: int | None = None) -> Value:
    if not isinstance(data, list):
        return converted(b, data, dtype_of(dtype, type_of(data)))
    items = [tensor(b, item, dtype=dtype) for item in data]
    return b.stack(items, 0) if items else b.const([], dtype_of(dtype, F32))


@aten("arange")
def arange(b: Builder, *bounds: Scalar, step: Scalar = 1, dtype: int | None = None) -> Value:
    start, end, step = ((0, *bounds, step) if len(bounds) == 1 else (*bounds, step))[:3]
    own = F32 if common_type(start, end, step) == F32 and dtype_of(dtype, F32) != I64 else I64  # that cuts the bounds
    if own == F32 != dtype_of(dtype, own):
        raise UnsupportedError("with float bounds it is supported for floats and int64 only")
    if own == F32 and not any(isinstance(x, Value) for x in (start, end, step)):  # PyTorch counts in doubles
        steps = b.cast(b.arange(math.ceil((end - start) / step)), "float64")  # type: ignore[arg-type]
        return b.cast(steps * step + start, dtype_of(dtype, own))
    return b.cast(b.add(ops.Range(own), *(typed(b, x, own) for x in (start, end, step))), dtype_of(dtype, own))


@aten("linspace")
def linspace(b: Builder, start: Scalar, end: Scalar, steps: Size, *, dtype: int | None = None) -> Value:
    first, gaps = as_float(b, start), as_float(b, b.add(ops.Maximum(), b.scalar(steps) - 1, 1))
    return b.cast(first + as_float(b, b.arange(steps)) * (as_float(b, end) - first) / gaps, dtype_of(dtype, F32))


@aten("eye")
def eye(b: Builder, n: Size, m: Size | None = None, *, dtype: int | None = None) -> Value:
    is_diagonal = b.add(ops.Equal(), b.unsqueeze(b.arange(n), 1), b.arange(n if m is None else m))
    return b.cast(is_diagonal, dtype_of(dtype, F32))


@aten("one_hot")
def one_hot(b: Builder, x: Value, num_classes: Size = -1) -> Value:
    depth = b.reduce(ops.ReduceMax, x, None) + 1 if num_classes == -1 else num_classes
    return layers.one_hot(b, x, depth, 1, 0)


@aten("tril")
def lower_triangle(b: Builder, x: Value, diagonal: Size = 0) -> Value:
    return b.where(b.add(ops.LessEqual(), shaping.diagonals(b, x), b.scalar(diagonal)), x, b.const(0, x.dtype))


@aten("triu")
def upper_triangle(b: Builder, x: Value, diagonal: Size = 0) -> Value:
    return b.where(b.add(ops.LessEqual(), b.scalar(diagonal), shaping.diagonals(b, x)), x, b.const(0, x.dtype))
