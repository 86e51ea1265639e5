"""The chunks of an elementwise recurrence are put back in order last, once no other recurrence can read them."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, replacer

from ..back.linear.elementwise_chunks import InOrder


@replacer(InOrder, phase="speed")
def join_positions(b: Builder, node: Node) -> Value:
    steps, *positions = node.inputs
    joined = b.concat(positions, 2)
    padded = b.reshape(joined, [b.dim(joined, 0), b.dim(joined, 1) * len(positions), *joined.shape[3:]])
    return b.slice(padded, 1, 0, steps)
