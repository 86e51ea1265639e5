"""Ops that make, reshape, cut and pad tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mo_rnn.plugin import (
    F32,
    I64,
    Builder,
    DType,
    ModelError,
    UnsupportedError,
    Value,
    axis_in,
    dims,
    guessing,
    known,
    ops,
    shaping,
    tf_ops,
)

from .attributes import Ints, ir_op


def listed(b: Builder, numbers: Value, what: str) -> list[int]:
    """The elements of a constant scalar or vector."""
    return known(b.reshape(numbers, [-1]), what)


@ir_op("ShapeOf")
def shape_of(b: Builder, x: Value, *, output_type: DType = I64) -> Value:
    return b.cast(b.shape(x), output_type)


@ir_op("Range")
def range_of_one_type(b: Builder, start: Value, stop: Value, step: Value) -> Value:
    return range_(b, start, stop, step, output_type=start.dtype)


@ir_op("Range", since=4)
def range_(b: Builder, start: Value, stop: Value, step: Value, *, output_type: DType) -> Value:
    return b.add(ops.Range(output_type), *(b.cast(b.reshape(x, []), output_type) for x in (start, stop, step)))


@ir_op("RandomUniform")
def random_uniform(
    b: Builder,
    shape: Value,
    low: Value,
    high: Value,
    *,
    output_type: Literal["f32"],
    global_seed: int = 0,
    op_seed: int = 0,
    alignment: Literal["tensorflow", "pytorch"] = "tensorflow",
) -> Value:
    """The numbers follow the same distribution, but not the same sequence."""
    bounds = (b.cast(b.reshape(x, []), F32) for x in (low, high))
    return b.add(ops.RandomUniform(global_seed, op_seed), b.vector(shape), *bounds)


@ir_op("Eye")
def eye(
    b: Builder, rows: Value, columns: Value, diagonal: Value, batch: Value | None = None, *, output_type: DType
) -> Value:
    size = b.vector([rows, columns])
    matrix = b.cast(b.add(ops.Equal(), shaping.diagonals(b, b.full(size, 0)), b.scalar(diagonal)), output_type)
    return b.broadcast(matrix, b.concat([b.vector(batch), size], 0)) if batch else matrix


@ir_op("Reshape")
def reshape(b: Builder, x: Value, shape: Value, *, special_zero: bool) -> Value:
    return b.add(ops.Reshape(special_zero), x, b.vector(shape))


@ir_op("Squeeze")
def squeeze(b: Builder, x: Value, axes: Value | None = None, *, allow_axis_skip: bool = False) -> Value:
    """An axis that cannot be 1 is left as it is."""
    if axes is None or axes.type.size == 0:
        return guessing.squeeze_ones(b, x)
    chosen = [axis_in(x.rank, axis) for axis in listed(b, axes, "its axes")]
    if allow_axis_skip:
        return guessing.squeeze_ones(b, x, chosen)
    return b.squeeze(x, [axis for axis in chosen if dims.may_equal(x.shape[axis], 1)])


@ir_op("Unsqueeze")
def unsqueeze(b: Builder, x: Value, axes: Value) -> Value:
    return b.unsqueeze(x, set(listed(b, axes, "its axes")))


@ir_op("Transpose")
def transpose(b: Builder, x: Value, order: Value) -> Value:
    return b.transpose(x, listed(b, order, "the order of the axes") or None)


@ir_op("Broadcast")
def broadcast(
    b: Builder,
    x: Value,
    shape: Value,
    axes: Value | None = None,
    *,
    mode: Literal["numpy", "bidirectional", "explicit"] = "numpy",
) -> Value:
    """Only the explicit mode reads `axes`, which say where the axes of `x` go."""
    if mode == "explicit":
        places = listed(b, axes, "its axes") if axes else []
        if len(places) != x.rank or places != sorted(places):
            raise ModelError(f"{places} cannot be the places of the axes of {x.type}")
        x = b.unsqueeze(x, [axis for axis in range(shape.type.static_shape[0]) if axis not in places])
    return b.broadcast(x, shape)


@ir_op("Tile")
def tile(b: Builder, x: Value, repeats: Value) -> Value:
    """Whichever of the two has fewer axes gains leading ones."""
    more = b.vector(repeats).type.static_shape[0] - x.rank
    counts = b.concat([b.vector([1] * -more), b.vector(repeats)], 0)
    return b.add(ops.Tile(), b.unsqueeze(x, range(more)), counts)


@ir_op("Pad")
def pad(
    b: Builder,
    x: Value,
    before: Value,
    after: Value,
    fill: Value | None = None,
    *,
    pad_mode: Literal["constant", "edge", "reflect", "symmetric"],
) -> Value:
    return b.pad(x, before, after, pad_mode, fill or 0)


@ir_op("Reverse")
def reverse(b: Builder, x: Value, axes: Value, *, mode: Literal["index", "mask"]) -> Value:
    chosen = listed(b, axes, "its axes")
    return shaping.flip(b, x, set(chosen) if mode == "index" else np.flatnonzero(chosen).tolist())


@ir_op("Roll")
def roll(b: Builder, x: Value, shifts: Value, axes: Value) -> Value:
    chosen = listed(b, axes, "its axes")
    for axis, shift in zip(chosen, b.unstack(b.broadcast(b.vector(shifts), [len(chosen)]), 0)):
        size = b.dim(x, axis)
        x = b.gather(x, b.add(ops.FloorMod(), b.arange(size) - shift, size), axis)
    return x


@ir_op("Concat")
def concat(b: Builder, first: Value, *others: Value, axis: int) -> Value:
    return b.concat([first, *others], axis)


@ir_op("Split")
def split(b: Builder, x: Value, axis: Value, *, num_splits: int) -> Sequence[Value]:
    if not 0 < num_splits <= 1_000_000:
        raise ModelError(f"it cannot have {num_splits} parts")
    return b.split(x, num_splits, tf_ops.known_axis(axis))


@ir_op("VariadicSplit")
def variadic_split(b: Builder, x: Value, axis: Value, sizes: Value) -> Sequence[Value]:
    return tf_ops.split_v(b, x, b.vector(sizes), axis)


@ir_op("Slice")
def slice_(b: Builder, x: Value, starts: Value, stops: Value, steps: Value, axes: Value | None = None) -> Value:
    strides = listed(b, steps, "its steps")
    for index, axis in enumerate(listed(b, axes, "its axes") if axes else range(len(strides))):
        x = b.slice(x, axis, _element(b, starts, index), _element(b, stops, index), strides[index])
    return x


def _element(b: Builder, vector: Value, index: int) -> Value:
    """One bound. It is computed apart from the others, so that it is known even if they are not."""
    op, inputs = vector.node.op, vector.node.inputs
    if not isinstance(op, ops.Select | ops.Predicate) or any(x.made_by(ops.Select) for x in inputs):
        return shaping.element(b, vector, index)
    return b.add(op, *(b.reshape(x, []) if x.type.size == 1 else _element(b, x, index) for x in inputs))


@ir_op("StridedSlice")
def strided_slice(
    b: Builder,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value | None = None,
    *,
    begin_mask: Ints = (),
    end_mask: Ints = (),
    ellipsis_mask: Ints = (),
    new_axis_mask: Ints = (),
    shrink_axis_mask: Ints = (),
) -> Value:
    """TensorFlow's op, with each mask as a list of bits. Unlike there, `begin_mask` holds for a dropped axis too."""
    (count,) = begin.type.static_shape
    if any([*new_axis_mask[count:], *shrink_axis_mask[count:]]):
        raise UnsupportedError(f"its masks add or drop an axis past the end of its {count} bounds")
    for index, flags in enumerate(zip(begin_mask, shrink_axis_mask)):
        if all(flags):
            begin = begin * b.const([int(other != index) for other in range(count)], begin.dtype)

    def bits(mask: Ints) -> int:
        return sum(1 << index for index, bit in enumerate(mask) if bit)

    return tf_ops.strided_slice(
        b,
        x,
        begin,
        end,
        strides or b.full(begin.type.static_shape, 1),
        begin_mask=bits(begin_mask),
        end_mask=bits(end_mask),
        ellipsis_mask=bits(ellipsis_mask),
        new_axis_mask=bits(new_axis_mask),
        shrink_axis_mask=bits(shrink_axis_mask),
    )


@ir_op("SpaceToBatch")
def space_to_batch(b: Builder, x: Value, block: Value, before: Value, after: Value) -> Value:
    return tf_ops.space_to_batch(b, x, b.slice(block, 0, 1), b.slice(b.stack([before, after], 1), 0, 1))


@ir_op("BatchToSpace")
def batch_to_space(b: Builder, x: Value, block: Value, before: Value, after: Value) -> Value:
    return tf_ops.batch_to_space(b, x, b.slice(block, 0, 1), b.slice(b.stack([before, after], 1), 0, 1))


@ir_op("DepthToSpace")
def depth_to_space(b: Builder, x: Value, *, mode: Literal["blocks_first", "depth_first"], block_size: int = 1) -> Value:
    batch, channels, *space = x.shape
    count, block = len(space), [block_size] * len(space)
    depth = channels // block_size**count
    parts = b.reshape(x, [batch, *([depth, *block] if mode == "depth_first" else [*block, depth]), *space])
    parts = parts if mode == "depth_first" else b.move_axis(parts, count + 1, 1)
    order = [0, 1, *(axis for i in range(2, 2 + count) for axis in (i + count, i))]
    return b.reshape(b.transpose(parts, order), [batch, depth, *(size * block_size for size in space)], x)


@ir_op("SpaceToDepth")
def space_to_depth(b: Builder, x: Value, *, mode: Literal["blocks_first", "depth_first"], block_size: int = 1) -> Value:
    batch, channels, *space = x.shape
    count, shrunk = len(space), [size // block_size for size in space]
    parts = b.reshape(x, [batch, channels, *(part for size in shrunk for part in (size, block_size))])
    parts = b.transpose(parts, [0, 1, *range(3, parts.rank, 2), *range(2, parts.rank, 2)])
    parts = parts if mode == "depth_first" else b.move_axis(parts, 1, count + 1)
    return b.reshape(parts, [batch, channels * block_size**count, *shrunk], x)


@ir_op("ShuffleChannels")
def shuffle_channels(b: Builder, x: Value, *, axis: int = 1, group: int = 1) -> Value:
    size = x.shape[axis_in(x.rank, axis)]
    if not isinstance(size, int) or group < 1 or size % group:
        raise UnsupportedError(f"axis {axis} of {x.type} does not fall into {group} groups of a fixed size")
    return b.gather(x, b.reshape(b.transpose(b.reshape(b.arange(size), [group, -1])), [-1]), axis)
