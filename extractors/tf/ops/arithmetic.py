"""Elementwise ops, reductions and matrix products."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mo_rnn.plugin import (
    I64,
    Builder,
    Complex,
    UnsupportedError,
    Value,
    activations,
    einsum,
    extractor_table,
    formulas,
    known,
    layers,
    masking,
    ops,
    running,
    tf_ops,
)

from ..attributes import ElementType, numeric
from . import tf_op

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Elu Erf Floor FloorMod Less LessEqual Log LogicalAnd LogicalNot "
    "LogicalOr Maximum Minimum Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh"
)


def _is_zero(b: Builder, x: Value) -> Value:
    return b.add(ops.Equal(), x, 0)


def _truncated(b: Builder, x: Value) -> Value:
    return b.add(ops.Sign(), x) * b.add(ops.Floor(), b.add(ops.Abs(), x)) if x.dtype.kind == "f" else x


extractor_table("tf", {name: getattr(ops, name)() for name in _SAME_NAME.split()})
extractor_table(
    "tf",
    {
        # Python's operators, which a `Complex` has too.
        "Add AddV2": lambda b, x, y: x + y,
        "AddN": lambda b, first, *others: sum(others, first),
        "Sub": lambda b, x, y: x - y,
        "Mul": lambda b, x, y: x * y,
        "Div RealDiv": lambda b, x, y: x / y,
        "Neg": lambda b, x: -x,
        # The rest is for real numbers.
        "Ceil": ops.Ceiling(),
        "FloorDiv": ops.FloorDivide(),
        "IsNan": ops.IsNaN(),
        "Mod TruncateMod": ops.Mod(),
        "Pow": ops.Power(),
        "Relu6": ops.Clamp(0.0, 6.0),
        "Rint": ops.Round(),
        "SelectV2": ops.Select(),
        "Softplus": ops.SoftPlus(),
        "Square": formulas.square,
        "SquaredDifference": formulas.squared_difference,
        "Reciprocal Inv": formulas.reciprocal,
        "Rsqrt": formulas.rsqrt,
        "Log1p": formulas.log1p,
        "Expm1": formulas.expm1,
        "Greater": formulas.greater,
        "GreaterEqual": formulas.greater_equal,
        "Select": masking.select_rows,
        "Softsign": activations.softsign,
        "TruncateDiv": lambda b, x, y: _truncated(b, x / y),
        "Erfc": formulas.erfc,
        "DivNoNan": lambda b, x, y: b.where(_is_zero(b, y), 0, x / y),
        "MulNoNan": lambda b, x, y: b.where(_is_zero(b, y), 0, x * y),
        "Xdivy": lambda b, x, y: b.where(_is_zero(b, x), 0, x / y),
        "Xlogy": lambda b, x, y: b.where(_is_zero(b, x), 0, x * b.add(ops.Log(), y)),
        "IsFinite": lambda b, x: b.add(ops.Less(), b.add(ops.Abs(), x), math.inf),
        "IsInf": lambda b, x: b.add(ops.Equal(), b.add(ops.Abs(), x), math.inf),
        "ClipByValue": lambda b, x, low, high: b.add(ops.Maximum(), b.add(ops.Minimum(), x, high), low),
        "Selu": lambda b, x: activations.activate(b, activations.SELU, x),
        "LeakyRelu": lambda b, x, *, alpha=0.2: activations.prelu(b, x, alpha),
        "Softmax": lambda b, x: layers.softmax(b, x, -1),
        "LogSoftmax": lambda b, x: layers.softmax(b, x, -1, log=True),
        "L2Loss": lambda b, x: b.reduce(ops.ReduceSum, x * x, None) / 2,
        "All": tf_ops.reduction(ops.ReduceLogicalAnd),
        "Any": tf_ops.reduction(ops.ReduceLogicalOr),
        "Max": tf_ops.reduction(ops.ReduceMax),
        "Mean": tf_ops.reduction(ops.ReduceMean),
        "Min": tf_ops.reduction(ops.ReduceMin),
        "Prod": tf_ops.reduction(ops.ReduceProd),
        "Sum": tf_ops.reduction(ops.ReduceSum),
        "Atan2": formulas.atan2,
        "Cumsum": tf_ops.cumsum,
        "TopKV2": tf_ops.top_k,
    },
)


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
    return formulas.not_equal(b, x, y)


@tf_op("Cast")
def cast(b: Builder, x: Value | Complex, *, DstT: ElementType, Truncate: bool = False) -> Value | Complex:
    dtype = numeric(DstT)
    real = x.real if isinstance(x, Complex) else x
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        imag = b.cast(x.imag, part) if isinstance(x, Complex) else b.full(b.shape(x), 0, part)
        return Complex(b.cast(real, part), imag)
    if Truncate and real.dtype.kind == dtype.kind == "f" and dtype.itemsize < real.dtype.itemsize:
        raise UnsupportedError("a cast that truncates, and does not round, is not supported")
    return b.cast(real, dtype)


@tf_op("ArgMax")
def arg_max(b: Builder, x: Value, axis: Value, *, output_type: Any = I64) -> Value:
    return b.cast(layers.arg_extreme(b, x, known(axis, "the axis")), output_type)


@tf_op("ArgMin")
def arg_min(b: Builder, x: Value, axis: Value, *, output_type: Any = I64) -> Value:
    return b.cast(layers.arg_extreme(b, x, known(axis, "the axis"), "min"), output_type)


@tf_op("Cumprod")
def cumprod(b: Builder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return running.product(b, x, known(axis, "the axis"), exclusive, reverse)


@tf_op("Einsum")
def einsum_op(b: Builder, *operands: Value, equation: str) -> Value:
    return einsum(b, equation, operands)


@tf_op("MatMul")
def matmul(b: Builder, x: Value, y: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return layers.matmul(b, x, y, transpose_a, transpose_b)


@tf_op("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(
    b: Builder, x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False, Tout: Any = None
) -> Value:
    return layers.matmul(b, b.const(x, Tout), b.const(y, Tout), adj_x, adj_y)
