"""Drops a Broadcast whose reader broadcasts by itself."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer


@replacer(ops.Elementwise, phase="layout")
def drop_broadcast(b: Builder, node: Node) -> Value | None:
    """Skips an operand's Broadcast if another operand has the full shape, since the op then broadcasts by itself."""
    operands = [x.node.inputs[0] if x.made_by(ops.Broadcast) else x for x in node.inputs]
    if operands != list(node.inputs) and any(x.shape == node.output.shape for x in operands):
        return b.add(node.op, *operands)
    return None
