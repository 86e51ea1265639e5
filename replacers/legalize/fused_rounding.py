"""Rounding that the runtime fuses into a matrix product or a convolution."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer


@replacer(ops.Round, phase="legalize")
def round_apart_from_product(b: Builder, node: Node) -> Value | None:
    """In bfloat16, OpenVINO 2026 gives garbage where it fuses a rounding of halves away from zero.

    It fuses nothing that reads a tensor with two readers.
    """
    (x,) = node.inputs
    if node.op.mode == "half_to_even" or not _may_be_fused(x):
        return None
    return b.add(ops.Sign(), x) * b.add(node.op, b.add(ops.Abs(), x))


def _may_be_fused(start: Value) -> bool:
    """Whether a product leads to it through elementwise ops and moves, each of which has one reader."""
    pending = [start]
    while pending:
        x = pending.pop()
        if len(x.uses) == 1 and not x.constant:
            if isinstance(x.node.op, ops.MatMul | ops.Convolution | ops.GroupConvolution):
                return True
            if isinstance(x.node.op, ops.Elementwise | ops.Reshaping | ops.Transpose):
                pending += x.node.inputs
    return False
