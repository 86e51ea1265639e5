"""When an If changes branch, OpenVINO 2024 updates an output of free shape only if that shape changes too."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, Graph, Node, Value, control, dims, ops, replacer


@replacer(ops.If, phase="legalize")
def tell_branches_apart(b: Builder, node: Node) -> Sequence[Value] | None:
    """Such an output gains a leading axis: of 1 in one branch, and of 2 in the other."""
    condition, *arguments = node.inputs
    pairs = zip(node.op.then_body.outputs, node.op.else_body.outputs)
    alike = [_may_keep_free_shape(condition, *pair) for pair in pairs]
    if not any(alike):
        return None

    def marked(b: Builder, body: Graph, copies: int) -> list[Value]:
        results = control.inline(b, body, arguments)
        return [b.stack([x] * copies, 0) if is_alike else x for x, is_alike in zip(results, alike)]

    outputs = control.branch(
        b, condition, lambda b: marked(b, node.op.then_body, 1), lambda b: marked(b, node.op.else_body, 2)
    )
    return [b.gather(x, 0) if is_alike else x for x, is_alike in zip(outputs, alike)]


def _may_keep_free_shape(condition: Value, then: Value, otherwise: Value) -> bool:
    if (then.type.is_static and otherwise.type.is_static) or 0 in then.shape + otherwise.shape:
        return False
    tested = [x.scalar for x in condition.node.inputs] if condition.made_by(ops.Equal) else []
    pairs = list(zip(otherwise.shape, then.shape))
    return tuple(tested) not in pairs and all(dims.may_equal(*pair) for pair in pairs)
