"""Reductions that the runtime refuses or gets wrong, spelled around that."""

from __future__ import annotations

from mo_rnn.plugin import BOOL, Builder, Node, Value, ops, replacer

from .copies import on_copies
from .loop_buffers import may_be_view


@replacer(ops.Reduce, phase="legalize")
def reduce_axes_of_one_too(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 and 2026 move a reshape that adds axes of size 1 behind a reduction, and then misplace them.

    Once its shapes are fixed, they take many other reshapes with a size of 1 for such a one. They leave it alone if the
    reduction takes that axis.
    """
    op, (x,) = node.op, node.inputs
    if not op.keep_dims and not may_be_view(x.node):
        return None
    first_misplaced = 0 if may_be_view(x.node) else min(op.axes)
    ones = [axis for axis in range(first_misplaced, x.rank) if x.shape[axis] == 1 and axis not in op.axes]
    if not ones:
        return None
    y = b.add(op.replace(axes=tuple(sorted({*op.axes, *ones}))), x)
    return y if op.keep_dims else b.reshape(y, node.output.shape, x)


@replacer(ops.Reduce, phase="legalize")
def reduce_at_rank_four(b: Builder, node: Node) -> Value | None:
    """Into a reduction of rank 3, OpenVINO 2024 and 2026 fuse a scale or a bias for axis 1 along another axis."""
    x = node.inputs[0]
    may_fuse = any(isinstance(user.op, ops.Elementwise | ops.Reshaping) for user in node.output.users)
    if x.rank != 3 or 1 in node.op.axes or x.dtype == BOOL or not may_fuse:
        return None
    y = b.add(node.op.replace(axes=(*node.op.axes, 3)), b.unsqueeze(x, 3))  # an axis that stayed would be moved out
    return b.squeeze(y, 3) if node.op.keep_dims else y


@replacer(ops.ReduceMax, ops.ReduceMin, phase="legalize")
def reduce_bools_logically(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 and 2026 load no maximum or minimum of bools."""
    kind = ops.ReduceLogicalOr if isinstance(node.op, ops.ReduceMax) else ops.ReduceLogicalAnd
    return b.add(kind(**node.op.as_dict()), *node.inputs) if node.output.dtype == BOOL else None


@replacer(ops.ReduceMax, ops.ReduceMin, phase="legalize")
def reduce_joined_parts_whole(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 takes the extreme of two joined parts for their elementwise one, however long they are.

    Sizes count too, since they are joined once they are spelled out.
    """
    return on_copies(b, node, lambda x: isinstance(x.behind(ops.Op, may_be_view).node.op, ops.Concat | ops.InputDims))


@replacer(ops.Reshape, ops.Squeeze, ops.Unsqueeze, phase="legalize")
def keep_reshape_after_reduction(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 drops a reshape that puts a 1 where a reduced axis was, as if the reduction had kept that axis."""
    x, y = node.inputs[0], node.output
    reduced = x.behind(ops.Reshaping)
    op = reduced.node.op
    if not isinstance(op, ops.Reduce) or op.keep_dims or reduced.rank != y.rank:
        return None
    if not any(y.shape[axis] == 1 and reduced.shape[axis] != 1 for axis in op.axes if axis < y.rank):
        return None
    return on_copies(b, node, lambda operand: operand is x)
