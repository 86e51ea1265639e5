"""One spelling for the clips, reversals and fills that frameworks write in several ways."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, dims, ops, replacer

from ..rows import all_equal, number_in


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
    if isinstance(value.node.op, ops.Minimum | ops.Maximum):
        for x, limit in (value.node.inputs, value.node.inputs[::-1]):
            if x.shape == value.shape and limit.constant and (number := number_in(limit)) is not None:
                return x, float(number)
    return None


@replacer(ops.ReverseSequence, phase=("front", "middle"))
def full_lengths_reverse_all(b: Builder, node: Node) -> Value | None:
    x, lengths = node.inputs
    return b.reverse(x, node.op.seq_axis) if all_equal(lengths, x.shape[node.op.seq_axis]) else None


@replacer(ops.Convert, ops.Slice, ops.Reshaping, ops.Transpose, ops.Tile, ops.ReduceSum, phase=("front", "middle"))
def fill_directly(b: Builder, node: Node) -> Value | None:
    """Zero states and masks of ones are often cut, tiled or summed out of larger ones."""
    filled, result = node.inputs[0].node, node.output
    if not isinstance(filled.op, ops.Broadcast) or not all(map(dims.follows_from_inputs, result.shape)):
        return None
    number = number_in(filled.inputs[0]) if filled.inputs[0].constant else None
    if number is None or (isinstance(node.op, ops.ReduceSum) and number != 0):
        return None
    return b.full(result.shape, b.const(number, filled.output.dtype), result.dtype)
