"""Proves that a tensor is never negative."""

from __future__ import annotations

import math

from mo_rnn.plugin import Value, ops

_DEEPEST = 12
_ANY, _NOT_NEGATIVE = (-math.inf, math.inf), (0, math.inf)


def is_never_negative(value: Value) -> bool:
    return _bounds(value, 0)[0] >= 0


def _bounds(value: Value, depth: int) -> tuple[float, float]:
    """A lower and an upper bound on the value's elements. They are infinite where nothing is proved."""
    op = value.node.op
    if value.constant and value.constant.size:
        return float(value.constant.array().min()), float(value.constant.array().max())
    if isinstance(op, ops.Sigmoid):
        return 0, 1
    if isinstance(op, ops.Exp | ops.SoftPlus | ops.Relu | ops.Abs | ops.Sqrt):
        return _NOT_NEGATIVE
    if isinstance(op, ops.Clamp):
        return op.min, op.max
    if isinstance(op, ops.Convert) and value.node.inputs[0].dtype.kind == "b":
        return 0, 1
    if depth > _DEEPEST or not isinstance(op, ops.Elementwise | ops.Movement):
        return _ANY
    inputs = value.node.inputs[isinstance(op, ops.Select) : op.data_inputs]
    lows, highs = zip(*(_bounds(x, depth + 1) for x in inputs))
    match op:
        case ops.Movement() | ops.Select() | ops.Minimum():
            return min(lows), max(highs)
        case ops.Maximum():
            return max(lows), max(highs)
        case ops.Add():
            return sum(lows), sum(highs)
        case ops.Subtract():
            return lows[0] - highs[1], highs[0] - lows[1]
        case ops.Negative():
            return -highs[0], -lows[0]
        case ops.Multiply() if min(lows) >= 0:
            return 0, math.prod(highs) if all(highs) else 0
        case ops.Divide() if min(lows) >= 0:
            return _NOT_NEGATIVE
        case ops.Power() if lows[0] >= 0:
            return _NOT_NEGATIVE
    return _ANY
