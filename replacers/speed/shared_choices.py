"""The guards of several layers, against an empty sequence and against padding, are taken once for all."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, number_in, ops, replacer


@replacer(ops.Concat, phase="speed")
def choose_after_joining(b: Builder, node: Node) -> Value | None:
    """Several choices on one condition become one, behind the Concat that joins their results."""
    choices = [x.behind(ops.Reshaping, lambda step: len(step.output.uses) == 1) for x in node.inputs]
    if not all(x.made_by(ops.Select) and len(x.uses) == 1 for x in choices):
        return None
    condition = choices[0].node.inputs[0]
    if condition.type.size != 1 or condition.rank > node.output.rank:
        return None
    if any(x.node.inputs[0] is not condition or not _has_whole_sides(x) for x in choices):
        return None

    def joined(port: int) -> Value:
        sides = (b.broadcast(x.node.inputs[port], x.shape, x.node.inputs[port]) for x in choices)
        return b.add(node.op, *(_moved_like(b, *path) for path in zip(node.inputs, choices, sides)))

    return b.where(condition, joined(1), joined(2))


def _has_whole_sides(choice: Value) -> bool:
    """Whether both sides have the result's shape, or are constants that can be given it."""
    return all(x.shape == choice.shape or (x.constant and choice.type.is_static) for x in choice.node.inputs[1:])


def _moved_like(b: Builder, end: Value, start: Value, x: Value) -> Value:
    """`x` through the reshapes that lead from `start` to `end`."""
    if end is start:
        return x
    return b.add(end.node.op, _moved_like(b, end.node.inputs[0], start, x), *end.node.inputs[1:])


@replacer(ops.Select, phase="speed")
def choose_once(b: Builder, node: Node) -> Value | None:
    """Two choices in a row, each between a tensor and the same number, are one choice on both conditions."""
    outer, inner, fill = node.inputs
    if not inner.made_by(ops.Select) or len(inner.uses) > 1 or inner.shape != node.output.shape:
        return None
    condition, x, inner_fill = inner.node.inputs
    number = number_in(fill)
    if number is None or number != number_in(inner_fill) or outer.type.size != 1 or condition.type.size != 1:
        return None
    return b.where(b.add(ops.LogicalAnd(), outer, condition), x, inner_fill)


@replacer(ops.Concat, phase="speed")
def pad_after_joining(b: Builder, node: Node) -> Value | None:
    """The directions of a layer that is cut to its length are padded alike."""
    pad = node.inputs[0].node
    if not isinstance(pad.op, ops.Pad) or not all(len(x.uses) == 1 for x in node.inputs):
        return None
    if not all(x.node.op == pad.op and x.node.inputs[1:] == pad.inputs[1:] for x in node.inputs):
        return None
    if not all(amounts.type.content and amounts.type.content[node.op.axis] == 0 for amounts in pad.inputs[1:3]):
        return None
    return b.add(pad.op, b.add(node.op, *(x.node.inputs[0] for x in node.inputs)), *pad.inputs[1:])
