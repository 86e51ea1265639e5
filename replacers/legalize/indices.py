"""Gives the ops that read or write by index the only indices that the runtime takes."""

from __future__ import annotations

from mo_rnn.plugin import I32, Builder, Node, Value, ops, replacer

from .copies import copy_of
from .division import RoughFloorMod


@replacer(ops.GatherElements, ops.GatherND, ops.ScatterND, phase="legalize")
def widen_indices(b: Builder, node: Node) -> Value | None:
    x, indices, *updates = node.inputs
    fits = indices.dtype.kind == "i" and indices.dtype.itemsize >= 4
    return None if fits else b.add(node.op, x, b.cast(indices, I32), *updates)


@replacer(ops.GatherElements, ops.GatherND, phase="legalize")
def count_indices_from_front(b: Builder, node: Node) -> Value | None:
    """Given a negative index, these ops of OpenVINO 2024 read outside the tensor."""
    op, (x, indices) = node.op, node.inputs
    if indices.made_by(RoughFloorMod) or (indices.constant and (indices.constant.array() >= 0).all()):
        return None
    if isinstance(op, ops.GatherND):
        sizes = b.slice(b.shape(x), 0, op.batch_dims, op.batch_dims + indices.shape[-1])
    else:
        sizes = b.dim(x, op.axis)
    return b.add(op, x, b.add(RoughFloorMod(), indices, b.cast(sizes, indices.dtype)))


@replacer(ops.GatherElements, phase="legalize")
def keep_slice_ahead_of_elements(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 drops a Slice from the start before this op, and then finds that the shapes differ."""
    x, indices = node.inputs
    return b.add(node.op, copy_of(b, x), indices) if x.made_by(ops.Slice) else None


@replacer(ops.Gather, phase="legalize")
def keep_gather_of_added_axis(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 cancels an Unsqueeze against a Gather on its axis, however many indices that has."""
    x, indices = node.inputs
    if indices.rank == 0 or x.shape[node.op.axis] != 1 or not x.made_by(ops.Reshaping):
        return None
    return b.add(node.op, copy_of(b, x), indices)
