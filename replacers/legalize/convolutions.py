"""Convolutions that the runtime does not compile, or gets wrong."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mo_rnn.plugin import Builder, Dim, Node, TensorType, Value, dims, ops, replacer

from .copies import copy_of, on_copies
from .kernels import StatedSizes


class _UngroupedTransposedConvolution(ops.TransposedConvolution, ir="opset1", ir_type="ConvolutionBackpropData"):
    """Weights are [in, out, *kernel]."""

    def infer(self, data: TensorType, weights: TensorType) -> TensorType:
        return super().infer(data, weights.with_shape((1, *weights.shape)))

    def evaluate(self, data: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return super().evaluate(data, weights[None])


@replacer(ops.TransposedConvolution, phase="legalize")
def ungroup_transposed_convolution(b: Builder, node: Node) -> Value | None:
    """In OpenVINO 2024 and 2026, the grouped op does not compile with one group."""
    x, weights = node.inputs
    if weights.rank == x.rank or weights.shape[0] != 1:
        return None
    return b.add(_UngroupedTransposedConvolution(**node.op.as_dict()), x, b.squeeze(weights, 0))


@replacer(ops.Convolution, phase="legalize")
def add_empty_channel(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 and 2026 are wrong where a stride across an image of one channel leaves one column."""
    x, weights = node.inputs
    is_one_channel = x.rank >= 4 and weights.shape[1] == 1
    if not is_one_channel or node.op.strides[-1] == 1 or not dims.may_equal(node.output.shape[-1], 1):
        return None
    return b.add(node.op, b.pad_axis(x, 1, 0, 1), b.pad_axis(weights, 1, 0, 1))


@replacer(ops.Convolution, ops.GroupConvolution, phase="legalize")
def pad_ahead_of_convolution(b: Builder, node: Node) -> Value | None:
    """Where every window reads only padding, OpenVINO 2024 may crash. If the input is empty, 2026 gives garbage too.

    The copy keeps the runtime from fusing the padding back in.
    """
    op, (x, weights) = node.op, node.inputs
    space, kernel = x.shape[2:], weights.shape[2 - x.rank :]
    is_padded = op.auto_pad != "explicit" or any(op.pads_begin + op.pads_end)
    if not is_padded or not all(isinstance(size, int) for size in kernel):
        return None
    if not any(_may_miss_input(op, kernel, axis, size) for axis, size in enumerate(space)):
        return None
    before, after = zip(*op.pads(space, kernel))
    unpadded = op.replace(pads_begin=(0,) * len(space), pads_end=(0,) * len(space), auto_pad="explicit")
    return b.add(unpadded, copy_of(b, b.pad(x, [0, 0, *before], [0, 0, *after])), weights)


def _may_miss_input(op: ops.Windowed, kernel: Sequence[Dim], axis: int, size: Dim) -> bool:
    """Whether there may be windows along that axis, none of which reads the input."""
    stride, dilation, extent = op.strides[axis], op.dilations[axis], op.extents(kernel)[axis]
    assert isinstance(extent, int)
    low, high = dims.bounds(size)
    # A longer input cannot lie between two windows, or between two taps of one.
    for length in range(int(max(low, 0)), int(min(high, stride + dilation)) + 1):
        before, after = op.pads([length] * len(kernel), kernel)[axis]
        starts = np.arange(-before, length + after - extent + 1, stride)
        places = np.add.outer(starts, np.arange(0, extent, dilation))
        if places.size and not ((places >= 0) & (places < length)).any():
            return True
    return False


@replacer(ops.Add, ops.Subtract, phase="legalize")
def add_apart_from_convolution(b: Builder, node: Node) -> Value | None:
    """The runtime adds a tensor inside the convolution. OpenVINO 2024 and 2026 fail if that tensor has more channels.

    And 2026 gives wrong sums for an image of a free shape that comes to one position.
    """

    def is_misfused(x: Value) -> bool:
        fused = _behind_constant_arithmetic(x)
        if not isinstance(fused.node.op, ops.Convolution | ops.GroupConvolution) or x.rank < fused.rank:
            return False
        channels = 1 - fused.rank  # counted from the end, since a broadcast may add axes in front
        is_widened = x.shape[channels] != node.output.shape[channels]
        may_be_point = fused.rank >= 4 and all(dims.may_equal(size, 1) for size in fused.shape[2:])
        is_free_sum = not node.output.type.is_static and not any(y.constant for y in node.inputs)
        return is_widened or (may_be_point and is_free_sum)

    return on_copies(b, node, is_misfused)


def _behind_constant_arithmetic(x: Value) -> Value:
    """The runtime fuses such steps into the op before them, on whichever side their constants stand.

    It also moves them through reshapes, which may then cancel each other.
    """
    while isinstance((x := x.behind(ops.Reshaping)).node.op, ops.Elementwise):
        computed = [operand for operand in x.node.inputs if not operand.constant]
        if len(computed) != 1:
            break
        (x,) = computed
    return x


@replacer(ops.Windowed, phase="legalize")
def store_one_channel_first(b: Builder, node: Node) -> dict[Value, Value] | None:
    """OpenVINO 2024 and 2026 cut and pad the wrong axis of a one-channel image, stored last, if a free width is 1.

    Behind a reshape the channels are always stored first.
    """
    image = node.outputs[0]
    width = image.shape[-1]
    if image.rank < 4 or image.shape[1] != 1 or isinstance(width, int) or not dims.may_equal(width, 1):
        return None
    if all(isinstance(user.op, StatedSizes | ops.Reshaping | ops.Result) for user in image.users):
        return None
    return {image: b.add(StatedSizes(), image, [0] * image.rank)}
