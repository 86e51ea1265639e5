"""A layer norm that is spelled out in a dozen ops becomes one MVN, with its scale and offset after it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mo_rnn.plugin import Builder, Node, Value, ops, replacer


class Moments(NamedTuple):
    """`x`, its mean over the last axes, and the op that normalises it."""

    x: Value
    mean: Value
    norm: ops.MVN


@replacer(ops.Divide, ops.Multiply, phase="layout")
def fuse_normalisation(b: Builder, node: Node) -> Value | None:
    """Matches (x - mean) / deviation, and (x - mean) * (1 / deviation)."""
    if isinstance(node.op, ops.Divide):
        candidates = [(node.inputs[0], _deviation(node.inputs[1]))]
    else:
        candidates = [(x, _reciprocal_deviation(other)) for x, other in _operands(node.output, ops.Multiply)]
    for centred, moments in candidates:
        if moments and centred.made_by(ops.Subtract) and centred.node.inputs == (moments.x, moments.mean):
            return b.add(moments.norm, moments.x)
    return None


@replacer(ops.Add, phase="layout")
def fuse_folded_normalisation(b: Builder, node: Node) -> Value | None:
    """TensorFlow's form: x * k + (offset - mean * k), where k is scale / deviation."""
    for product, shift in _operands(node.output, ops.Add):
        for x, factor in _operands(product, ops.Multiply) if shift.made_by(ops.Subtract) else ():
            offset, scaled_mean = shift.node.inputs
            factorings: list[tuple[Value, Value | None]] = [(factor, None), *_operands(factor, ops.Multiply)]
            for reciprocal, scale in factorings:
                moments = _reciprocal_deviation(reciprocal)
                if moments and moments.x is x and (moments.mean, factor) in _operands(scaled_mean, ops.Multiply):
                    normalised = b.add(moments.norm, x)
                    return (normalised * scale if scale else normalised) + offset
    return None


def _reciprocal_deviation(value: Value) -> Moments | None:
    if value.made_by(ops.Divide) and _number(value.node.inputs[0]) == 1:
        return _deviation(value.node.inputs[1])
    return None


def _deviation(value: Value) -> Moments | None:
    """Matches sqrt(mean((x - mean(x)) ** 2) + epsilon) over the last axes of x."""
    for variance, epsilon in _operands(value.node.inputs[0], ops.Add) if value.made_by(ops.Sqrt) else ():
        average, eps = variance.made_by(ops.ReduceMean), _number(epsilon)
        centred = _squared(variance.node.inputs[0]) if average else None
        if not (average and centred and centred.made_by(ops.Subtract)) or eps is None:
            continue
        x, mean = centred.node.inputs
        over_last_axes = average.keep_dims and average.axes == tuple(range(average.axes[0], x.rank))
        if over_last_axes and mean.node.op == average and mean.node.inputs == (x,) and value.rank == x.rank <= 5:
            return Moments(x, mean, ops.MVN(average.axes, eps))
    return None


def _squared(value: Value) -> Value | None:
    if value.made_by(ops.Power) and _number(value.node.inputs[1]) == 2:
        return value.node.inputs[0]
    return next((x for x, other in _operands(value, ops.Multiply) if x is other), None)


def _operands(value: Value, kind: type[ops.Op]) -> Iterator[tuple[Value, Value]]:
    """Yields the two operands in both orders if an op of this `kind` computes `value`, and otherwise nothing."""
    if value.made_by(kind):
        yield value.node.inputs
        yield value.node.inputs[::-1]


def _number(value: Value) -> float | None:
    return value.constant.array().item() if value.constant and value.constant.size == 1 else None
