"""Ops with TensorFlow's meaning and order of inputs, for every front end whose format has taken them over.

TensorFlow and TFLite use most of them directly as extractors. Keras and the IR have a few of them too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..graph import guessing
from ..graph.builder import Builder, known
from ..graph.graph import Value
from ..types import dims
from ..types.tensor_type import F32, I32, I64, DType, axis_in
from . import layers, shaping
from .formulas import Formula
from .shaping import element


def known_axis(axis: Value) -> int:
    """Reads a constant axis, which may be a scalar or a vector of one element."""
    return np.array(known(axis, "the axis")).item()


def reduction(kind: type[ops.Reduce]) -> Formula:
    """The extractor of one kind of reduction."""

    def reduce(b: Builder, x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
        return b.reduce(kind, x, known(axes, "the axes"), keep_dims)

    return reduce


def cumsum(b: Builder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return b.add(ops.CumSum(axis_in(x.rank, known_axis(axis)), exclusive, reverse), x)


def top_k(b: Builder, x: Value, k: Value, *, sorted: bool = True, index_type: DType = I32) -> tuple[Value, Value]:
    """The results are always sorted, which is also a valid answer for `sorted=False`."""
    values, indices = b.add_all(ops.TopK(x.rank - 1), x, b.scalar(k))
    return values, b.cast(indices, index_type)


def arange(b: Builder, start: Value, limit: Value, delta: Value) -> Value:
    """A range. Floats are counted in their own precision; in float64, float32's 0.01 would fit 101 times into 1."""
    if start.dtype.kind != "f":
        return b.add(ops.Range(start.dtype), start, limit, delta)
    count = b.cast(b.add(ops.Ceiling(), (limit - start) / delta), I64)
    return start + b.cast(b.arange(count), start.dtype) * delta


def where(b: Builder, condition: Value) -> Value:
    """A row of indices for each true element."""
    return b.transpose(b.add(ops.NonZero(), condition))


def broadcast_args(b: Builder, first: Value, second: Value) -> Value:
    """The shape that two shapes broadcast to."""
    return b.cast(b.shape(b.broadcast(b.full(first, 0.0), second)), first.dtype)


def broadcast_to(b: Builder, x: Value, shape: Value) -> Value:
    return b.broadcast(x, shape)


def tile(b: Builder, x: Value, repeats: Value) -> Value:
    return b.add(ops.Tile(), x, b.vector(repeats))


def expand_dims(b: Builder, x: Value, axis: Value) -> Value:
    return b.unsqueeze(x, known_axis(axis))


def transpose(b: Builder, x: Value, order: Value) -> Value:
    return b.transpose(x, known(order, "the order of the axes"))


def pack(b: Builder, *parts: Value, axis: int = 0) -> Value:
    return b.stack(parts, axis)


def reverse(b: Builder, x: Value, axes: Value) -> Value:
    return shaping.flip(b, x, known(axes, "the axes"))


def reverse_sequence(b: Builder, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int = 0) -> Value:
    return b.add(ops.ReverseSequence(axis_in(x.rank, batch_dim), axis_in(x.rank, seq_dim)), x, lengths)


def scatter_nd(b: Builder, indices: Value, updates: Value, shape: Value) -> Value:
    return b.add(ops.ScatterND("sum"), b.full(shape, 0, updates.dtype), indices, updates)


def strided_slice(
    b: Builder,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    """NumPy's indexing. Bit i of a mask says what the i-th item between the brackets is."""
    items: list[shaping.Subscript] = []
    for index, step in enumerate(known(strides, "a slice's strides")):
        bit = 1 << index
        if ellipsis_mask & bit:
            items.append(...)
        elif new_axis_mask & bit:
            items.append(None)
        elif shrink_axis_mask & bit:
            items.append(element(b, begin, index))
        else:
            start = None if begin_mask & bit else element(b, begin, index)
            stop = None if end_mask & bit else element(b, end, index)
            items.append(slice(start, stop, step))
    return shaping.subscript(b, x, items)


def sized_slice(b: Builder, x: Value, begin: Value, size: Value) -> Value:
    """`size` elements from `begin` on, along each axis. A size of -1 takes the rest."""
    for axis in range(x.rank):
        start, count = element(b, begin, axis), element(b, size, axis)
        if count.scalar == -1:
            x = b.slice(x, axis, start)
        elif count.scalar == 1 and start.constant is None:  # unlike a Slice, a Gather has a known size
            x = b.unsqueeze(b.gather(x, start, axis), axis)
        elif isinstance(count.scalar, int) and start.constant is None:
            x = b.gather(x, b.cast(start, I64) + b.arange(count), axis)
        elif count.scalar is not None and dims.at_most(0, count.scalar):
            x = b.slice(x, axis, start, start + count)
        else:
            x = b.slice(x, axis, start, b.where(b.add(ops.Less(), count, 0), ops.END, start + count))
    return x


def split_v(b: Builder, x: Value, sizes: Value, axis: Value) -> tuple[Value, ...]:
    """Into parts of the given sizes, of which one may be -1."""
    if sizes.constant:
        return b.split(x, known(sizes, "the sizes"), known_axis(axis))
    parts = b.unstack(b.cast(sizes, I64), 0)
    rest = b.dim(x, known_axis(axis)) - sum(parts[1:], parts[0]) - 1
    return b.split(x, [b.where(b.add(ops.Less(), part, 0), rest, part) for part in parts], known_axis(axis))


def squeeze(b: Builder, x: Value, axes: Sequence[int] = ()) -> Value:
    """With no `axes`, drops every axis of size 1."""
    return b.squeeze(x, axes) if axes else guessing.squeeze_ones(b, x)


def pad(b: Builder, x: Value, paddings: Value, fill: Value | float = 0, *, mode: str = "constant") -> Value:
    """`paddings` has a row of (before, after) for each axis."""
    before, after = b.unstack(paddings, 1, 2)
    return b.pad(x, before, after, mode, fill)


def pad_space(b: Builder, x: Value, paddings: Value) -> Value:
    """`paddings` has a row for each of the axes that follow the batch."""
    before, after = (b.unstack(side, 0) for side in b.unstack(paddings, 1, 2))
    rest = [0] * (x.rank - len(before) - 1)
    return b.pad(x, [0, *before, *rest], [0, *after, *rest])


def space_to_batch(b: Builder, x: Value, block_shape: Value, paddings: Value) -> Value:
    """Cuts the spatial axes into blocks, and makes each position within a block a batch of its own."""
    block = known(block_shape, "the block's shape")
    count = len(block)
    x = pad_space(b, x, paddings)
    batch, rest = x.shape[0], x.shape[count + 1 :]
    space = [b.dim(x, 1 + axis) / step for axis, step in enumerate(block)]
    blocks = b.reshape(x, [batch, *_interleaved(space, block), *rest])
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, blocks.rank)]
    return b.reshape(b.transpose(blocks, order), [batch * math.prod(block), *space, *rest], x)


def batch_to_space(b: Builder, x: Value, block_shape: Value, crops: Value) -> Value:
    """Undoes `space_to_batch`."""
    block = known(block_shape, "the block's shape")
    count = len(block)
    batch, space, rest = x.shape[0] // math.prod(block), x.shape[1 : count + 1], x.shape[count + 1 :]
    blocks = b.reshape(x, [*block, batch, *space, *rest])
    order = [count, *_interleaved(range(count + 1, 2 * count + 1), range(count)), *range(2 * count + 1, blocks.rank)]
    grown = [size * step for size, step in zip(space, block)]
    joined = b.reshape(b.transpose(blocks, order), [batch, *grown, *rest], x)
    return pad_space(b, joined, -crops)


def _interleaved(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    return [item for pair in zip(first, second) for item in pair]


def transposed_convolution(b: Builder, x: Value, weights: Value, shape: Value, window: layers.Window) -> Value:
    """A transposed convolution whose result is cut or padded to `shape`. `weights` is [in, out, *kernel].

    The window is that of the convolution that this reverses. `shape` has all axes, or only the spatial ones.
    """
    whole = window.replace(pads_begin=(), pads_end=(), auto_pad="explicit")
    y = layers.transposed_convolution(b, x, weights, None, whole)
    first = 1 if window.channels_last else 2
    for index, axis in enumerate(range(first, first + x.rank - 2)):
        wanted = b.gather(shape, axis if shape.shape == (x.rank,) else index)
        excess = b.dim(y, axis) - b.cast(wanted, I64)
        if window.auto_pad == "same_upper":
            before = b.add(ops.Maximum(), excess, 0) / 2
        else:
            before = b.const(window.pads_begin[index] if window.pads_begin else 0)
        y = b.pad_axis(y, axis, -before, before - excess)
    return y


def resize_image(
    b: Builder, x: Value, size: Value, linear: bool, align_corners: bool, half_pixel_centers: bool
) -> Value:
    """Resizes [N, H, W, C] to the height and width in `size`, by the nearest pixel or bilinearly."""
    for axis in (1, 2):
        x = resize_axis(b, x, axis, element(b, size, axis - 1), linear, align_corners, half_pixel_centers)
    return x


def resize_axis(
    b: Builder, x: Value, axis: int, size: Value, linear: bool, align_corners: bool, half_pixel_centers: bool
) -> Value:
    old, new = b.dim(x, axis), b.scalar(size)
    shift = 0.5 if half_pixel_centers else 0.0
    places = b.cast(b.arange(new), F32) + shift
    if align_corners:
        old, new = b.add(ops.Maximum(), old - 1, 0), b.add(ops.Maximum(), new - 1, 1)
    places *= b.cast(old, F32) / b.cast(new, F32)
    if not linear:
        return shaping.gather_clipped(b, x, places + 0.5 if align_corners else places, axis)
    places = b.add(ops.Maximum(), places - shift, 0)
    below, above = (b.cast(shaping.gather_clipped(b, x, places + step, axis), F32) for step in (0, 1))
    return below + (above - below) * layers.along_axis(b, places - b.add(ops.Floor(), places), axis, x.rank)
