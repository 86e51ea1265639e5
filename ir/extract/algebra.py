"""Products, norms, normalisations and Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

from mo_rnn.plugin import (
    BOOL,
    F32,
    Builder,
    SourceNode,
    UnsupportedError,
    Value,
    axis_in,
    einsum,
    fourier,
    layers,
    ops,
    shaping,
)

from .attributes import Ints, ir_op
from .movement import listed


@ir_op("MatMul")
def matmul(b: Builder, x: Value, y: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return layers.matmul(b, x, y, transpose_a, transpose_b)


@ir_op("Einsum")
def einsum_(b: Builder, *operands: Value, equation: str) -> Value:
    return einsum(b, equation, operands)


@ir_op("ScaledDotProductAttention")
def attention(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    scale: Value | None = None,
    *,
    causal: bool,
) -> Value:
    """A causal one ignores its mask. A scalar 0 stands for no mask."""
    factor = b.reshape(scale, []) if scale else 1 / b.add(ops.Sqrt(), b.cast(b.dim(query, -1), query.dtype))
    scores = layers.matmul(b, query * factor, key, transpose_y=True)
    if causal:
        mask = b.add(ops.LessEqual(), shaping.diagonals(b, scores), 0)
    if mask and not (mask.rank == 0 and mask.constant and mask.constant.is_all(0)):
        scores = b.where(mask, scores, -math.inf) if mask.dtype == BOOL else scores + mask
    return layers.softmax(b, scores, -1) @ value


@ir_op("ReduceL1")
def reduce_l1(b: Builder, x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
    return b.reduce(ops.ReduceSum, b.add(ops.Abs(), x), listed(b, axes, "its axes"), keep_dims)


@ir_op("ReduceL2")
def reduce_l2(b: Builder, x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
    """On integers it computes in floats, and then rounds down."""
    floats = x if x.dtype.kind == "f" else b.cast(x, F32)
    squares = b.reduce(ops.ReduceSum, floats * floats, listed(b, axes, "its axes"), keep_dims)
    return b.cast(b.add(ops.Sqrt(), squares), x.dtype)


@ir_op("NormalizeL2")
def normalize_l2(b: Builder, x: Value, axes: Value, *, eps: float, eps_mode: Literal["add", "max"]) -> Value:
    if not (chosen := listed(b, axes, "its axes")):
        raise UnsupportedError("it has no axes")
    if eps_mode == "max":
        return layers.unit_length(b, x, chosen, eps)
    return x / b.add(ops.Sqrt(), b.reduce(ops.ReduceSum, x * x, chosen, keep_dims=True) + eps)


@ir_op("MVN")
def mvn_by_attributes(
    b: Builder,
    x: Value,
    *,
    eps: float,
    normalize_variance: bool,
    across_channels: bool = False,
    reduction_axes: Ints = (),
) -> Value:
    axes = b.vector(reduction_axes or range(1 if across_channels else 2, x.rank))
    return mvn(b, x, axes, eps=eps, normalize_variance=normalize_variance, eps_mode="inside_sqrt")


@ir_op("MVN", since=6)
def mvn(
    b: Builder,
    x: Value,
    axes: Value,
    *,
    eps: float,
    normalize_variance: bool,
    eps_mode: Literal["inside_sqrt", "outside_sqrt"],
) -> Value:
    chosen = listed(b, axes, "its axes")
    if normalize_variance and eps_mode == "inside_sqrt":
        return layers.layer_norm(b, x, chosen, None, None, eps)
    centred = x - b.reduce(ops.ReduceMean, x, chosen, keep_dims=True)
    if not normalize_variance:
        return centred
    return centred / (b.add(ops.Sqrt(), b.reduce(ops.ReduceMean, centred * centred, chosen, keep_dims=True)) + eps)


@ir_op("BatchNormInference", since=5)
def batch_norm(
    b: Builder, x: Value, scale: Value, offset: Value, mean: Value, variance: Value, *, epsilon: float
) -> Value:
    return layers.batch_norm(b, x, scale, offset, mean, variance, epsilon, axis=1)


@ir_op("GroupNormalization")
def group_norm(b: Builder, x: Value, scale: Value, offset: Value, *, num_groups: int, epsilon: float) -> Value:
    groups = b.reshape(x, [x.shape[0], num_groups, x.shape[1] // num_groups, *x.shape[2:]])
    normal = b.reshape(layers.layer_norm(b, groups, range(2, groups.rank), None, None, epsilon), b.shape(x))
    return normal * layers.along_axis(b, scale, 1, x.rank) + layers.along_axis(b, offset, 1, x.rank)


@ir_op("LRN")
def lrn(b: Builder, x: Value, axes: Value, *, alpha: float, beta: float, bias: float, size: int) -> Value:
    if listed(b, axes, "its axes") != [1] or size % 2 == 0:
        raise UnsupportedError("only an odd size across the channels is supported")
    return layers.local_response_norm(b, x, size, alpha, beta, bias)


@ir_op("DFT", "IDFT")
def dft(b: Builder, x: Value, axes: Value, sizes: Value | None = None, *, node: SourceNode) -> Value:
    """The last axis holds the real and the imaginary part, and is not counted in `axes`."""
    kind = ops.DFT if node.op_type == "DFT" else ops.IDFT
    return _transformed(b, kind, x, _signal_axes(b, x.rank - 1, axes, sizes))


@ir_op("RDFT")
def rdft(b: Builder, x: Value, axes: Value, sizes: Value | None = None) -> Value:
    *others, last = _signal_axes(b, x.rank, axes, sizes)
    return _transformed(b, ops.DFT, _transformed(b, ops.RDFT, x, [last]), others)


@ir_op("IRDFT")
def irdft(b: Builder, x: Value, axes: Value, sizes: Value | None = None) -> Value:
    *others, (axis, size) = _signal_axes(b, x.rank - 1, axes, sizes)
    length = 2 * (b.dim(x, axis) - 1) if size is None else size
    return fourier.real_inverse(b, _transformed(b, ops.IDFT, x, others), axis, length)


def _signal_axes(b: Builder, rank: int, axes: Value, sizes: Value | None) -> list[tuple[int, Value | None]]:
    """Each axis, and the size that it is cut or padded to first."""
    chosen = [axis_in(rank, axis) for axis in listed(b, axes, "its axes")]
    lengths = b.unstack(b.vector(sizes), 0) if sizes else [b.const(-1)] * len(chosen)
    return [(axis, None if length.scalar == -1 else length) for axis, length in zip(chosen, lengths)]


def _transformed(b: Builder, kind: type[ops.Fourier], x: Value, axes: Sequence[tuple[int, Value | None]]) -> Value:
    for axis, size in axes:
        x = b.add(kind(axis), shaping.fit(b, x, axis, size) if size else x)
    return x


@ir_op("STFT")
def stft(b: Builder, signal: Value, window: Value, size: Value, step: Value, *, transpose_frames: bool) -> Value:
    """A window that is shorter than the frame lies in its middle."""
    margin = b.scalar(size) - b.dim(window, 0)
    frames = layers.frames(b, signal, -1, size, step) * b.pad_axis(window, 0, margin / 2, margin - margin / 2)
    spectra = b.add(ops.RDFT(frames.rank - 1), frames)
    return b.move_axis(spectra, -2, -3) if transpose_frames else spectra
