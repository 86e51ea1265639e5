"""Matrix products and reductions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mo_rnn.plugin import (
    F32,
    I32,
    Builder,
    ShapeError,
    SourceNode,
    UnsupportedError,
    Value,
    axis_in,
    einsum,
    layers,
    ops,
    running,
)

from .axes import along, constant_list, elements, integers, without_axes
from .declaring import onnx_op


@onnx_op("Gemm")
def gemm(
    b: Builder,
    x: Value,
    y: Value,
    addend: Value | None = None,
    *,
    node: SourceNode,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    if y.rank != 2 or (x.rank != 2 and node.version < 29):
        raise ShapeError(f"it needs two matrices, not {x.type} and {y.type}")
    product = _scaled(b, layers.matmul(b, x, y, bool(transA), bool(transB)), alpha)
    return product + _scaled(b, addend, beta) if addend and beta else product


def _scaled(b: Builder, x: Value, factor: float) -> Value:
    if x.dtype.kind != "f" and factor != int(factor):
        raise UnsupportedError(f"integers are scaled by {factor}")
    return x if factor == 1 else x * factor


@onnx_op("Einsum")
def einsum_(b: Builder, *operands: Value, equation: str) -> Value:
    return einsum(b, equation, operands)


Reducer = Callable[[type[ops.Reduce], Value], Value]  # applies a kind of reduction over the op's axes, and keeps them


def _log_sum_exp(b: Builder, over: Reducer, x: Value) -> Value:
    largest = float(np.finfo(F32).max)
    shift = b.add(ops.Clamp(-largest, largest), over(ops.ReduceMax, x))
    return shift + b.add(ops.Log(), over(ops.ReduceSum, b.add(ops.Exp(), x - shift)))


_PLAIN_REDUCTIONS = {
    "ReduceSum": ops.ReduceSum,
    "ReduceMean": ops.ReduceMean,
    "ReduceProd": ops.ReduceProd,
    "ReduceMax": ops.ReduceMax,
    "ReduceMin": ops.ReduceMin,
}
_COMPOUND_REDUCTIONS: dict[str, Callable[[Builder, Reducer, Value], Value]] = {
    "ReduceL1": lambda b, over, x: over(ops.ReduceSum, b.add(ops.Abs(), x)),
    "ReduceL2": lambda b, over, x: b.add(ops.Sqrt(), over(ops.ReduceSum, x * x)),
    "ReduceSumSquare": lambda b, over, x: over(ops.ReduceSum, x * x),
    "ReduceLogSum": lambda b, over, x: b.add(ops.Log(), over(ops.ReduceSum, x)),
    "ReduceLogSumExp": _log_sum_exp,
}


@onnx_op(*_PLAIN_REDUCTIONS, *_COMPOUND_REDUCTIONS)
def reduce(
    b: Builder,
    x: Value,
    listed: Value | None = None,
    *,
    node: SourceNode,
    axes: Sequence[int] | None = None,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Value:
    chosen = integers(b, listed or axes)
    if chosen.shape == (0,) and not noop_with_empty_axes:
        chosen = b.vector(range(x.rank))
    if chosen.constant and node.op_type in _PLAIN_REDUCTIONS:
        return b.reduce(_PLAIN_REDUCTIONS[node.op_type], x, constant_list(chosen), bool(keepdims))

    def over(kind: type[ops.Reduce], y: Value) -> Value:
        if chosen.constant:
            return b.reduce(kind, y, constant_list(chosen), keep_dims=True)
        for axis in elements(b, b.cast(chosen, I32)):
            y = along(b, axis, y.rank, lambda b, axis: b.reduce(kind, y, axis, keep_dims=True))  # noqa: B023
        return y

    if node.op_type in _PLAIN_REDUCTIONS:
        result = over(_PLAIN_REDUCTIONS[node.op_type], x)
    else:
        numbers = x if x.dtype.kind == "f" or node.op_type in ("ReduceL1", "ReduceSumSquare") else b.cast(x, F32)
        result = b.cast(_COMPOUND_REDUCTIONS[node.op_type](b, over, numbers), x.dtype)
    return result if keepdims else without_axes(b, result, chosen)


@onnx_op("CumSum")
def cumulative_sum(b: Builder, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
    def summed(b: Builder, axis: int) -> Value:
        return b.add(ops.CumSum(axis_in(x.rank, axis), bool(exclusive), bool(reverse)), x)

    return along(b, axis, x.rank, summed)


@onnx_op("CumProd")
def cumulative_product(b: Builder, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
    return along(b, axis, x.rank, lambda b, axis: running.product(b, x, axis, bool(exclusive), bool(reverse)))


@onnx_op("LogCumSumExp")
def cumulative_log_sum_exp(b: Builder, x: Value, *, axis: int = 0) -> Value:
    return b.cast(running.log_sum_exp(b, b.cast(x, F32), axis), x.dtype)
