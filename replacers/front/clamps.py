"""A minimum of a maximum, or the reverse, becomes one Clamp."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, number_in, ops, replacer


@replacer(ops.Minimum, ops.Maximum, phase="front")
def bounds_become_clamp(b: Builder, node: Node) -> Value | None:
    outer = _bound(node.output)
    if outer is None or node.output.dtype.kind != "f":
        return None
    x, bound = outer
    inner = (x.node.inputs[0], 0.0) if x.made_by(ops.Relu) else _bound(x)
    bounds_above = isinstance(node.op, ops.Minimum)
    if inner is None or isinstance(x.node.op, ops.Minimum) == bounds_above:
        return None
    low, high = (inner[1], bound) if bounds_above else (bound, inner[1])
    return b.add(ops.Clamp(low, high), inner[0]) if low <= high else None


def _bound(value: Value) -> tuple[Value, float] | None:
    """Reads `value` as the minimum or the maximum of a tensor and a number, and returns those two."""
    if isinstance(value.node.op, ops.Minimum | ops.Maximum):
        for x, limit in (value.node.inputs, value.node.inputs[::-1]):
            if x.shape == value.shape and limit.constant and (number := number_in(limit)) is not None:
                return x, float(number)
    return None
