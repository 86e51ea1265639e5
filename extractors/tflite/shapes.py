"""Ops that read shapes, make tensors of a shape, or rearrange elements."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from mo_rnn.blocks import tf_layers
from mo_rnn.core.tensor_type import DType
from mo_rnn.plugin import I32, I64, Builder, ShapeError, SourceNode, Value, axis_in, extractor, known, layers, ops

from .arithmetic import known_axis
from .neural import bounded


@extractor("tflite", "SHAPE")
def shape_of(b: Builder, x: Value, *, dtype: DType) -> Value:
    return b.cast(b.shape(x), dtype)


@extractor("tflite", "RANK")
def rank(b: Builder, x: Value) -> Value:
    return b.const(x.rank, I32)


@extractor("tflite", "BROADCAST_ARGS")
def broadcast_args(b: Builder, first: Value, second: Value) -> Value:
    return b.cast(b.shape(b.broadcast(b.full(first, 0.0), second)), first.dtype)


@extractor("tflite", "FILL")
def fill(b: Builder, shape: Value, value: Value) -> Value:
    return b.full(shape, value)


@extractor("tflite", "ZEROS_LIKE")
def zeros_like(b: Builder, x: Value) -> Value:
    return b.full(b.shape(x), 0, x.dtype)


@extractor("tflite", "RANGE")
def range_(b: Builder, start: Value, stop: Value, step: Value) -> Value:
    return b.add(ops.Range(start.dtype), start, stop, step)


@extractor("tflite", "ONE_HOT")
def one_hot(b: Builder, indices: Value, depth: Value, on: Value, off: Value, *, axis: int = 0) -> Value:
    return layers.one_hot(b, indices, depth, b.reshape(on, []), b.reshape(off, []), axis)


@extractor("tflite", "WHERE")
def where(b: Builder, condition: Value) -> Value:
    return b.transpose(b.add(ops.NonZero(), condition))


@extractor("tflite", "RESHAPE")
def reshape(b: Builder, x: Value, shape: Value | None = None, *, new_shape: Sequence[int] = ()) -> Value:
    if shape and shape.rank == 1:
        return b.reshape(x, shape)
    return b.reshape(x, () if new_shape == (0,) else new_shape)  # [0] is how old files spell a scalar


@extractor("tflite", "SQUEEZE")
def squeeze(b: Builder, x: Value, *, axes: Sequence[int] = ()) -> Value:
    return tf_layers.squeeze(b, x, axes)


@extractor("tflite", "EXPAND_DIMS")
def expand_dims(b: Builder, x: Value, axis: Value) -> Value:
    return b.unsqueeze(x, known_axis(axis))


@extractor("tflite", "TRANSPOSE")
def transpose(b: Builder, x: Value, order: Value) -> Value:
    return b.transpose(x, known(order, "the order of the axes"))


@extractor("tflite", "BROADCAST_TO")
def broadcast_to(b: Builder, x: Value, shape: Value) -> Value:
    return b.broadcast(x, shape)


@extractor("tflite", "TILE")
def tile(b: Builder, x: Value, repeats: Value) -> Value:
    return b.add(ops.Tile(), x, b.vector(repeats))


@extractor("tflite", "CONCATENATION")
def concatenation(b: Builder, *parts: Value, axis: int = 0, activation: str = "none") -> Value:
    return bounded(b, b.concat(parts, axis), activation)


@extractor("tflite", "PACK")
def pack(b: Builder, *parts: Value, axis: int = 0) -> Value:
    return b.stack(parts, axis)


@extractor("tflite", "UNPACK")
def unpack(b: Builder, x: Value, *, node: SourceNode, axis: int = 0) -> tuple[Value, ...]:
    size = x.shape[axis_in(x.rank, axis)]
    if isinstance(size, int) and size != len(node.outputs):
        raise ShapeError(f"it takes {len(node.outputs)} slices from axis {axis} of {x.type}")
    return b.unstack(x, axis, len(node.outputs))


@extractor("tflite", "SPLIT")
def split(b: Builder, axis: Value, x: Value, *, node: SourceNode) -> tuple[Value, ...]:
    return b.split(x, len(node.outputs), known_axis(axis))


@extractor("tflite", "SPLIT_V")
def split_v(b: Builder, x: Value, sizes: Value, axis: Value) -> tuple[Value, ...]:
    return tf_layers.split_v(b, x, sizes, known_axis(axis))


@extractor("tflite", "SLICE")
def slice_(b: Builder, x: Value, begin: Value, size: Value) -> Value:
    return tf_layers.sized_slice(b, x, begin, size)


@extractor("tflite", "STRIDED_SLICE")
def strided_slice(
    b: Builder, x: Value, begin: Value, end: Value, strides: Value, *, offset: bool = False, **masks: int
) -> Value:
    return tf_layers.strided_slice(b, x, begin, begin + end if offset else end, strides, **masks)


@extractor("tflite", "GATHER")
def gather(b: Builder, x: Value, indices: Value, *, axis: int = 0, batch_dims: int = 0) -> Value:
    return b.gather(x, indices, axis, batch_dims + indices.rank if batch_dims < 0 else batch_dims)


@extractor("tflite", "GATHER_ND")
def gather_nd(b: Builder, x: Value, indices: Value) -> Value:
    return b.add(ops.GatherND(), x, indices)


@extractor("tflite", "SCATTER_ND")
def scatter_nd(b: Builder, indices: Value, updates: Value, shape: Value) -> Value:
    return b.add(ops.ScatterND("sum"), b.full(shape, 0, updates.dtype), indices, updates)


@extractor("tflite", "REVERSE_V2")
def reverse(b: Builder, x: Value, axes: Value) -> Value:
    return functools.reduce(b.reverse, known(axes, "the axes"), x)


@extractor("tflite", "REVERSE_SEQUENCE")
def reverse_sequence(b: Builder, x: Value, lengths: Value, *, seq_dim: int = 0, batch_dim: int = 0) -> Value:
    return b.add(ops.ReverseSequence(batch_dim, seq_dim), x, b.cast(lengths, I64))


@extractor("tflite", "PAD", "PADV2")
def pad(b: Builder, x: Value, paddings: Value, fill: Value | None = None) -> Value:
    return tf_layers.pad(b, x, paddings, fill=fill or 0)


@extractor("tflite", "MIRROR_PAD")
def mirror_pad(b: Builder, x: Value, paddings: Value, *, symmetric: bool = False) -> Value:
    return tf_layers.pad(b, x, paddings, "symmetric" if symmetric else "reflect")


@extractor("tflite", "SPACE_TO_BATCH_ND")
def space_to_batch(b: Builder, x: Value, block: Value, paddings: Value) -> Value:
    return tf_layers.space_to_batch(b, x, known(block, "the block's shape"), paddings)


@extractor("tflite", "BATCH_TO_SPACE_ND")
def batch_to_space(b: Builder, x: Value, block: Value, crops: Value) -> Value:
    return tf_layers.batch_to_space(b, x, known(block, "the block's shape"), crops)
