"""Weights that are stored in 8 bits, and are floats again once the runtime has loaded them."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import F32, Builder, Node, Value, dims, ops, quantized

from .rounding import INT8, FinestSteps, in_steps

_LEAST_PACKED_TABLE = 1 << 20  # elements; a smaller one is looked up faster in floats


def stored(b: Builder, weights: Value, in_pairs: bool = False) -> Value:
    """The weights as 8-bit integers, with one step for each index of the first axis.

    With `in_pairs` they get the same bytes as in an integer product, so that the .bin can share them.
    """
    if quantized.has_8_bits(weights.constant):
        return weights
    steps = b.add(FinestSteps(in_pairs), weights)
    return b.add(ops.Dequantize(), in_steps(b, weights, steps), steps, b.const(0, INT8))


def with_stored_weights(b: Builder, node: Node) -> Sequence[Value]:
    x, weights, *others = node.inputs
    match node.op:
        case ops.RNNSequence():
            return b.add_all(node.op, x, stored(b, weights), stored(b, others[0]), *others[1:])
        case ops.MatMul():
            return [x @ b.transpose(stored(b, b.transpose(weights)))]
        case ops.Gather():
            return [_lookup(b, *node.inputs)]
    rows = weights if weights.rank == x.rank else b.reshape(weights, [-1, *weights.shape[2:]])  # of all groups
    return [b.add(node.op, x, b.reshape(stored(b, rows), weights.shape))]


def _lookup(b: Builder, table: Value, indices: Value) -> Value:
    """Gathers rows of an 8-bit table.

    A large table stays in bytes at run time, and only the gathered rows are widened.
    """
    if dims.at_most(table.type.size, _LEAST_PACKED_TABLE) or quantized.has_8_bits(table.constant):
        return b.gather(stored(b, table), indices)
    steps = b.add(FinestSteps(in_pairs=False), table)
    return b.cast(b.gather(in_steps(b, table, steps), indices), F32) * b.gather(steps, indices)
