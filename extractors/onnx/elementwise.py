"""Arithmetic, comparisons, casts and activations."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from mo_rnn.plugin import BOOL, Builder, SourceNode, UnsupportedError, Value, activations, known, ops

from .declaring import choice, onnx_op
from .tensors import dtype_of

_SAME_NAME = "Abs Acos Acosh Add Asin Asinh Atan Atanh Cos Cosh Equal Erf Exp Floor IsNaN Less Log Relu Round Sigmoid"
_SAME_NAME += " Sign Sin Sinh Sqrt Tan Tanh"
_PLAIN_OPS: dict[str, ops.Op] = {name: getattr(ops, name)() for name in _SAME_NAME.split()} | {
    "And": ops.LogicalAnd(),
    "Ceil": ops.Ceiling(),
    "Div": ops.Divide(),
    "LessOrEqual": ops.LessEqual(),
    "MatMul": ops.MatMul(),
    "Mul": ops.Multiply(),
    "Neg": ops.Negative(),
    "Not": ops.LogicalNot(),
    "Or": ops.LogicalOr(),
    "Softplus": ops.SoftPlus(),
    "Sub": ops.Subtract(),
    "Where": ops.Select(),
    "Xor": ops.LogicalXor(),
}


def _declare_plain(op_type: str, op: ops.Op) -> None:
    onnx_op(op_type)(lambda b, *inputs: b.add(op, *inputs))


def _declare_variadic(op_type: str, op: ops.Op) -> None:
    onnx_op(op_type)(lambda b, *inputs: functools.reduce(functools.partial(b.add, op), inputs))


for _op_type, _op in _PLAIN_OPS.items():
    _declare_plain(_op_type, _op)
for _op_type, _op in {"Sum": ops.Add(), "Max": ops.Maximum(), "Min": ops.Minimum()}.items():
    _declare_variadic(_op_type, _op)


@onnx_op("Identity")
def identity(b: Builder, x: Any) -> Any:
    return x


@onnx_op("Dropout")
def dropout(
    b: Builder,
    x: Value,
    rate: Value | None = None,
    training: Value | None = None,
    *,
    node: SourceNode,
    ratio: float = 0.5,
    seed: int = 0,
) -> tuple[Value, Value]:
    if training and known(training, "training_mode") and (rate is None or known(rate, "the ratio")):
        raise UnsupportedError("it is in training mode, and so random", hint="Export the model in evaluation mode.")
    return x, b.full(b.shape(x), 1, BOOL if node.version >= 10 else x.dtype)


@onnx_op("Cast")
def cast(b: Builder, x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    """`saturate` and `round_mode` apply only to 8-bit floats, which are refused."""
    return b.cast(x, dtype_of(to))


@onnx_op("CastLike")
def cast_like(b: Builder, x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up") -> Value:
    return b.cast(x, like.dtype)


@onnx_op("Greater")
def greater(b: Builder, x: Value, y: Value) -> Value:
    return b.add(ops.Less(), y, x)


@onnx_op("GreaterOrEqual")
def greater_or_equal(b: Builder, x: Value, y: Value) -> Value:
    return b.add(ops.LessEqual(), y, x)


@onnx_op("IsInf")
def is_inf(b: Builder, x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    signs = [sign for sign, wanted in ((-1, detect_negative), (1, detect_positive)) if wanted]
    found = (b.add(ops.Equal(), x, sign * math.inf) for sign in signs)
    return functools.reduce(functools.partial(b.add, ops.LogicalOr()), found) if signs else b.full(b.shape(x), 0, BOOL)


@onnx_op("Mean")
def mean(b: Builder, first: Value, *others: Value) -> Value:
    return sum(others, first) / (1 + len(others))


@onnx_op("Mod")
def mod(b: Builder, x: Value, y: Value, *, fmod: int = 0) -> Value:
    return b.add(ops.Mod() if fmod else ops.FloorMod(), x, y)


@onnx_op("Pow")
def power(b: Builder, x: Value, exponent: Value) -> Value:
    if x.dtype.kind != "f" and exponent.dtype.kind == "f":
        return b.cast(b.add(ops.Power(), b.cast(x, exponent.dtype), exponent), x.dtype)
    return b.add(ops.Power(), x, b.cast(exponent, x.dtype))


@onnx_op("Expm1")
def expm1(b: Builder, x: Value) -> Value:
    """This form keeps its precision near 0."""
    return b.add(ops.Tanh(), x / 2) * (b.add(ops.Exp(), x) + 1)


@onnx_op("Log1p")
def log1p(b: Builder, x: Value) -> Value:
    if x.dtype == np.float64:
        raise UnsupportedError("OpenVINO computes in float32, which loses what float64 holds near -1")
    series = x * (1 + x * (-1 / 2 + x * (1 / 3 + x * (-1 / 4 + x / 5))))
    return b.where(b.add(ops.Less(), b.add(ops.Abs(), x), 0.04), series, b.add(ops.Log(), 1 + x))


@onnx_op("Reciprocal")
def reciprocal(b: Builder, x: Value) -> Value:
    return 1 / x


@onnx_op("Clip")
def clip_by_attributes(b: Builder, x: Value, *, min: float = -math.inf, max: float = math.inf) -> Value:
    return b.add(ops.Clamp(min, max), x)


@onnx_op("Clip", since=11)
def clip(b: Builder, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if x.dtype.kind == "f" and low and high and low.constant and high.constant:
        bounds = [bound.array().item() for bound in (low.constant, high.constant)]
        if -math.inf < bounds[0] <= bounds[1] < math.inf:
            return b.add(ops.Clamp(*bounds), x)
    x = b.add(ops.Maximum(), x, low) if low else x
    return b.add(ops.Minimum(), x, high) if high else x


@onnx_op("PRelu")
def prelu(b: Builder, x: Value, slope: Value) -> Value:
    return activations.prelu(b, x, slope)


@onnx_op("LeakyRelu")
def leaky_relu(b: Builder, x: Value, *, alpha: float = 0.01) -> Value:
    return activations.activate(b, ops.Activation("leaky_relu", alpha), x)


@onnx_op("Elu")
def elu(b: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.add(ops.Elu(alpha), x)


@onnx_op("HardSigmoid")
def hard_sigmoid(b: Builder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return activations.activate(b, ops.Activation("hard_sigmoid", alpha, beta), x)


@onnx_op("Gelu")
def gelu(b: Builder, x: Value, *, approximate: str = "none") -> Value:
    return b.add(ops.Gelu(choice("approximate", approximate, {"none": "erf", "tanh": "tanh"})), x)
