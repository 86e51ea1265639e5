"""Elementwise functions that are built from several ops. Each can be used directly as an extractor."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from .. import ops
from ..graph.builder import Builder, Operand
from ..graph.graph import Value

Formula: TypeAlias = Callable[..., Value]  # takes the builder, and then its operands

_LOG1P_SERIES_REACH = 0.04  # up to this |x|, five terms of the series reach float32's precision
_ERFC_DEGREE = 9  # of a polynomial that reaches float32's precision


def of_op(op: ops.Op) -> Formula:
    return lambda b, *operands: b.add(op, *operands)


def chain(b: Builder, op: ops.Op, operands: Iterable[Value]) -> Value:
    """Applies a binary op to one or more operands, from left to right."""
    return functools.reduce(lambda x, y: b.add(op, x, y), operands)


def identity(b: Builder, x: Value) -> Value:
    return x


def add_n(b: Builder, *terms: Value) -> Value:
    return chain(b, ops.Add(), terms)


def greater(b: Builder, x: Operand, y: Operand) -> Value:
    return b.add(ops.Less(), y, x)


def greater_equal(b: Builder, x: Operand, y: Operand) -> Value:
    return b.add(ops.LessEqual(), y, x)


def not_equal(b: Builder, x: Operand, y: Operand) -> Value:
    return b.add(ops.LogicalNot(), b.add(ops.Equal(), x, y))


def clip(b: Builder, x: Value, low: Operand, high: Operand) -> Value:
    """Clamps `x` between two tensors; `ops.Clamp` takes only numbers. Where the bounds cross, `high` wins."""
    return b.add(ops.Minimum(), b.add(ops.Maximum(), x, low), high)


def square(b: Builder, x: Value) -> Value:
    return x * x


def squared_difference(b: Builder, x: Value, y: Value) -> Value:
    return square(b, x - y)


def reciprocal(b: Builder, x: Value) -> Value:
    return 1 / x


def rsqrt(b: Builder, x: Value) -> Value:
    return 1 / b.add(ops.Sqrt(), x)


def expm1(b: Builder, x: Value) -> Value:
    """Computes `exp(x) - 1` in a way that keeps its precision near 0."""
    return b.add(ops.Tanh(), x / 2) * (b.add(ops.Exp(), x) + 1)


def log1p(b: Builder, x: Value) -> Value:
    """Computes `log(1 + x)`. Near 0 it uses a series, since `1 + x` would round most of `x` away."""
    series = x * (1 + x * (-1 / 2 + x * (1 / 3 + x * (-1 / 4 + x / 5))))
    is_small = b.add(ops.Less(), b.add(ops.Abs(), x), _LOG1P_SERIES_REACH)
    return b.where(is_small, series, b.add(ops.Log(), 1 + x))


def log_add_exp(b: Builder, x: Value, y: Value) -> Value:
    """Equal infinities have no difference, so that is taken for 0."""
    gap = b.where(b.add(ops.Equal(), x, y), 0, -b.add(ops.Abs(), x - y))
    return b.add(ops.Maximum(), x, y) + log1p(b, b.add(ops.Exp(), gap))


def erfc(b: Builder, x: Value) -> Value:
    """Computes `1 - erf(x)` in a way that keeps its precision where it is tiny.

    For x >= 0 it is t * exp(p(t) - x * x), where t = 2 / (2 + x) and p is smooth enough to be a polynomial.
    """
    t = 2 / (2 + b.add(ops.Abs(), x))
    highest, *others = _erfc_polynomial()
    exponent = functools.reduce(lambda total, coefficient: total * t + coefficient, others, b.const(highest, x.dtype))
    tail = t * b.add(ops.Exp(), exponent - x * x)
    return b.where(b.add(ops.Less(), x, 0), 2 - tail, tail)


def _erfc_polynomial() -> list[float]:
    """The coefficients of p, highest first. It is fitted up to x = 12, where float32 has long given 0."""
    points = np.linspace(1 / 7, 1, 200)
    exact = [math.log(math.erfc(x) / t) + x * x for t, x in zip(points, 2 / points - 2)]
    return list(map(float, np.polyfit(points, exact, _ERFC_DEGREE)))


def quotient_to_round(b: Builder, dividend: Value, divisor: Value) -> Value:
    """Returns a number that rounds as the exact quotient does, in any mode. A plain division may be off at a tie."""
    halves = 2 * dividend / divisor
    return (b.add(ops.Floor(), halves) + b.add(ops.Ceiling(), halves)) / 4


def atan2(b: Builder, y: Value, x: Value) -> Value:
    """The angle is found in the first quadrant and mirrored, so that -0 and infinities count as in C."""
    height, width = b.add(ops.Abs(), y), b.add(ops.Abs(), x)
    on_diagonal = b.cast(b.add(ops.Less(), 0, height), y.dtype)  # the slope of 0/0 is 0, and that of inf/inf is 1
    angle = b.add(ops.Atan(), b.where(b.add(ops.Equal(), height, width), on_diagonal, height / width))
    angle = b.where(_has_minus_sign(b, x), math.pi - angle, angle)
    return b.where(_has_minus_sign(b, y), -angle, angle)


def _has_minus_sign(b: Builder, x: Value) -> Value:
    """The sign bit of `x`. It is read before any negation or scaling, where the runtime may turn -0 into 0."""
    op, inputs = x.node.op, x.node.inputs
    if isinstance(op, ops.Negative):
        return b.add(ops.LogicalNot(), _has_minus_sign(b, inputs[0]))
    if isinstance(op, ops.Multiply | ops.Divide) and any(factor.constant for factor in inputs):
        return not_equal(b, *(_has_minus_sign(b, factor) for factor in inputs))
    if isinstance(op, ops.Reshaping | ops.Transpose | ops.Reverse | ops.Slice | ops.Gather):
        return b.add(op, _has_minus_sign(b, inputs[0]), *inputs[1:])
    return b.add(ops.Less(), x + 1 / x, 0)  # 1 / -0 is -inf
