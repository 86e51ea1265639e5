"""Recognises a *pick*: one step that a Gather or a Slice takes out of a tensor."""

from __future__ import annotations

from typing import NamedTuple

from mo_rnn.plugin import Builder, Dim, Value, ops


class Pick(NamedTuple):
    """The slice at one `position` along an `axis` of `source`. With `keeps_axis`, that axis stays at size 1."""

    source: Value
    axis: int
    keeps_axis: bool
    position: int

    @property
    def family(self) -> tuple[Value, int, bool]:
        """What this pick shares with the picks of the other steps."""
        return self.source, self.axis, self.keeps_axis

    def moved(self, distance: int) -> Pick:
        return self._replace(position=self.position + distance)

    @property
    def size(self) -> Dim:
        """Of the axis."""
        return self.source.shape[self.axis]

    @property
    def exists(self) -> bool:
        return self.position >= 0 and (not isinstance(self.size, int) or self.position < self.size)

    def sequence(self, b: Builder, stride: int, count: int) -> Value:
        """Builds `count` picks, starting with this one and `stride` apart, stacked along a new first axis."""
        low, high = sorted((self.position, self.position + stride * (count - 1)))
        steps = b.slice(self.source, self.axis, low, high + 1, abs(stride))
        steps = b.move_axis(b.reverse(steps, self.axis) if stride < 0 else steps, self.axis, 0)
        return b.unsqueeze(steps, self.axis + 1) if self.keeps_axis else steps


def pick_of(value: Value) -> Pick | None:
    op, inputs = value.node.op, value.node.inputs
    if isinstance(op, ops.Gather) and not op.batch_dims and inputs[1].rank <= 1:
        index, size = inputs[1].scalar, inputs[0].shape[op.axis]
        index = index + size if isinstance(index, int) and index < 0 else index
    elif isinstance(op, ops.Slice) and op.step == 1 and isinstance(index := inputs[1].scalar, int):
        span = op.span(*(x.type for x in inputs)) if value.shape[op.axis] == 1 else None
        index = span[0] if span else index if index >= 0 and inputs[2].scalar == index + 1 else None
    else:
        return None
    return Pick(inputs[0], op.axis, value.rank == inputs[0].rank, index) if isinstance(index, int) else None
