"""Follows what a model does with a cell's output in masked rows, which an `RNNSequence` does not compute."""

from __future__ import annotations

import itertools

from mo_rnn.plugin import (
    Node,
    RowMask,
    Value,
    choice_in,
    is_view,
    number_in,
    ops,
    readers,
    row_count,
    under_mask,
    unwrapped,
)

_MOST_NODES = 500  # between a cell and the mask that discards its rows


def zero_where_masked(output: Value, mask: RowMask) -> list[Value]:
    """The values that are `output` in the real rows, and zero in the others."""
    selects = [reader.output for reader in readers(output) if isinstance(reader.op, ops.Select)]
    choices = {value: under_mask(value, mask) for value in selects}
    return [value for value, c in choices.items() if c and c.real is output and number_in(c.masked) == 0]


def discarding_mask(output: Value) -> RowMask | None:
    """The mask of the nearest Select that chooses between other rows and what is computed from `output`."""
    reached = [output]
    for value in itertools.islice(reached, _MOST_NODES):  # grows
        for node in value.users:
            if isinstance(node.op, ops.Select) and (choice := choice_in(node.output)):
                return choice.mask if choice.real is unwrapped(value) else choice.mask.inverted()
            reached += node.outputs
    return None


def is_masked_out(output: Value, mask: RowMask) -> bool:
    """Whether the masked rows of `output` affect no other row, and are all discarded by the same mask."""
    tainted = [output]
    for value in tainted:  # grows
        for node in value.users:
            choice = under_mask(node.output, mask) if isinstance(node.op, ops.Select) else None
            if isinstance(node.op, ops.ShapeOf) or (choice and choice.masked is not unwrapped(value)):
                continue
            if len(tainted) > _MOST_NODES or not _keeps_rows_apart(node, value):
                return False
            tainted += [result for result in node.outputs if result not in tainted]
    return True


def _keeps_rows_apart(node: Node, value: Value) -> bool:
    if not node.outputs or not node.output.rank or row_count(node.output, node.output.shape[-1]) is None:
        return False
    last = node.output.rank - 1
    row_axes = [axis for axis, size in enumerate(value.shape[:-1]) if size != 1]
    kept = [node.kept_axes(port) for port, x in enumerate(node.inputs) if x is value]
    return is_view(node) or all(axes.get(axis, last) < last for axes in kept for axis in row_axes)
