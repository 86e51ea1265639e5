"""Convolution, pooling, normalisation and decoding."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import I64, Builder, ShapeError, UnsupportedError, Value, known, layers, ops

from . import tf_op


def _window(
    data_format: str, strides: Sequence[int], padding: str, pads: Sequence[int] = (), dilations: Sequence[int] = ()
) -> layers.Window:
    if padding not in ("SAME", "VALID", "EXPLICIT"):
        raise UnsupportedError(f"the padding {padding!r} is not supported")
    return layers.Window(
        _in_space(data_format, strides),
        _in_space(data_format, dilations),
        _in_space(data_format, pads[0::2], elsewhere=0),
        _in_space(data_format, pads[1::2], elsewhere=0),
        "same_upper" if padding == "SAME" else "explicit",
        channels_last=data_format.endswith("C"),
    )


def _in_space(data_format: str, sizes: Sequence[int], elsewhere: int = 1) -> list[int]:
    """The sizes for the spatial axes, from a list for all axes."""
    if data_format not in ("NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise UnsupportedError(f"the data format {data_format!r} is not supported")
    channel = 1 if data_format[1] == "C" else len(sizes) - 1
    if sizes and (sizes[0], sizes[channel]) != (elsewhere, elsewhere):
        raise UnsupportedError(f"a window over the batch or the channels, as {list(sizes)} has it, is not supported")
    return [size for axis, size in enumerate(sizes) if axis not in (0, channel)]


def _kernel_last(b: Builder, weights: Value) -> Value:
    """[*kernel, a, b] as [b, a, *kernel]."""
    return b.transpose(weights, [-1, -2, *range(weights.rank - 2)])


def _channels(x: Value, window: layers.Window) -> int:
    channels = x.shape[-1 if window.channels_last else 1]
    return channels if isinstance(channels, int) else 0


@tf_op("Conv2D", "Conv3D")
def convolution(
    b: Builder,
    x: Value,
    weights: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (),
) -> Value:
    """Weights with fewer input channels than the input has make groups."""
    window = _window(data_format, strides, padding, explicit_paddings, dilations)
    groups = max(1, _channels(x, window) // weights.type.static_shape[-2])
    return layers.convolution(b, x, _kernel_last(b, weights), None, window, groups)


@tf_op("DepthwiseConv2dNative")
def depthwise_convolution(
    b: Builder,
    x: Value,
    weights: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (),
) -> Value:
    *kernel, channels, multiplier = weights.type.static_shape
    filters = _kernel_last(b, b.reshape(weights, [*kernel, 1, channels * multiplier]))
    window = _window(data_format, strides, padding, explicit_paddings, dilations)
    return layers.convolution(b, x, filters, None, window, channels)


@tf_op("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def transposed_convolution(
    b: Builder,
    shape: Value,
    weights: Value,
    x: Value,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: Sequence[int] = (),
) -> Value:
    """All that the kernel reaches, cut down to the `shape` of the input of the convolution that it reverses."""
    window = _window(data_format, strides, padding, explicit_paddings, dilations)
    whole = window.replace(pads_begin=(), pads_end=(), auto_pad="explicit")
    y = layers.transposed_convolution(b, x, _kernel_last(b, weights), None, whole)
    first = 1 if window.channels_last else 2
    for index, axis in enumerate(range(first, first + x.rank - 2)):
        excess = b.dim(y, axis) - b.cast(b.gather(shape, axis if shape.shape == (x.rank,) else index), I64)
        before = b.const(window.pads_begin[index] if window.pads_begin else 0)
        if padding == "SAME":
            before = b.add(ops.Maximum(), excess, 0) / 2
        y = b.pad_axis(y, axis, -before, before - excess)
    return y


@tf_op("MaxPool", "MaxPool3D")
def max_pool(
    b: Builder,
    x: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    data_format: str = "NHWC",
) -> Value:
    window = _window(data_format, strides, padding, explicit_paddings)
    return layers.max_pool(b, x, _in_space(data_format, ksize), window)


@tf_op("MaxPoolV2")
def max_pool_v2(b: Builder, x: Value, size: Value, steps: Value, *, padding: str, data_format: str = "NHWC") -> Value:
    ksize, strides = known(size, "the window's size"), known(steps, "the strides")
    return max_pool(b, x, ksize=ksize, strides=strides, padding=padding, data_format=data_format)


@tf_op("AvgPool", "AvgPool3D")
def average_pool(
    b: Builder, x: Value, *, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str = "NHWC"
) -> Value:
    return layers.average_pool(b, x, _in_space(data_format, ksize), _window(data_format, strides, padding))


@tf_op("BiasAdd", "BiasAddV1")
def bias_add(b: Builder, x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    return x + (layers.along_axis(b, bias, 1, x.rank) if data_format == "NCHW" else bias)


@tf_op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    b: Builder,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> Value:
    """With `is_training` it uses the batch's own statistics. The other outputs serve only training."""
    axis = x.rank - 1 if data_format.endswith("C") else 1
    data = b.cast(x, scale.dtype)
    if is_training:
        scale, offset = (layers.along_axis(b, vector, axis, x.rank) for vector in (scale, offset))
        y = layers.layer_norm(b, data, [i for i in range(x.rank) if i != axis], scale, offset, epsilon)
    else:
        y = layers.batch_norm(b, data, scale, offset, mean, variance, epsilon, axis)
    return b.cast(y, x.dtype)


@tf_op("CTCGreedyDecoder")
def ctc_greedy_decoder(
    b: Builder, logits: Value, lengths: Value, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Value]:
    """The labels as a sparse tensor (indices, values, shape), and minus the sum of each row's best logits."""
    if logits.rank != 3:
        raise ShapeError(f"the logits must be [time, batch, classes], but are {logits.type}")
    scores = b.move_axis(logits, 0, 1)
    labels, real = layers.arg_extreme(b, scores, 2), layers.length_mask(b, lengths, scores, 1)
    dropped = b.add(ops.Equal(), labels, b.dim(scores, 2) + blank_index if blank_index < 0 else blank_index)
    if merge_repeated:
        previous = b.pad(labels, [0, 1], [0, -1], fill=-1)
        dropped = b.add(ops.LogicalOr(), dropped, b.add(ops.Equal(), labels, previous))
    kept = b.add(ops.LogicalAnd(), real, b.add(ops.LogicalNot(), dropped))
    counts = b.add(ops.CumSum(1), b.cast(kept, I64))
    steps = b.transpose(b.add(ops.NonZero(), kept))
    indices = b.stack([b.gather(steps, 0, 1), b.add(ops.GatherND(), counts, steps) - 1], 1)
    shape = b.vector([b.dim(scores, 0), b.reduce(ops.ReduceMax, counts, None)])
    best = b.where(real, b.reduce(ops.ReduceMax, scores, 2), 0)
    return [indices, b.add(ops.GatherND(), labels, steps), shape, -b.reduce(ops.ReduceSum, best, 1, keep_dims=True)]
