"""Corner cases of tiling, cropping, reducing and upsampling that the runtime gets wrong."""

from __future__ import annotations

import math

import numpy as np

from mo_rnn.core.tensor_type import is_size
from mo_rnn.plugin import Builder, Node, TensorType, Value, ops, replacer


@replacer(ops.Tile, phase="legalize")
def tile_by_broadcast(b: Builder, node: Node) -> Value | None:
    """With repeats that are computed, the runtime's Tile can give the right shape and the wrong elements."""
    x, repeats = node.inputs
    if repeats.constant:
        return None
    counts = b.unstack(repeats, 0)
    if all(size == 1 or count.scalar == 1 for size, count in zip(x.shape, counts)):
        return b.broadcast(x, repeats)
    spread = b.broadcast(b.unsqueeze(x, range(0, 2 * x.rank, 2)), [size for count in counts for size in (count, 1)])
    return b.reshape(spread, b.shape(x) * b.vector(repeats))


@replacer(ops.Pad, phase="back")
def crop_after_padding(b: Builder, node: Node) -> Value | None:
    """Cropping more than the input holds corrupts the runtime's memory."""
    x, before, after, *fill = node.inputs
    sides = [b.unstack(amounts, 0) for amounts in (before, after)]
    cropped = [axis for axis, pair in enumerate(zip(*sides)) if any(map(_may_be_negative, pair))]
    if not fill or not cropped or before.made_by(ops.Maximum) or after.made_by(ops.Maximum):
        return None
    y = b.add(node.op, x, b.add(ops.Maximum(), before, 0), b.add(ops.Maximum(), after, 0), *fill)
    for axis in cropped:
        start, end = (-b.add(ops.Minimum(), side[axis], 0) for side in sides)
        y = b.slice(y, axis, start, b.dim(y, axis) - end)
    return y


def _may_be_negative(amount: Value) -> bool:
    return amount.scalar is None or not is_size(amount.scalar)


@replacer(ops.Equal, phase="legalize")
def find_masked_rows(b: Builder, node: Node) -> Value | None:
    """The runtime's maximum of nothing but -inf is the lowest finite number. Attention finds masked rows so."""
    largest, bound = node.inputs
    if (
        (op := largest.made_by(ops.ReduceMax))
        and bound.type.size == 1
        and bound.rank <= largest.rank
        and bound.constant
        and bound.constant.is_all(-math.inf)
    ):
        return b.add(ops.ReduceLogicalAnd(**op.as_dict()), b.add(ops.Equal(), largest.node.inputs[0], -math.inf))
    return None


class _UngroupedTransposedConvolution(ops.TransposedConvolution, ir="opset1", ir_type="ConvolutionBackpropData"):
    """Weights are [in, out, *kernel]."""

    def infer(self, data: TensorType, weights: TensorType) -> TensorType:
        return super().infer(data, weights.with_shape((1, *weights.shape)))

    def evaluate(self, data: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return super().evaluate(data, weights[None])


@replacer(ops.TransposedConvolution, phase="legalize")
def ungroup_transposed_convolution(b: Builder, node: Node) -> Value | None:
    """The grouped op does not compile with one group."""
    x, weights = node.inputs
    if weights.rank == x.rank or weights.shape[0] != 1:
        return None
    return b.add(_UngroupedTransposedConvolution(**node.op.as_dict()), x, b.squeeze(weights, 0))
