"""Dense, embedding, masking, normalisation and reshaping layers, and those that act in training only."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mo_rnn.plugin import (
    F32,
    I64,
    Builder,
    ShapeError,
    SourceNode,
    UnsupportedError,
    Value,
    axis_in,
    dims,
    extractor,
    layers,
    ops,
)

from . import Masked
from .activation import activate
from .config import flattened


def unpack(weights: Sequence[Value], *present: object) -> list[Any]:
    """The weights that a layer may have, with None for each that its config says it has not."""
    if len(weights) != (needed := sum(map(bool, present))):
        raise ShapeError(f"it has {len(weights)} weights, but its config needs {needed}")
    remaining = iter(weights)
    return [next(remaining) if is_there else None for is_there in present]


@extractor("keras", "Dense")
def dense(
    b: Builder, x: Value, *, weights: list[Value], units: int, activation: Any, use_bias: bool, node: SourceNode
) -> Value:
    kernel, bias = unpack(weights, True, use_bias)
    if kernel.shape[1:] != (units,):
        raise ShapeError(f"its kernel is {kernel.type}, but it has {units} units")
    product = b.cast(x, F32) @ kernel
    return activate(b, product + bias if bias else product, activation=activation, node=node)


@extractor("keras", "Embedding")
def embedding(
    b: Builder,
    ids: Value,
    *,
    weights: list[Value],
    input_dim: int,
    output_dim: int,
    mask_zero: bool,
    sparse: bool = False,  # the same numbers, in another container
) -> Masked:
    (table,) = unpack(weights, True)
    if table.shape != (input_dim, output_dim):
        raise ShapeError(f"its table is {table.type}, but should be [{input_dim}, {output_dim}]")
    whole = ids if ids.dtype.kind == "i" else b.cast(ids, I64)
    return Masked(b.gather(table, whole), differs(b, ids, 0) if mask_zero else None)


def differs(b: Builder, x: Any, y: Any) -> Value:
    return b.add(ops.LogicalNot(), b.add(ops.Equal(), x, y))


@extractor("keras", "Masking")
def masking_layer(b: Builder, x: Value, *, mask_value: float) -> Masked:
    mask = b.reduce(ops.ReduceLogicalOr, differs(b, x, mask_value), -1)
    return Masked(x if mask_value == 0 else b.where(b.unsqueeze(mask, -1), x, 0), mask)


@extractor(
    "keras", "Identity", "Dropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D", "AlphaDropout",
    "GaussianDropout", "GaussianNoise", "ActivityRegularization",
)  # fmt: skip
def identity(b: Builder, x: Value, *, training: bool = False, **of_training: Any) -> Value:
    if training:
        raise UnsupportedError("it is called with training=True, so it is random at inference too")
    return x


def _over_axes(b: Builder, weight: Value | None, x: Value, axis: Any) -> Any:
    """A weight with one dimension for each of the axes, shaped to broadcast against `x`."""
    axes = sorted(axis_in(x.rank, each) for each in flattened(axis) if each is not None)
    if not weight or not axes or weight.type.size == 1:
        return weight and b.reshape(weight, [])
    return b.reshape(weight, [x.shape[each] if each in axes else 1 for each in range(axes[0], x.rank)])


@extractor("keras", "BatchNormalization", "BatchNormalizationV1", "SyncBatchNormalization")
def batch_normalization(
    b: Builder, x: Value, *, weights: list[Value], axis: Any, epsilon: float, center: bool, scale: bool
) -> Value:
    if len(axes := flattened(axis)) != 1:
        raise UnsupportedError("batch normalisation over several axes is not supported")
    gamma, beta, mean, variance = unpack(weights, scale, center, True, True)
    return layers.batch_norm(b, x, gamma, beta, mean, variance, epsilon, axes[0])


@extractor("keras", "LayerNormalization")
def layer_normalization(
    b: Builder,
    x: Value,
    *,
    axis: Any,
    epsilon: float,
    center: bool,
    scale: bool,
    rms_scaling: bool = False,
    weights: Sequence[Value] = (),
) -> Value:
    if rms_scaling:
        raise UnsupportedError("rms_scaling is not supported")
    gamma, beta = (_over_axes(b, weight, x, axis) for weight in unpack(weights, scale, center))
    return layers.layer_norm(b, x, flattened(axis), gamma, beta, epsilon)


@extractor("keras", "GroupNormalization")
def group_normalization(
    b: Builder,
    x: Value,
    *,
    groups: int,
    axis: int,
    epsilon: float,
    center: bool,
    scale: bool,
    mask: Value | None,
    weights: Sequence[Value] = (),
) -> Value:
    if mask:
        raise UnsupportedError("group normalisation of a masked input is not supported")
    gamma, beta = (_over_axes(b, weight, x, axis) for weight in unpack(weights, scale, center))
    by_channel = b.move_axis(x, axis, 1)
    grouped = b.reshape(by_channel, [x.shape[0], by_channel.shape[1] if groups == -1 else groups, -1])
    y = b.move_axis(b.reshape(layers.layer_norm(b, grouped, [2], None, None, epsilon), b.shape(by_channel)), 1, axis)
    y = y * gamma if gamma else y
    return y + beta if beta else y


@extractor("keras", "RMSNormalization")
def rms_normalization(b: Builder, x: Value, *, weights: list[Value], axis: Any, epsilon: float) -> Value:
    mean_square = b.reduce(ops.ReduceMean, x * x, flattened(axis), keep_dims=True)
    return x / b.add(ops.Sqrt(), mean_square + epsilon) * _over_axes(b, weights[0], x, axis)


@extractor("keras", "UnitNormalization")
def unit_normalization(b: Builder, x: Value, *, axis: Any, node: SourceNode) -> Value:
    return unit_length(b, x, flattened(axis), 1e-24 if node.version >= 30600 else 1e-12)


def unit_length(b: Builder, x: Value, axes: Sequence[int], least_square: float) -> Value:
    square = b.reduce(ops.ReduceSum, x * x, axes, keep_dims=True)
    return x / b.add(ops.Sqrt(), b.add(ops.Maximum(), square, least_square))


@extractor("keras", "Normalization")
def normalization(
    b: Builder,
    x: Value,
    *,
    axis: Any,
    mean: Any = None,
    variance: Any = None,
    invert: bool = False,
    weights: Sequence[Value] = (),
) -> Value:
    statistics = weights[:2] if mean is None else [mean, variance]
    mean, variance = (_over_axes(b, b.const(values, F32), x, axis) for values in statistics)
    deviation = b.add(ops.Maximum(), b.add(ops.Sqrt(), variance), 1e-7)
    return b.cast(x, F32) * deviation + mean if invert else (b.cast(x, F32) - mean) / deviation


@extractor("keras", "Rescaling")
def rescaling(b: Builder, x: Value, *, scale: Any, offset: Any) -> Value:
    return b.cast(x, F32) * b.const(scale, F32) + b.const(offset, F32)


@extractor("keras", "Flatten")
def flatten(b: Builder, x: Value, *, data_format: str = "channels_last") -> Value:
    if data_format == "channels_first" and x.rank > 1:
        x = b.move_axis(x, 1, -1)
    return b.reshape(x, [x.shape[0], dims.product(x.shape[1:])])


@extractor("keras", "Reshape")
def reshape(b: Builder, x: Value, *, target_shape: list[int]) -> Value:
    return b.reshape(x, [x.shape[0], *target_shape])


@extractor("keras", "Permute")
def permute(b: Builder, x: Value, *, dims: list[int]) -> Value:
    return b.transpose(x, [0, *dims])


@extractor("keras", "RepeatVector")
def repeat_vector(b: Builder, x: Value, *, n: int) -> Value:
    return b.broadcast(b.unsqueeze(x, 1), [1, n, 1])
