"""Keeps an activation next to the op that it can be fused into."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer

from ..cleanup.transposes import Region, inverse

_FUSING = (ops.Windowed, ops.MatMul, ops.Elementwise)


@replacer(ops.Elementwise, phase="layout")
def transpose_after_activation(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Moves an elementwise op ahead of the Transpose that feeds it.

    The runtime fuses batch norm and an activation into a convolution only if no Transpose lies between them.
    """
    variable = [x for x in node.inputs if not x.constant]
    if len(variable) != 1 or len(variable[0].uses) > 1 or variable[0].shape != node.output.shape:
        return None
    transpose = variable[0].node
    if not isinstance(transpose.op, ops.Transpose) or not isinstance(transpose.inputs[0].node.op, _FUSING):
        return None
    region = Region(node.output, inverse(transpose.op.order), largest=1)
    return region.rebuild(b) if region.gain() >= 0 else None  # a loss would be undone by `cancel_transposes`
