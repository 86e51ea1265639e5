"""Ops that make and rearrange tensors."""

from __future__ import annotations

from typing import Any

from mo_rnn.blocks import tf_layers
from mo_rnn.plugin import I32, Builder, UnsupportedError, Value, axis_in, known, layers, ops

from ..attributes import StaticShape
from . import tf_op
from .complex import Complex, on_each_part

tf_op("StridedSlice")(on_each_part(tf_layers.strided_slice))
tf_op("Slice")(on_each_part(tf_layers.sized_slice))


@tf_op("Identity", "DeepCopy")
def identity(b: Builder, x: Any, *, message: str = "") -> Any:
    """Also for StopGradient and its kin, of which one has a message."""
    return x


@tf_op("CheckNumerics", "CheckNumericsV2", "Print")
def checked(b: Builder, x: Value, *shown: Any, message: str = "", first_n: int = -1, summarize: int = 3) -> Value:
    return x


@tf_op("EnsureShape")
@on_each_part
def ensure_shape(b: Builder, x: Value, *, shape: StaticShape) -> Value:
    if shape is None or all(size is None or size == dim for size, dim in zip(shape, x.shape, strict=True)):
        return x
    return b.reshape(x, [dim if size is None else size for size, dim in zip(shape, x.shape)])


@tf_op("Shape", "VariableShape")
def shape_of(b: Builder, x: Value | Complex, *, out_type: Any = I32) -> Value:
    return b.cast(b.shape(x.real if isinstance(x, Complex) else x), out_type)


@tf_op("ShapeN")
def shapes_of(b: Builder, *tensors: Value, out_type: Any = I32) -> list[Value]:
    return [shape_of(b, x, out_type=out_type) for x in tensors]


@tf_op("Size")
def size_of(b: Builder, x: Value, *, out_type: Any = I32) -> Value:
    return b.reduce(ops.ReduceProd, shape_of(b, x, out_type=out_type), 0)


@tf_op("Rank")
def rank_of(b: Builder, x: Value | Complex) -> Value:
    return size_of(b, shape_of(b, x))


@tf_op("Fill")
@on_each_part
def fill(b: Builder, shape: Value, value: Value, *, index_type: Any = I32) -> Value:
    return b.full(shape, value)


@tf_op("ZerosLike")
@on_each_part
def zeros_like(b: Builder, x: Value) -> Value:
    return b.full(b.shape(x), 0, x.dtype)


@tf_op("OnesLike")
def ones_like(b: Builder, x: Value) -> Value:
    return b.full(b.shape(x), 1, x.dtype)


@tf_op("Range")
def arange(b: Builder, start: Value, limit: Value, delta: Value) -> Value:
    return b.add(ops.Range(start.dtype), start, limit, delta)


@tf_op("LinSpace")
def linspace(b: Builder, start: Value, stop: Value, count: Value) -> Value:
    intervals = b.cast(b.add(ops.Maximum(), count - 1, 1), start.dtype)
    return start + b.cast(b.arange(count), start.dtype) * ((stop - start) / intervals)


@tf_op("OneHot")
def one_hot(b: Builder, indices: Value, depth: Value, on: Value, off: Value, *, axis: int = -1) -> Value:
    return layers.one_hot(b, indices, depth, on, off, axis)


@tf_op("Reshape")
@on_each_part
def reshape(b: Builder, x: Value, shape: Value) -> Value:
    return b.reshape(x, shape)


@tf_op("ExpandDims")
@on_each_part
def expand_dims(b: Builder, x: Value, axis: Value) -> Value:
    return b.unsqueeze(x, known(axis, "the axis"))


@tf_op("Squeeze")
@on_each_part
def squeeze(b: Builder, x: Value, *, squeeze_dims: list[int] | tuple[()] = ()) -> Value:
    return tf_layers.squeeze(b, x, squeeze_dims)


@tf_op("Transpose")
@on_each_part
def transpose(b: Builder, x: Value, order: Value) -> Value:
    return b.transpose(x, known(order, "the order of the axes"))


@tf_op("BroadcastTo")
@on_each_part
def broadcast_to(b: Builder, x: Value, shape: Value) -> Value:
    return b.broadcast(x, shape)


@tf_op("BroadcastArgs")
def broadcast_args(b: Builder, first: Value, second: Value) -> Value:
    return b.cast(b.shape(b.broadcast(b.full(first, False), second)), first.dtype)


@tf_op("Tile")
@on_each_part
def tile(b: Builder, x: Value, repeats: Value) -> Value:
    return b.add(ops.Tile(), x, b.vector(repeats))


@tf_op("ConcatV2")
@on_each_part
def concat(b: Builder, *inputs: Value) -> Value:
    return b.concat(inputs[:-1], known(inputs[-1], "the axis"))


@tf_op("Concat")
def old_concat(b: Builder, axis: Value, *parts: Value) -> Value:
    return concat(b, *parts, axis)


@tf_op("Pack")
@on_each_part
def pack(b: Builder, *parts: Value, axis: int = 0) -> Value:
    return b.stack(parts, axis)


@tf_op("Unpack")
@on_each_part
def unpack(b: Builder, x: Value, *, num: int, axis: int = 0) -> tuple[Value, ...]:
    return b.unstack(x, axis, num)


@tf_op("Split")
@on_each_part
def split(b: Builder, axis: Value, x: Value, *, num_split: int) -> tuple[Value, ...]:
    return b.split(x, num_split, known(axis, "the axis"))


@tf_op("SplitV")
@on_each_part
def split_v(b: Builder, x: Value, sizes: Value, axis: Value, *, num_split: int) -> tuple[Value, ...]:
    return tf_layers.split_v(b, x, sizes, known(axis, "the axis"))


@tf_op("Pad", "PadV2")
@on_each_part
def pad(b: Builder, x: Value, paddings: Value, value: Value | float = 0) -> Value:
    return tf_layers.pad(b, x, paddings, fill=value)


@tf_op("MirrorPad")
def mirror_pad(b: Builder, x: Value, paddings: Value, *, mode: str) -> Value:
    return tf_layers.pad(b, x, paddings, mode.lower())


@tf_op("ReverseV2")
@on_each_part
def reverse(b: Builder, x: Value, axes: Value) -> Value:
    for axis in known(axes, "the axes"):
        x = b.reverse(x, axis)
    return x


@tf_op("ReverseSequence")
def reverse_sequence(b: Builder, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int = 0) -> Value:
    return b.add(ops.ReverseSequence(axis_in(x.rank, batch_dim), axis_in(x.rank, seq_dim)), x, lengths)


@tf_op("Roll")
def roll(b: Builder, x: Value, shifts: Value, axes: Value) -> Value:
    for shift, axis in zip(b.unstack(b.vector(shifts), 0), known(b.vector(axes), "the axes")):
        x = b.gather(x, b.add(ops.FloorMod(), b.arange(b.dim(x, axis)) - shift, b.dim(x, axis)), axis)
    return x


@tf_op("SpaceToBatchND")
def space_to_batch(b: Builder, x: Value, block: Value, paddings: Value) -> Value:
    return tf_layers.space_to_batch(b, x, known(block, "the block's shape"), paddings)


@tf_op("DepthToSpace")
def depth_to_space(b: Builder, x: Value, *, block_size: int, data_format: str = "NHWC") -> Value:
    if data_format != "NHWC":
        raise UnsupportedError(f"the data format {data_format!r} is not supported")
    batch, height, width, channels = x.shape
    blocks = b.transpose(b.reshape(x, [batch, height, width, block_size, -1]), [0, 1, 3, 2, 4])
    return b.reshape(blocks, [batch, height * block_size, width * block_size, channels // block_size**2], x)


@tf_op("BatchToSpaceND")
def batch_to_space(b: Builder, x: Value, block: Value, crops: Value) -> Value:
    return tf_layers.batch_to_space(b, x, known(block, "the block's shape"), crops)
