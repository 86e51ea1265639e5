"""Applies the options for deployment: streaming state and preprocessing."""

from __future__ import annotations

from mo_rnn.plugin import Node, agree, ops

from . import placing

ORDER = (placing,)


def unfinished(node: Node) -> bool:
    """Whether the node assigns a variable a value of another type than the variable's own."""
    if not isinstance(node.op, ops.Assign):
        return False
    read = node.graph.reads[node.op.variable_id]
    return not agree(read.op.infer(read.inputs[0].type), node.inputs[0].type)  # its free axes may take any size
