"""Ordinary ops that the runtime refuses or gets wrong for some inputs, spelled around that."""

from __future__ import annotations

import math

import numpy as np

from mo_rnn.core.dims import Shape
from mo_rnn.plugin import BOOL, I32, Builder, Node, UnsupportedError, Value, ops, replacer

from .division import RoughFloorMod


class LateNegative(ops.Negative, ir="opset1", ir_type="Negative"):
    """Left for the runtime to fold, which gives the result a buffer of its own."""

    is_pure = False


@replacer(ops.TransposedConvolution, phase="back")
def untie_transposed_convolution(b: Builder, node: Node) -> Value | None:
    """The runtime caches repacked weights by address and shape, and would hand it those of a tied convolution."""
    x, weights = node.inputs
    if not weights.constant or weights.shape[1] != weights.shape[2]:
        return None
    return b.add(node.op, x, b.add(LateNegative(), b.add(LateNegative(), weights)))


@replacer(ops.Reshape, phase="legalize")
def hide_from_shuffle_fusion(b: Builder, node: Node) -> Value | None:
    """After rank 4 the runtime looks for a shuffle of channels, and fails if its groups have a free size."""
    x, shape = node.inputs[0], node.output.shape
    if x.rank != 4 or not _is_static(x.shape[1:]) or _is_static(shape[1:]):
        return None
    if any(isinstance(user.op, ops.Transpose) for user in node.output.users):
        return b.add(node.op, b.unsqueeze(x, 4), node.inputs[1])
    return None


def _is_static(shape: Shape) -> bool:
    return all(isinstance(dim, int) for dim in shape)


@replacer(ops.Reduce, phase="legalize")
def reduce_at_rank_four(b: Builder, node: Node) -> Value | None:
    """Into a reduction of rank 3, the runtime fuses a scale or a bias for axis 1 along another axis."""
    x = node.inputs[0]
    may_fuse = any(isinstance(user.op, ops.Elementwise | ops.Reshaping) for user in node.output.users)
    if x.rank != 3 or 1 in node.op.axes or x.dtype == BOOL or not may_fuse:
        return None
    y = b.add(node.op.replace(axes=(*node.op.axes, 3)), b.unsqueeze(x, 3))  # an axis that stayed would be moved out
    return b.squeeze(y, 3) if node.op.keep_dims else y


@replacer(ops.ReduceMax, ops.ReduceMin, phase="legalize")
def reduce_bools_logically(b: Builder, node: Node) -> Value | None:
    kind = ops.ReduceLogicalOr if isinstance(node.op, ops.ReduceMax) else ops.ReduceLogicalAnd
    return b.add(kind(**node.op.as_dict()), *node.inputs) if node.output.dtype == BOOL else None


@replacer(ops.Clamp, phase="legalize")
def clamp_one_side(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 reads an infinite attribute as 0."""
    low, high, x = node.op.min, node.op.max, node.inputs[0]
    if math.isfinite(low) and math.isfinite(high):
        return None
    x = x if low == -math.inf else b.add(ops.Maximum(), x, b.const(low, x.dtype))
    return x if high == math.inf else b.add(ops.Minimum(), x, b.const(high, x.dtype))


@replacer(ops.Pad, phase="legalize")
def pad_with_computed_fill(b: Builder, node: Node) -> Value | None:
    """Unless the fill is constant, the runtime pads with 0."""
    x, before, after, *fill = node.inputs
    if not fill or fill[0].constant:
        return None
    inside = b.pad(b.full(b.shape(x), True), before, after)
    return b.where(inside, b.pad(x, before, after), fill[0])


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


@replacer(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Mod, ops.FloorDivide, ops.FloorMod, phase="back")
def refuse_wide_integers(b: Builder, node: Node) -> None:
    """The runtime cuts 64-bit constants to 32 bits. That suits a bound or a comparison, but no arithmetic."""
    for x in node.inputs:
        if x.constant and x.dtype.kind in "iu" and x.dtype.itemsize == 8:
            for block in x.constant.blocks():
                if (wide := block[block != block.astype(I32)]).size:
                    raise UnsupportedError(f"it computes with {wide[0]}, but OpenVINO's integers have 32 bits")


@replacer(ops.Elementwise, ops.Movement, ops.MatMul, phase="legalize")
def skip_empty_tensors(b: Builder, node: Node) -> Value | None:
    """An op whose result is known to be empty may end the process, and a sum of no products may not compile."""
    result = node.output.type
    is_zero = 0 in result.shape or (isinstance(node.op, ops.MatMul) and 0 in node.inputs[0].shape)
    return b.const(np.zeros(result.static_shape, result.dtype)) if is_zero and result.is_static else None
