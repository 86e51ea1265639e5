"""Gives one spelling to the reversals and fills that frameworks write in several ways."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, all_equal, dims, number_in, ops, replacer


@replacer(ops.ReverseSequence, phase=("front", "middle"))
def full_lengths_reverse_all(b: Builder, node: Node) -> Value | None:
    """Replaces a ReverseSequence whose lengths are all full by a Reverse."""
    x, lengths = node.inputs
    return b.reverse(x, node.op.seq_axis) if all_equal(lengths, x.shape[node.op.seq_axis]) else None


@replacer(ops.Convert, ops.Slice, ops.Reshaping, ops.Transpose, ops.Tile, ops.ReduceSum, phase=("front", "middle"))
def fill_directly(b: Builder, node: Node) -> Value | None:
    """Builds a tensor of one number directly, where the source cuts, tiles or sums it out of another such tensor."""
    filled, result = node.inputs[0].node, node.output
    if not isinstance(filled.op, ops.Broadcast) or not all(map(dims.follows_from_inputs, result.shape)):
        return None
    number = number_in(filled.inputs[0]) if filled.inputs[0].constant else None
    if number is None or (isinstance(node.op, ops.ReduceSum) and number != 0):
        return None
    return b.full(result.shape, b.const(number, filled.output.dtype), result.dtype)
