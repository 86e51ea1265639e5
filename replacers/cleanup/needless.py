"""Removes ops that change nothing."""

from __future__ import annotations

from mo_rnn.plugin import I64, Builder, Node, Value, number_in, ops, replacer, shaping

from .reshapes import CLEAN_UP

_NEUTRAL = {ops.Add: 0, ops.Subtract: 0, ops.Multiply: 1, ops.Divide: 1}


@replacer(*_NEUTRAL, phase=CLEAN_UP)
def drop_neutral_operand(b: Builder, node: Node) -> Value | None:
    """Drops x + 0, x - 0, x * 1 and x / 1, unless the constant broadcasts x."""
    commutes = isinstance(node.op, ops.Add | ops.Multiply)
    for x, other in (node.inputs, node.inputs[::-1])[: 1 + commutes]:
        if x.shape == node.output.shape and number_in(other) == _NEUTRAL[type(node.op)]:
            return x
    return None


@replacer(ops.Select, phase=CLEAN_UP)
def drop_settled_choice(b: Builder, node: Node) -> Value | None:
    """Drops a choice on a constant, as unrolling leaves them, unless the choice broadcasts the chosen side."""
    condition, then, otherwise = node.inputs
    if (holds := number_in(condition)) is None:
        return None
    chosen = then if holds else otherwise
    return chosen if chosen.shape == node.output.shape else None


@replacer(ops.Reverse, phase=CLEAN_UP)
def drop_double_reverse(b: Builder, node: Node) -> Value | None:
    inner = node.inputs[0].node
    return inner.inputs[0] if inner.op == node.op else None


@replacer(ops.Reverse, phase=("back", "speed"))
def drop_reverse_of_one(b: Builder, node: Node) -> Value | None:
    return node.inputs[0] if node.output.shape[node.op.axis] == 1 else None


@replacer(ops.TopK, phase=CLEAN_UP)
def drop_sorting_of_one(b: Builder, node: Node) -> list[Value] | None:
    """Drops a sort of one element. Exporters sort packed sequences by length even in a batch of 1."""
    x = node.inputs[0]
    if x.shape[node.op.axis] != 1 or node.output.shape != x.shape:
        return None
    return [x, b.full(x.shape, 0, I64, x)]


@replacer(ops.Gather, phase=CLEAN_UP)
def drop_gather_of_all(b: Builder, node: Node) -> Value | None:
    """Drops a Gather that takes every slice in order."""
    x, indices = node.inputs
    keeps_shape = indices.rank == 1 and x.shape == node.output.shape and not node.op.batch_dims
    return x if keeps_shape and shaping.counts_up(indices) else None
