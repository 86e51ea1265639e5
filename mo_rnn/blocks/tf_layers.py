"""TensorFlow's ways to slice and regroup a tensor, which TFLite and Keras share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import ops
from ..core.builder import Builder, known
from ..core.graph import Value
from ..core.tensor_type import F32, I64, is_size
from ..errors import ShapeError
from ..reading import guessing
from . import layers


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
    steps = known(strides, "a slice's strides")
    skipped = x.rank - sum(not (ellipsis_mask | new_axis_mask) >> item & 1 for item in range(len(steps)))
    if skipped < 0 or ellipsis_mask.bit_count() > 1:
        raise ShapeError(f"a slice of {len(steps)} items does not fit {x.type}")
    axis = 0
    for item, step in enumerate(steps):
        bit = 1 << item
        if ellipsis_mask & bit:
            axis += skipped
        elif new_axis_mask & bit:
            x = b.unsqueeze(x, axis)
            axis += 1
        elif shrink_axis_mask & bit:
            x = b.gather(x, element(b, begin, item), axis)
        else:
            start = None if begin_mask & bit else element(b, begin, item)
            stop = None if end_mask & bit else element(b, end, item)
            x = b.slice(x, axis, start, stop, step)
            axis += 1
    return x


def element(b: Builder, vector: Value, index: int) -> Value:
    """One element, as a scalar. It is taken from before a stack, so that it depends on none of the others."""
    if vector.made_by(ops.Concat) and all(part.shape == (1,) for part in vector.node.inputs):
        vector, index = vector.node.inputs[index], 0
    return b.local(vector.node.inputs[0]) if vector.made_by(ops.Unsqueeze) else b.gather(vector, index)


def sized_slice(b: Builder, x: Value, begin: Value, size: Value) -> Value:
    """`size` elements from `begin` on, along each axis. A size of -1 takes the rest."""
    for axis in range(x.rank):
        start, count = element(b, begin, axis), element(b, size, axis)
        if count.scalar == -1:
            x = b.slice(x, axis, start)
        elif isinstance(count.scalar, int) and start.constant is None:  # unlike a Slice, a Gather has a known size
            one = count.scalar == 1
            x = b.unsqueeze(b.gather(x, start, axis), axis) if one else b.gather(x, _run(b, start, count), axis)
        elif count.scalar is not None and is_size(count.scalar):
            x = b.slice(x, axis, start, start + count)
        else:
            x = b.slice(x, axis, start, b.where(b.add(ops.Less(), count, 0), ops.END, start + count))
    return x


def _run(b: Builder, start: Value, count: Value) -> Value:
    return b.cast(start, I64) + b.arange(count)


def split_v(b: Builder, x: Value, sizes: Value, axis: int) -> tuple[Value, ...]:
    """Into parts of the given sizes, of which one may be -1."""
    if sizes.constant:
        return b.split(x, known(sizes, "the sizes"), axis)
    parts = b.unstack(b.cast(sizes, I64), 0)
    rest = b.dim(x, axis) - sum(parts[1:], parts[0]) - 1
    return b.split(x, [b.where(b.add(ops.Less(), part, 0), rest, part) for part in parts], axis)


def squeeze(b: Builder, x: Value, axes: Sequence[int] = ()) -> Value:
    """With no `axes`, drops every axis of size 1."""
    return b.squeeze(x, axes) if axes else guessing.squeeze_ones(b, x)


def select_rows(b: Builder, condition: Value, then: Value, otherwise: Value) -> Value:
    """The first version of Select, in which a vector of conditions chooses whole rows."""
    if condition.rank == 1:
        condition = b.unsqueeze(condition, range(1, then.rank))
    return b.where(condition, then, otherwise)


def pad(b: Builder, x: Value, paddings: Value, mode: str = "constant", fill: Value | float = 0) -> Value:
    """`paddings` has a row of (before, after) for each axis."""
    before, after = b.unstack(paddings, 1, 2)
    return b.pad(x, before, after, mode, fill)


def pad_space(b: Builder, x: Value, paddings: Value) -> Value:
    """`paddings` has a row for each of the axes that follow the batch."""
    before, after = (b.unstack(side, 0) for side in b.unstack(paddings, 1, 2))
    rest = [0] * (x.rank - len(before) - 1)
    return b.pad(x, [0, *before, *rest], [0, *after, *rest])


def space_to_batch(b: Builder, x: Value, block: Sequence[int], paddings: Value) -> Value:
    """Each position within a block becomes a batch of its own."""
    count = len(block)
    x = pad_space(b, x, paddings)
    batch, rest = x.shape[0], x.shape[count + 1 :]
    space = [b.dim(x, 1 + axis) / step for axis, step in enumerate(block)]
    blocks = b.reshape(x, [batch, *_interleaved(space, block), *rest])
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, blocks.rank)]
    return b.reshape(b.transpose(blocks, order), [batch * math.prod(block), *space, *rest], x)


def batch_to_space(b: Builder, x: Value, block: Sequence[int], crops: Value) -> Value:
    """Undoes `space_to_batch`."""
    count = len(block)
    batch, space, rest = x.shape[0] // math.prod(block), x.shape[1 : count + 1], x.shape[count + 1 :]
    blocks = b.reshape(x, [*block, batch, *space, *rest])
    order = [count, *_interleaved(range(count + 1, 2 * count + 1), range(count)), *range(2 * count + 1, blocks.rank)]
    joined = b.reshape(b.transpose(blocks, order), [batch, *(a * step for a, step in zip(space, block)), *rest], x)
    return pad_space(b, joined, -crops)


def _interleaved(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    return [item for pair in zip(first, second) for item in pair]


def resize_image(
    b: Builder, x: Value, size: Value, linear: bool, align_corners: bool, half_pixel_centers: bool
) -> Value:
    """[N, H, W, C] to the height and width in `size`, by the nearest pixel or bilinearly."""
    for axis in (1, 2):
        old, new = b.dim(x, axis), b.scalar(element(b, size, axis - 1))
        spans = [b.add(ops.Maximum(), old - 1, 0), b.add(ops.Maximum(), new - 1, 1)] if align_corners else [old, new]
        shift = 0.5 * half_pixel_centers
        places = (b.cast(b.arange(new), F32) + shift) * (b.cast(spans[0], F32) / b.cast(spans[1], F32))
        if linear:
            places = b.add(ops.Maximum(), places - shift, 0)
            below, above = (b.cast(_pixels(b, x, axis, places + step), F32) for step in (0, 1))
            x = below + (above - below) * layers.along_axis(b, places - b.add(ops.Floor(), places), axis, 4)
        else:
            x = _pixels(b, x, axis, places + 0.5 if align_corners else places)
    return x


def _pixels(b: Builder, x: Value, axis: int, places: Value) -> Value:
    return b.gather(x, b.add(ops.Minimum(), b.cast(places, I64), b.dim(x, axis) - 1), axis)


def counts_up(x: Value) -> bool:
    """Whether its elements are 0, 1, 2 and so on."""
    while isinstance(x.node.op, ops.Reshaping | ops.Convert) and x.node.inputs[0].dtype.kind == "i":
        x = x.node.inputs[0]
    if x.constant:
        return x.constant.array().ravel().tolist() == list(range(x.constant.size))
    return bool(x.made_by(ops.Range)) and (x.node.inputs[0].scalar, x.node.inputs[2].scalar) == (0, 1)
