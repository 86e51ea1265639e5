"""The runtime prepares a Slice or a Pad with computed bounds anew in every call, which takes several microseconds."""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import I64, Builder, Node, Value, dims, ops, replacer

from ..back import costs


@replacer(ops.Slice, phase="legalize", target="cpu")
def gather_first_steps(b: Builder, node: Node) -> Value | None:
    """Only where the Gather copies whole steps, or picks integers such as tokens, of which there are few."""
    (x, start, stop), axis = node.inputs, node.op.axis
    if node.op.step != 1 or start.scalar != 0 or stop.constant or stop.scalar is None:
        return None
    width = dims.product(x.shape[axis + 1 :])
    is_cheap = dims.at_most(costs.NARROWEST_BLOCK, width) or (width == 1 and x.dtype.kind == "i")
    is_inside = dims.at_most(0, stop.scalar) and dims.at_most(stop.scalar, x.shape[axis])
    return b.gather(x, b.arange(b.squeeze(stop, 0)), axis) if is_cheap and is_inside else None


@replacer(ops.Pad, phase="legalize", target="cpu")
def append_padding(b: Builder, node: Node) -> Value | None:
    """For padding with a constant, at the end of one axis."""
    x, before, after, *fill = node.inputs
    if not fill or not fill[0].constant or after.constant or not after.type.content:
        return None
    axes = [axis for axis, amount in enumerate(after.type.content) if amount != 0]
    if before.type.content != (0,) * x.rank or len(axes) != 1 or not dims.at_most(0, after.type.content[axes[0]]):
        return None
    (axis,) = axes
    others = x.type.with_dim(axis, 0)
    sizes = b.vector(others.shape) if others.is_static else b.shape(x) * (np.arange(x.rank) != axis).astype(I64)
    return b.concat([x, b.full(after + sizes, fill[0], x.dtype)], axis)
