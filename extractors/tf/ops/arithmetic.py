"""Elementwise ops, reductions and matrix products."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mo_rnn.blocks import tf_layers
from mo_rnn.blocks.einsum import einsum
from mo_rnn.plugin import I32, I64, Builder, UnsupportedError, Value, activations, axis_in, control, known, layers, ops

from ..attributes import ElementType, numeric
from . import tf_op
from .complex import Complex

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Floor FloorMod Less LessEqual Log LogicalAnd LogicalNot "
    "LogicalOr Maximum Minimum Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh"
)
_OPS: dict[str, ops.Op] = {name: getattr(ops, name)() for name in _SAME_NAME.split()} | {
    "Ceil": ops.Ceiling(),
    "Elu": ops.Elu(),
    "FloorDiv": ops.FloorDivide(),
    "IsNan": ops.IsNaN(),
    "Mod": ops.Mod(),
    "Pow": ops.Power(),
    "Relu6": ops.Clamp(0.0, 6.0),
    "Rint": ops.Round(),
    "SelectV2": ops.Select(),
    "Softplus": ops.SoftPlus(),
    "TruncateMod": ops.Mod(),
}


def _is_zero(b: Builder, x: Value) -> Value:
    return b.add(ops.Equal(), x, 0)


def _truncated(b: Builder, x: Value) -> Value:
    return b.add(ops.Sign(), x) * b.add(ops.Floor(), b.add(ops.Abs(), x)) if x.dtype.kind == "f" else x


_FORMULAS: dict[str, Callable[..., Any]] = {
    "Add AddV2": lambda b, x, y: x + y,
    "AddN": lambda b, *terms: functools.reduce(operator.add, terms),
    "Sub": lambda b, x, y: x - y,
    "Mul": lambda b, x, y: x * y,
    "Div RealDiv": lambda b, x, y: x / y,
    "TruncateDiv": lambda b, x, y: _truncated(b, x / y),
    "Neg": lambda b, x: -x,
    "Square": lambda b, x: x * x,
    "SquaredDifference": lambda b, x, y: (x - y) * (x - y),
    "Reciprocal Inv": lambda b, x: 1 / x,
    "Rsqrt": lambda b, x: 1 / b.add(ops.Sqrt(), x),
    "Log1p": lambda b, x: b.add(ops.Log(), 1 + x),
    "Expm1": lambda b, x: b.add(ops.Exp(), x) - 1,
    "Erfc": lambda b, x: 1 - b.add(ops.Erf(), x),
    "DivNoNan": lambda b, x, y: b.where(_is_zero(b, y), 0, x / y),
    "MulNoNan": lambda b, x, y: b.where(_is_zero(b, y), 0, x * y),
    "Xdivy": lambda b, x, y: b.where(_is_zero(b, x), 0, x / y),
    "Xlogy": lambda b, x, y: b.where(_is_zero(b, x), 0, x * b.add(ops.Log(), y)),
    "Greater": lambda b, x, y: b.add(ops.Less(), y, x),
    "GreaterEqual": lambda b, x, y: b.add(ops.LessEqual(), y, x),
    "IsFinite": lambda b, x: b.add(ops.Less(), b.add(ops.Abs(), x), math.inf),
    "IsInf": lambda b, x: b.add(ops.Equal(), b.add(ops.Abs(), x), math.inf),
    "ClipByValue": lambda b, x, low, high: b.add(ops.Maximum(), b.add(ops.Minimum(), x, high), low),
    "Select": tf_layers.select_rows,
    "Selu": lambda b, x: activations.activate(b, activations.SELU, x),
    "Softsign": lambda b, x: activations.activate(b, ops.Activation("softsign"), x),
    "LeakyRelu": lambda b, x, *, alpha=0.2: activations.prelu(b, x, alpha),
    "Softmax": lambda b, x: layers.softmax(b, x, -1),
    "LogSoftmax": lambda b, x: layers.softmax(b, x, -1, log=True),
    "L2Loss": lambda b, x: b.reduce(ops.ReduceSum, x * x, None) / 2,
}

_REDUCTIONS = {
    "All": ops.ReduceLogicalAnd,
    "Any": ops.ReduceLogicalOr,
    "Max": ops.ReduceMax,
    "Mean": ops.ReduceMean,
    "Min": ops.ReduceMin,
    "Prod": ops.ReduceProd,
    "Sum": ops.ReduceSum,
}


def _apply(op: ops.Op, b: Builder, *inputs: Value) -> Value:
    return b.add(op, *inputs)


def _reduce(kind: type[ops.Reduce], b: Builder, x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
    return b.reduce(kind, x, known(axes, "the axes"), keep_dims)


for _name, _op in _OPS.items():
    tf_op(_name)(functools.partial(_apply, _op))
for _names, _formula in _FORMULAS.items():
    tf_op(*_names.split())(_formula)
for _name, _kind in _REDUCTIONS.items():
    tf_op(_name)(functools.partial(_reduce, _kind))


@tf_op("Exp")
def exp(b: Builder, x: Value | Complex) -> Value | Complex:
    if isinstance(x, Value):
        return b.add(ops.Exp(), x)
    radius = b.add(ops.Exp(), x.real)
    return Complex(radius * b.add(ops.Cos(), x.imag), radius * b.add(ops.Sin(), x.imag))


@tf_op("Equal")
def equal(b: Builder, x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    """Shapes that do not broadcast are refused, whatever the attribute says."""
    return b.add(ops.Equal(), x, y)


@tf_op("NotEqual")
def not_equal(b: Builder, x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    return b.add(ops.LogicalNot(), equal(b, x, y))


@tf_op("Cast")
def cast(b: Builder, x: Value | Complex, *, DstT: ElementType, Truncate: bool = False) -> Value | Complex:
    dtype = numeric(DstT)
    real = x.real if isinstance(x, Complex) else x
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        return Complex(
            b.cast(real, part), b.cast(x.imag, part) if isinstance(x, Complex) else b.full(b.shape(x), 0, part)
        )
    if Truncate and real.dtype.kind == dtype.kind == "f" and dtype.itemsize < real.dtype.itemsize:
        raise UnsupportedError("a cast that truncates, and does not round, is not supported")
    return b.cast(real, dtype)


@tf_op("ArgMax")
def arg_max(b: Builder, x: Value, axis: Value, *, output_type: Any = I64) -> Value:
    return b.cast(layers.arg_extreme(b, x, known(axis, "the axis")), output_type)


@tf_op("ArgMin")
def arg_min(b: Builder, x: Value, axis: Value, *, output_type: Any = I64) -> Value:
    return b.cast(layers.arg_extreme(b, x, known(axis, "the axis"), "min"), output_type)


@tf_op("TopKV2")
def top_k(b: Builder, x: Value, k: Value, *, sorted: bool = True, index_type: Any = I32) -> tuple[Value, Value]:
    """Unsorted results may come in any order, so also in this one."""
    values, indices = b.add_all(ops.TopK(x.rank - 1), x, b.scalar(k))
    return values, b.cast(indices, index_type)


@tf_op("Cumsum")
def cumsum(b: Builder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return b.add(ops.CumSum(axis_in(x.rank, known(axis, "the axis")), exclusive, reverse), x)


@tf_op("Cumprod")
def cumprod(b: Builder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    """The runtime has no such op, so it is a loop."""

    def multiply(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        product = states[0] * slices[0]
        return control.Step([product], states if exclusive else [product])

    rows, step = b.move_axis(x, known(axis, "the axis"), 0), -1 if reverse else 1
    ones = b.full(rows.shape[1:], 1, x.dtype, rows)
    (products,) = control.loop(b, multiply, [ones], [b.slice(rows, 0, step=step)]).stacks
    return b.move_axis(b.slice(products, 0, step=step), 0, known(axis, "the axis"))


@tf_op("Einsum")
def einsum_op(b: Builder, *operands: Value, equation: str) -> Value:
    return einsum(b, equation, operands)


@tf_op("MatMul")
def matmul(b: Builder, x: Value, y: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return (b.move_axis(x, -1, -2) if transpose_a else x) @ (b.move_axis(y, -1, -2) if transpose_b else y)


@tf_op("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(
    b: Builder, x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False, Tout: Any = None
) -> Value:
    return matmul(b, b.const(x, Tout), b.const(y, Tout), transpose_a=adj_x, transpose_b=adj_y)
