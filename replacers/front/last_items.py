"""Reads a loop's final state directly, where the model stacks that state and picks the last item."""

from __future__ import annotations

from mo_rnn.plugin import Builder, LoopView, Node, Value, dims, ops, replacer

from ..cleanup.reshapes import reshaped


@replacer(ops.Gather, phase="front")
def last_item_is_final_state(b: Builder, node: Node) -> Value | None:
    """The stack may have other rows joined in front of it, and may be reshaped to drop a batch of 1."""
    rows, index = node.inputs
    if node.op != ops.Gather(0) or index.scalar not in (-1, rows.shape[0] - 1):
        return None
    stack = rows.behind(ops.Reshaping, lambda step: step.inputs[0].shape[:1] == rows.shape[:1])
    if stack.node.op == ops.Concat(0):
        stack = stack.node.inputs[-1]
        if not dims.at_most(1, stack.shape[0]):
            return None
    if not stack.made_by(ops.Loop):
        return None
    loop = LoopView(stack.node)
    final = next((state.final for state in loop.states if state.next is loop.items.get(stack)), None)
    if final is None or node.output.shape == stack.shape[1:]:
        return final
    return reshaped(b, final, node.output.shape)
