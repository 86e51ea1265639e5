"""Layers that several source formats have: convolutions, pools, norms and the like."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

from .. import ops
from ..graph.builder import Builder, Operand, Size
from ..graph.graph import Value
from ..record import Record
from ..types.tensor_type import BOOL, I64, axis_in
from . import formulas


class Window(Record):
    """How a kernel slides over its input. An empty field means the default on every axis."""

    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    pads_begin: Sequence[int] = ()
    pads_end: Sequence[int] = ()
    auto_pad: str = "explicit"  # or "same_upper" (TensorFlow's SAME), "same_lower"
    channels_last: bool = False

    def attributes(self, x: Value) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], tuple[int, ...], str]:
        """The leading fields of an `ops.Windowed`."""
        ones, zeros = (1,) * (x.rank - 2), (0,) * (x.rank - 2)
        pads = tuple(self.pads_begin) or zeros, tuple(self.pads_end) or zeros
        return tuple(self.strides) or ones, tuple(self.dilations) or ones, *pads, self.auto_pad

    def extended(self, overhang: Sequence[int]) -> Window:
        """The same window with `overhang` more padding at the end of each axis."""
        amounts = itertools.zip_longest(self.pads_end, overhang, fillvalue=0)
        return self.replace(pads_end=[pad + more for pad, more in amounts])

    def overhang(self, kernel: Sequence[int]) -> list[int]:
        """The extra padding that `ceil_mode` amounts to: enough for a partial last window that starts in the input."""
        axes = zip(self.pads_end, self.strides, kernel, self.dilations)
        return [max(min(stride, (size - 1) * dilation + 1 - pad) - 1, 0) for pad, stride, size, dilation in axes]

    def enter(self, b: Builder, x: Value) -> Value:
        """Puts the channels of `x` on axis 1, where the ops want them."""
        return b.move_axis(x, -1, 1) if self.channels_last else x

    def leave(self, b: Builder, y: Value, bias: Value | None = None) -> Value:
        """Adds the bias to an op's result, and puts the channels back where the source has them."""
        if bias:
            y = y + along_axis(b, bias, 1, y.rank)
        return b.move_axis(y, 1, -1) if self.channels_last else y


def along_axis(b: Builder, vector: Value, axis: int, rank: int) -> Value:
    """A vector shaped to broadcast along `axis` of a tensor of `rank`."""
    return b.unsqueeze(vector, [i for i in range(rank) if i != axis_in(rank, axis)])


def filters_first(b: Builder, kernel: Value) -> Value:
    """Transposes a kernel from TensorFlow's [*space, in, out] to [out, in, *space]."""
    return b.transpose(kernel, [-1, -2, *range(kernel.rank - 2)])


def convolution(b: Builder, x: Value, weights: Value, bias: Value | None, window: Window, groups: int = 1) -> Value:
    """`weights` is [out, in / groups, *kernel]."""
    if groups == 1:
        return window.leave(b, b.add(ops.Convolution(*window.attributes(x)), window.enter(b, x), weights), bias)
    op = ops.GroupConvolution(*window.attributes(x))
    return window.leave(b, b.add(op, window.enter(b, x), _in_groups(b, weights, groups)), bias)


def transposed_convolution(
    b: Builder,
    x: Value,
    weights: Value,
    bias: Value | None,
    window: Window,
    groups: int = 1,
    output_padding: Sequence[int] = (),
) -> Value:
    """`weights` is [in, out / groups, *kernel]. The window's pads are explicit, and crop the output."""
    op = ops.TransposedConvolution(*window.attributes(x), tuple(output_padding) or (0,) * (x.rank - 2))
    return window.leave(b, b.add(op, window.enter(b, x), _in_groups(b, weights, groups)), bias)


def _in_groups(b: Builder, weights: Value, groups: int) -> Value:
    return b.reshape(weights, (groups, weights.shape[0] // groups, *weights.shape[1:]))


def max_pool(b: Builder, x: Value, kernel: Sequence[int], window: Window) -> Value:
    return _pool(b, ops.MaxPool(*window.attributes(x), tuple(kernel)), x, window)


def average_pool(
    b: Builder, x: Value, kernel: Sequence[int], window: Window, count_pads: bool = False, overhang: Sequence[int] = ()
) -> Value:
    """`overhang` is further padding at the end, which lets a last window reach past the pads and never counts."""
    if any(overhang):
        if count_pads:
            _, _, before, after, _ = window.attributes(x)
            x = window.leave(b, b.pad(window.enter(b, x), [0, 0, *before], [0, 0, *after]))
            window = window.replace(pads_begin=(), pads_end=())
        window, count_pads = window.extended(overhang), False
    return _pool(b, ops.AvgPool(*window.attributes(x), tuple(kernel), not count_pads), x, window)


def _pool(b: Builder, op: ops.Pool, x: Value, window: Window) -> Value:
    x = window.enter(b, x)
    return window.leave(b, b.add(op, x) if max(op.dilations) == 1 else _dilated_pool(b, op, x))


def _dilated_pool(b: Builder, op: ops.Pool, x: Value) -> Value:
    before, after = zip((0, 0), (0, 0), *op.pads(x.shape[2:], op.kernel))

    def pooled(x: Value, kind: type[ops.Reduce], fill: float) -> Value:
        x = b.pad(x, before, after, fill=fill)
        for axis, setting in enumerate(zip(op.kernel, op.strides, op.dilations), 2):
            x = b.reduce(kind, frames(b, x, axis, *setting), axis + 1)
        return x

    if not isinstance(op, ops.AvgPool):
        return pooled(x, ops.ReduceMax, ops.lowest(x.dtype))
    counts = pooled(b.full([1, 1, *x.shape[2:]], 1, x.dtype, x), ops.ReduceSum, int(not op.exclude_pad))
    return pooled(x, ops.ReduceSum, 0) / counts


def frames(b: Builder, x: Value, axis: int, length: Size, step: Size, dilation: int = 1) -> Value:
    """Splits `axis` in two: the whole windows, which start `step` apart, and the `length` elements of each."""
    length, step = b.scalar(length, x), b.scalar(step, x)
    count = b.add(ops.FloorDivide(), b.dim(x, axis) - (length - 1) * dilation - 1, step) + 1
    return b.gather(x, b.unsqueeze(b.arange(count) * step, 1) + b.arange(length) * dilation, axis)


def overlap_add(b: Builder, columns: Value, sizes: Sequence[Value], blocks: Sequence[Value], window: Window) -> Value:
    """Sums overlapping blocks into an image of `sizes`, as Col2Im does. This is the transpose of `frames`.

    `columns` is [N, channels * elements of a block, blocks].
    """
    count = len(sizes)
    strides, dilations = window.strides or [1] * count, window.dilations or [1] * count
    before, after = window.pads_begin or [0] * count, window.pads_end or [0] * count
    padded = [size + low + high for size, low, high in zip(sizes, before, after)]
    area = math.prod(padded)
    places = b.reshape(b.arange(area), padded)
    for axis, (block, stride, dilation) in enumerate(zip(blocks, strides, dilations)):
        places = b.move_axis(frames(b, places, 2 * axis, block, stride, dilation), 2 * axis + 1, axis)
    channels = formulas.chain(b, ops.Divide(), [b.dim(columns, 1), *blocks])  # their product might pass 32 bits
    updates = b.reshape(columns, [columns.shape[0], channels, -1])
    indices = b.broadcast(b.reshape(places, [-1]), b.shape(updates))
    zeros = b.full([*updates.shape[:2], area], 0, columns.dtype, updates)
    image = b.reshape(b.add(ops.ScatterElements(2, "sum"), zeros, indices, updates), [*updates.shape[:2], *padded])
    for axis, (size, low) in enumerate(zip(sizes, before), 2):
        image = b.slice(image, axis, low, size + low)
    return image


def matmul(b: Builder, x: Value, y: Value, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    """A matrix product. A transpose swaps an operand's last two axes, and leaves a vector as it is."""
    if transpose_x and x.rank > 1:
        x = b.move_axis(x, -1, -2)
    if transpose_y and y.rank > 1:
        y = b.move_axis(y, -1, -2)
    return b.add(ops.MatMul(), x, y)


def linear(b: Builder, x: Value, weights: Value, bias: Value | None = None) -> Value:
    """`weights` is [out, in]."""
    product = b.add(ops.MatMul(), x, b.transpose(weights))
    return product + bias if bias else product


def batch_norm(
    b: Builder,
    x: Value,
    scale: Value | None,
    offset: Value | None,
    mean: Value,
    variance: Value,
    epsilon: float,
    axis: int,
) -> Value:
    factor = (scale or 1) / b.add(ops.Sqrt(), variance + epsilon)
    shift = (offset or 0) - mean * factor
    return x * along_axis(b, factor, axis, x.rank) + along_axis(b, shift, axis, x.rank)


def layer_norm(
    b: Builder, x: Value, axes: Iterable[int], scale: Value | None, offset: Value | None, epsilon: float
) -> Value:
    """`scale` and `offset` broadcast against `x`."""
    y = b.add(ops.MVN(tuple(sorted(axis_in(x.rank, axis) for axis in axes)), epsilon), x)
    y = y * scale if scale else y
    return y + offset if offset else y


def instance_norm(b: Builder, x: Value, scale: Value, offset: Value, epsilon: float) -> Value:
    """The channels are axis 1."""
    scale, offset = (along_axis(b, vector, 1, x.rank) for vector in (scale, offset))
    return layer_norm(b, x, range(2, x.rank), scale, offset, epsilon)


def local_response_norm(b: Builder, x: Value, size: int, alpha: float, beta: float, bias: float) -> Value:
    """Divides by `(bias + alpha * mean) ** beta`, with the mean of the squares of `size` neighbours along axis 1."""
    squares = b.reshape(x * x, [x.shape[0], 1, x.shape[1], -1])
    window = Window(pads_begin=((size - 1) // 2, 0), pads_end=(size // 2, 0))
    means = b.reshape(average_pool(b, squares, (size, 1), window, count_pads=True), b.shape(x))
    return x / b.add(ops.Power(), bias + alpha * means, beta)


def unit_length(b: Builder, x: Value, axes: Iterable[int], least_square: float) -> Value:
    """Divides by the L2 norm over `axes`, whose square counts as at least `least_square`."""
    square = b.reduce(ops.ReduceSum, x * x, axes, keep_dims=True)
    return x / b.add(ops.Sqrt(), b.add(ops.Maximum(), square, least_square))


def softmax(b: Builder, x: Value, axis: int, log: bool = False) -> Value:
    return b.add((ops.LogSoftmax if log else ops.Softmax)(axis_in(x.rank, axis)), x)


def arg_extreme(b: Builder, x: Value, axis: int, mode: str = "max", keep_dims: bool = False) -> Value:
    """The int64 index of the first largest (or with "min", smallest) element."""
    _, indices = b.add_all(ops.TopK(axis_in(x.rank, axis), mode), b.cast(x, I64) if x.dtype == BOOL else x, 1)
    return indices if keep_dims else b.squeeze(indices, axis)


def ctc_best_path(b: Builder, scores: Value, real: Value, blank: Operand, merge_repeated: bool) -> tuple[Value, Value]:
    """Greedy CTC decoding. Returns each step's best label, and whether that label is kept.

    `scores` is [N, T, classes], and `real` masks the steps that are not padding.
    """
    labels = arg_extreme(b, scores, 2)
    dropped = b.add(ops.Equal(), labels, blank)
    if merge_repeated:
        previous = b.pad(labels, [0, 1], [0, -1], fill=-1)
        dropped = b.add(ops.LogicalOr(), dropped, b.add(ops.Equal(), labels, previous))
    return labels, b.add(ops.LogicalAnd(), real, b.add(ops.LogicalNot(), dropped))


def one_hot(b: Builder, indices: Value, depth: Size, on: Operand, off: Operand, axis: int = -1) -> Value:
    """An index outside 0..depth-1 gives `off` throughout."""
    classes = along_axis(b, b.arange(depth), axis, indices.rank + 1)
    return b.where(b.add(ops.Equal(), b.unsqueeze(b.cast(indices, I64), axis), classes), on, off)
