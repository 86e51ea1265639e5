"""Matrix products and reductions."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.einsum import einsum
from mo_rnn.plugin import BOOL, Builder, ShapeError, UnsupportedError, Value, axis_in, ops

from .declaring import along, constant_list, elements, integers, onnx_op
from .shapes import without_axes


@onnx_op("Gemm")
def gemm(
    b: Builder,
    x: Value,
    y: Value,
    addend: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    if y.rank != 2:
        raise ShapeError(f"its second input must be a matrix, not {y.type}")
    x = b.move_axis(x, -1, -2) if transA and x.rank > 1 else x
    product = _scaled(b, x @ (b.transpose(y) if transB else y), alpha)
    return product + _scaled(b, addend, beta) if addend and beta else product


def _scaled(b: Builder, x: Value, factor: float) -> Value:
    if x.dtype.kind != "f" and factor != int(factor):
        raise UnsupportedError(f"integers are scaled by {factor}")
    return x if factor == 1 else x * factor


@onnx_op("Einsum")
def einsum_(b: Builder, *operands: Value, equation: str) -> Value:
    return einsum(b, equation, operands)


def _declare_reduction(op_type: str, kind: type[ops.Reduce], for_bools: type[ops.Reduce] | None = None) -> None:
    @onnx_op(op_type)
    def reduce(
        b: Builder,
        x: Value,
        listed: Value | None = None,
        *,
        axes: Sequence[int] | None = None,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Value:
        op, chosen = for_bools if for_bools and x.dtype == BOOL else kind, integers(b, listed or axes)
        if chosen.shape == (0,):
            return x if noop_with_empty_axes else b.reduce(op, x, None, bool(keepdims))
        if chosen.constant:
            return b.reduce(op, x, constant_list(chosen), bool(keepdims))
        for axis in elements(b, chosen):
            x = along(b, axis, x.rank, lambda b, axis: b.reduce(op, x, axis, keep_dims=True))  # noqa: B023
        return x if keepdims else without_axes(b, x, chosen)


_declare_reduction("ReduceSum", ops.ReduceSum)
_declare_reduction("ReduceMean", ops.ReduceMean)
_declare_reduction("ReduceProd", ops.ReduceProd)
_declare_reduction("ReduceMax", ops.ReduceMax, ops.ReduceLogicalOr)
_declare_reduction("ReduceMin", ops.ReduceMin, ops.ReduceLogicalAnd)


@onnx_op("CumSum")
def cumulative_sum(b: Builder, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
    def summed(b: Builder, axis: int) -> Value:
        return b.add(ops.CumSum(axis_in(x.rank, axis), bool(exclusive), bool(reverse)), x)

    return along(b, axis, x.rank, summed)
