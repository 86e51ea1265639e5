"""Elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from mo_rnn.plugin import BOOL, F32, I32, I64, Builder, UnsupportedError, Value, extractor_table, formulas, ops

from . import aten
from .promotion import Scalar, as_float, common_type, promoted, typed

Formula = Callable[..., Value]


def _formula(meaning: ops.Op | Formula) -> Formula:
    return formulas.of_op(meaning) if isinstance(meaning, ops.Op) else meaning


def on_floats(meaning: ops.Op | Formula) -> Formula:
    return lambda b, *operands: _formula(meaning)(b, *(as_float(b, x) for x in operands))


def _promoting(meaning: ops.Op | Formula, on_bools: ops.Op | None = None) -> Formula:
    def extract(b: Builder, *operands: Scalar) -> Value:
        values = promoted(b, *operands)
        if values[0].dtype == BOOL:
            return b.add(on_bools, *values) if on_bools else _formula(meaning)(b, *(b.cast(x, I32) for x in values))
        return _formula(meaning)(b, *values)

    return extract


def _logical(op: ops.Op) -> Formula:
    return lambda b, *operands: b.add(op, *(truth(b, x) for x in operands))


def _bitwise(op: ops.Op) -> Formula:
    def extract(b: Builder, *operands: Scalar) -> Value:
        if common_type(*operands) != BOOL:
            raise UnsupportedError("bitwise ops are supported on bools only")
        return b.add(op, *operands)

    return extract


def _rounding(op: ops.Op | Formula) -> Formula:
    return lambda b, x: _formula(op)(b, x) if x.dtype.kind == "f" else x


def truth(b: Builder, x: Scalar) -> Value:
    x = b.const(x)
    return x if x.dtype == BOOL else formulas.not_equal(b, x, 0)


def _trunc(b: Builder, x: Value) -> Value:
    return b.where(b.add(ops.Less(), x, 0), b.add(ops.Ceiling(), x), b.add(ops.Floor(), x))


def _floor_divide(b: Builder, x: Value, y: Value) -> Value:
    """As in Python, 1.0 // 0.1 is 9, although the quotient rounds to 10."""
    if x.dtype.kind != "f":
        return b.add(ops.FloorDivide(), x, y)
    whole = b.add(ops.Round(), (x - b.add(ops.FloorMod(), x, y)) / y)
    by_infinity = -b.cast(b.add(ops.Less(), x * y, 0), x.dtype)
    return b.where(b.add(ops.Equal(), y, 0), x / y, b.where(_is_infinite(b, y), by_infinity, whole))


def _hypotenuse(b: Builder, x: Value, y: Value) -> Value:
    """It squares only the ratio of the sides, which cannot overflow."""
    sides = b.add(ops.Abs(), x), b.add(ops.Abs(), y)
    longer = b.where(b.add(ops.Less(), *sides), *sides[::-1])
    shorter = b.where(b.add(ops.Less(), *sides), *sides)
    ratio = b.where(b.add(ops.Equal(), *sides), 1, shorter / longer)
    return longer * b.add(ops.Sqrt(), 1 + ratio * ratio)


def _is_infinite(b: Builder, x: Value) -> Value:
    return b.add(ops.Equal(), b.add(ops.Abs(), x), math.inf)


def _x_log_y(b: Builder, x: Value, y: Value) -> Value:
    return b.where(b.add(ops.Equal(), x, 0), b.where(b.add(ops.IsNaN(), y), y, x), x * b.add(ops.Log(), y))


multiply = _promoting(ops.Multiply(), ops.LogicalAnd())
maximum = _promoting(ops.Maximum(), ops.LogicalOr())
minimum = _promoting(ops.Minimum(), ops.LogicalAnd())
equal = _promoting(ops.Equal())

extractor_table(
    "torch",
    {
        "mul multiply": multiply,
        "maximum sym_max": maximum,
        "minimum sym_min": minimum,
        "true_divide truediv": on_floats(ops.Divide()),
        "floor_divide floordiv": _promoting(_floor_divide),
        "remainder mod": _promoting(ops.FloorMod()),
        "fmod": _promoting(ops.Mod()),
        "neg negative": ops.Negative(),
        "abs absolute": ops.Abs(),
        "sign sgn": ops.Sign(),
        "square": lambda b, x: formulas.square(b, b.cast(x, I64) if x.dtype == BOOL else x),
        "floor": _rounding(ops.Floor()),
        "ceil": _rounding(ops.Ceiling()),
        "round": _rounding(ops.Round()),
        "trunc fix": _rounding(_trunc),
        "frac": lambda b, x: x - _trunc(b, x),
        "exp": on_floats(ops.Exp()),
        "exp2": on_floats(lambda b, x: b.add(ops.Power(), 2, x)),
        "expm1 special_expm1": on_floats(formulas.expm1),
        "log": on_floats(ops.Log()),
        "log2": on_floats(lambda b, x: b.add(ops.Log(), x) / math.log(2)),
        "log10": on_floats(lambda b, x: b.add(ops.Log(), x) / math.log(10)),
        "log1p special_log1p": on_floats(formulas.log1p),
        "sqrt": on_floats(ops.Sqrt()),
        "rsqrt": on_floats(formulas.rsqrt),
        "reciprocal": on_floats(formulas.reciprocal),
        "erf special_erf": on_floats(ops.Erf()),
        "erfc": on_floats(formulas.erfc),
        "xlogy": on_floats(_x_log_y),
        "sin": on_floats(ops.Sin()),
        "cos": on_floats(ops.Cos()),
        "tan": on_floats(ops.Tan()),
        "asin": on_floats(ops.Asin()),
        "acos": on_floats(ops.Acos()),
        "atan": on_floats(ops.Atan()),
        "atan2 arctan2": on_floats(formulas.atan2),
        "sinh": on_floats(ops.Sinh()),
        "cosh": on_floats(ops.Cosh()),
        "tanh": on_floats(ops.Tanh()),
        "asinh": on_floats(ops.Asinh()),
        "acosh": on_floats(ops.Acosh()),
        "atanh": on_floats(ops.Atanh()),
        "logaddexp": on_floats(formulas.log_add_exp),
        "hypot": on_floats(_hypotenuse),
        "eq": equal,
        "ne not_equal": _promoting(formulas.not_equal),
        "lt less": _promoting(ops.Less()),
        "le less_equal": _promoting(ops.LessEqual()),
        "gt greater": _promoting(formulas.greater),
        "ge greater_equal": _promoting(formulas.greater_equal),
        "isnan": on_floats(ops.IsNaN()),
        "isinf": on_floats(_is_infinite),
        "isposinf": on_floats(lambda b, x: b.add(ops.Equal(), x, math.inf)),
        "isneginf": on_floats(lambda b, x: b.add(ops.Equal(), x, -math.inf)),
        "isfinite": on_floats(lambda b, x: b.add(ops.Less(), b.add(ops.Abs(), x), math.inf)),
        "logical_and": _logical(ops.LogicalAnd()),
        "logical_or": _logical(ops.LogicalOr()),
        "logical_xor": _logical(ops.LogicalXor()),
        "logical_not __not__ sym_not": _logical(ops.LogicalNot()),
        "bitwise_and __and__": _bitwise(ops.LogicalAnd()),
        "bitwise_or __or__": _bitwise(ops.LogicalOr()),
        "bitwise_xor __xor__": _bitwise(ops.LogicalXor()),
        "bitwise_not": _bitwise(ops.LogicalNot()),
    },
)


def scaled(b: Builder, x: Scalar, factor: Scalar) -> Scalar:
    return x if factor == 1 else multiply(b, x, factor)


@aten("add")
def add(b: Builder, x: Scalar, y: Scalar, alpha: Scalar = 1) -> Value:
    return _promoting(ops.Add(), ops.LogicalOr())(b, x, scaled(b, y, alpha))


@aten("sub", "subtract")
def subtract(b: Builder, x: Scalar, y: Scalar, alpha: Scalar = 1) -> Value:
    return operator.sub(*promoted(b, x, scaled(b, y, alpha)))


@aten("rsub")
def subtract_from(b: Builder, x: Value, y: Scalar, alpha: Scalar = 1) -> Value:
    return subtract(b, y, x, alpha)


@aten("div", "divide")
def divide(b: Builder, x: Scalar, y: Scalar, *, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return as_float(b, x) / as_float(b, y)
    dividend, divisor = promoted(b, x, y)
    if rounding_mode == "floor":
        return _floor_divide(b, dividend, divisor)
    return _rounding(_trunc)(b, dividend / divisor)


@aten("pow")
def power(b: Builder, x: Scalar, exponent: Scalar) -> Value:
    base, degree = promoted(b, x, exponent)
    return base * base if exponent == 2 else b.add(ops.Power(), base, degree)


@aten("addcmul")
def add_product(b: Builder, x: Value, first: Value, second: Value, *, value: Scalar = 1) -> Value:
    return add(b, x, multiply(b, first, second), value)


@aten("addcdiv")
def add_quotient(b: Builder, x: Value, first: Value, second: Value, *, value: Scalar = 1) -> Value:
    return add(b, x, divide(b, first, second), value)


@aten("lerp")
def lerp(b: Builder, start: Value, end: Value, weight: Scalar) -> Value:
    return start + as_float(b, weight) * (end - start)


@aten("clamp", "clip", "clamp_min")
def clamp(b: Builder, x: Value, min: Scalar | None = None, max: Scalar | None = None) -> Value:
    if x.dtype == F32 and isinstance(min, int | float) and isinstance(max, int | float) and min <= max:
        return b.add(ops.Clamp(float(min), float(max)), x)
    x = x if min is None else maximum(b, x, min)
    return x if max is None else minimum(b, x, max)


@aten("clamp_max")
def clamp_max(b: Builder, x: Value, max: Scalar) -> Value:
    return minimum(b, x, max)


@aten("masked_fill")
def masked_fill(b: Builder, x: Value, mask: Value, value: Scalar) -> Value:
    return b.where(truth(b, mask), typed(b, value, x.dtype), x)


@aten("nan_to_num")
def nan_to_num(
    b: Builder, x: Value, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Value:
    if x.dtype.kind != "f":
        return x
    largest = float(np.finfo(x.dtype).max)
    above, below = largest if posinf is None else posinf, -largest if neginf is None else neginf
    finite = b.where(_is_infinite(b, x), b.where(b.add(ops.Less(), x, 0), float(below), float(above)), x)
    return b.where(b.add(ops.IsNaN(), x), nan or 0, finite)


@aten("logit", "special_logit")
def logit(b: Builder, x: Value, eps: float | None = None) -> Value:
    x = x if eps is None else clamp(b, x, eps, 1 - eps)
    return b.add(ops.Log(), x / (1 - x))
