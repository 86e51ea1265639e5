"""Copies that keep two ops apart, where the runtime would wrongly fuse them or let them share a buffer."""

from __future__ import annotations

from collections.abc import Callable

from mo_rnn.plugin import BOOL, Builder, Node, Value, ops


class CopyOfSizes(ops.Maximum, ir="opset1", ir_type="Maximum"):
    """A copy that no builder folds back into the sizes. It reads them twice."""

    is_pure = False


def copy_of(b: Builder, x: Value) -> Value:
    """An op that changes nothing, not even a NaN, and that the runtime does not remove."""
    op = CopyOfSizes() if x.made_by(ops.InputDims) else ops.LogicalOr() if x.dtype == BOOL else ops.Maximum()
    return b.add(op, x, x)


def is_copy(x: Value) -> bool:
    """Whether it has the form of one. The model itself may hold such an op."""
    return isinstance(x.node.op, ops.Maximum | ops.LogicalOr) and len(set(x.node.inputs)) == 1


def on_copies(b: Builder, node: Node, is_copied: Callable[[Value], object]) -> Value | None:
    """The node's op on copies of the chosen inputs, or None if there are none."""
    inputs = tuple(copy_of(b, x) if is_copied(x) else x for x in node.inputs)
    return b.add(node.op, *inputs) if inputs != node.inputs else None
