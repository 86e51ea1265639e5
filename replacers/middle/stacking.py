"""Turns the same ops on each step of a tensor into those ops on the whole of it."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, Node, Value, lift, ops, replacer

from ..cleanup.picks import pick_of
from .over_time import is_worth_lifting

_DEEPEST = 24  # ops around one step


class Stacker:
    """Stacks one value from each step. If the same ops made them all from one tensor, it applies those ops once."""

    def __init__(self, b: Builder) -> None:
        self.b = b
        self.joined = False  # whether it had to join some values one by one
        self._done: dict[tuple[Value, ...], Value] = {}

    def stacked(self, values: Sequence[Value], depth: int = 0) -> Value:
        key = tuple(values)
        if key not in self._done:
            whole = self._cut_from_one(values) or (depth < _DEEPEST and self._computed_alike(values, depth))
            self.joined |= not whole and not all(value.constant for value in values)
            self._done[key] = whole or self.b.stack(values, 0)
        return self._done[key]

    def _cut_from_one(self, values: Sequence[Value]) -> Value | None:
        first, second = map(pick_of, values[:2])
        stride = second.position - first.position if first and second else 0
        if not first or not stride or any(pick_of(x) != first.moved(i * stride) for i, x in enumerate(values)):
            return None
        return first.sequence(self.b, stride, len(values))

    def _computed_alike(self, values: Sequence[Value], depth: int) -> Value | None:
        node, index = values[0].node, values[0].index
        if any(
            (value.node.op, value.index, len(value.node.inputs)) != (node.op, index, len(node.inputs))
            for value in values
        ):
            return None
        columns = list(zip(*(value.node.inputs for value in values)))
        varying = [len(set(column)) > 1 for column in columns]
        if (
            not any(varying)
            or not is_worth_lifting(node, varying)
            or any(len({(x.dtype, x.shape) for x in column}) > 1 for column in columns)
        ):
            return None
        inputs = [self.stacked(column, depth + 1) if varies else column[0] for column, varies in zip(columns, varying)]
        return lift(self.b, node, inputs, varying)[index]


@replacer(ops.Concat, phase="middle")
def join_steps(b: Builder, node: Node) -> Value | None:
    """Replaces a Concat of the same ops on each step of a tensor with those ops on the whole tensor."""
    parts, axis = node.inputs, node.op.axis
    if len(parts) < 3 or node.output.dtype.kind != "f" or any(part.shape != parts[0].shape for part in parts):
        return None
    stacker = Stacker(b)
    if all(part.node.op == ops.Unsqueeze((axis,)) for part in parts):
        steps = stacker.stacked([part.node.inputs[0] for part in parts])
        return None if stacker.joined else b.move_axis(steps, 0, axis)
    steps = b.move_axis(stacker.stacked(parts), 0, axis)
    if stacker.joined:
        return None
    return b.squeeze(steps, axis + 1) if parts[0].shape[axis] == 1 else b.reshape(steps, node.output.shape)
