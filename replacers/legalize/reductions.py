"""Reductions that the runtime refuses or gets wrong, spelled around that."""

from __future__ import annotations

from mo_rnn.plugin import BOOL, Builder, Node, Value, ops, replacer

from .loop_buffers import copy_of


@replacer(ops.Reduce, phase="legalize")
def reduce_axes_of_one_too(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 and 2026 move a reshape that adds axes of size 1 behind a reduction, and then misplace them.

    They also take a reshape of fixed shapes for such a one if it drops a last axis of size 1 besides. They leave it
    alone if the reduction takes the added axes.
    """
    op, (x,) = node.op, node.inputs
    ones = [axis for axis, size in enumerate(x.shape) if size == 1 and axis not in op.axes]
    source = x.behind(ops.Reshaping)
    if not (x.type.is_static and source.rank < x.rank and source.shape[-1:] == (1,)):
        ones = [axis for axis in ones if op.keep_dims and axis > min(op.axes)]
    if not ones:
        return None
    y = b.add(op.replace(axes=tuple(sorted({*op.axes, *ones}))), x)
    return y if op.keep_dims else b.reshape(y, node.output.shape)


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
def reduce_joined_vectors_whole(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 takes the extreme of two joined vectors for their elementwise one, however long they are."""
    (x,) = node.inputs
    return b.add(node.op, copy_of(b, x)) if x.rank == 1 and x.made_by(ops.Concat) else None


@replacer(ops.Reshape, ops.Squeeze, ops.Unsqueeze, phase="legalize")
def keep_reshape_after_reduction(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 drops a reshape that puts a 1 where a reduced axis was, as if the reduction had kept that axis."""
    (x, *target), y = node.inputs, node.output
    reduced = x.behind(ops.Reshaping)
    op = reduced.node.op
    if not isinstance(op, ops.Reduce) or op.keep_dims or reduced.rank != y.rank:
        return None
    if not any(y.shape[axis] == 1 != reduced.shape[axis] for axis in op.axes if axis < y.rank):
        return None
    return b.add(node.op, copy_of(b, x), *target)
