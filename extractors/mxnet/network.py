"""The layers of a network other than the recurrent ones, and loss heads as they act at inference."""

from __future__ import annotations

import math
from typing import Any

from mo_rnn.plugin import (
    I64,
    Builder,
    Dim,
    ShapeError,
    SourceNode,
    UnsupportedError,
    Value,
    activations,
    axis_in,
    dims,
    extractor,
    layers,
    ops,
)

from .shapes import flatten as flattened
from .symbol import ints


@extractor("mxnet", "FullyConnected")
def fully_connected(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    num_hidden: int,
    no_bias: bool = False,
    flatten: bool = True,
) -> Value:
    if weight.rank != 2 or not dims.may_equal(weight.shape[0], num_hidden):
        raise ShapeError(f"its weight is {weight.type}, but num_hidden is {num_hidden}")
    if flatten and x.rank != 2:
        x = b.reshape(x, [x.shape[0], weight.shape[1]], weight)
    return layers.linear(b, x, weight, None if no_bias else bias)


def _window(stride: Any, dilate: Any, pad: Any, layout: str | None) -> layers.Window:
    if layout and not layout.startswith("NC"):
        raise UnsupportedError(f"the layout {layout} is not supported")
    return layers.Window(ints(stride), ints(dilate), ints(pad), ints(pad))


def _check_filters(weight: Value, kernel: Any, filters: Dim, num_filter: int) -> None:
    if weight.shape[2:] != ints(kernel) or filters != num_filter:
        raise ShapeError(f"its weight is {weight.type}, but it has {num_filter} filters of {list(ints(kernel))}")


@extractor("mxnet", "Convolution", "Convolution_v1")
def convolution(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    kernel: Any,
    num_filter: int,
    stride: Any = (),
    dilate: Any = (),
    pad: Any = (),
    num_group: int = 1,
    no_bias: bool = False,
    layout: str | None = None,
) -> Value:
    window = _window(stride, dilate, pad, layout)
    _check_filters(weight, kernel, weight.shape[0], num_filter)
    return layers.convolution(b, x, weight, None if no_bias else bias, window, num_group)


@extractor("mxnet", "Deconvolution")
def deconvolution(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    kernel: Any,
    num_filter: int,
    stride: Any = (),
    dilate: Any = (),
    pad: Any = (),
    adj: Any = (),
    target_shape: Any = (),
    num_group: int = 1,
    no_bias: bool = True,
    layout: str | None = None,
) -> Value:
    if any(ints(target_shape)):
        raise UnsupportedError("target_shape is not supported")
    window = _window(stride, dilate, pad, layout)
    _check_filters(weight, kernel, weight.shape[1] * num_group, num_filter)
    return layers.transposed_convolution(b, x, weight, None if no_bias else bias, window, num_group, ints(adj))


@extractor("mxnet", "Pooling")
def pooling(
    b: Builder,
    x: Value,
    *,
    kernel: Any = (),
    pool_type: str = "max",
    global_pool: bool = False,
    pooling_convention: str = "valid",
    stride: Any = (),
    pad: Any = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
) -> Value:
    reductions = {"max": ops.ReduceMax, "avg": ops.ReduceMean, "sum": ops.ReduceSum}
    if pool_type not in reductions or pooling_convention not in ("valid", "full"):
        raise UnsupportedError(f"{pool_type} pooling with the convention {pooling_convention!r} is not supported")
    kernel, window = ints(kernel), _window(stride, (), pad, layout)
    if global_pool:
        return b.reduce(reductions[pool_type], x, range(2, x.rank), keep_dims=True)

    strides, _, pads, _, _ = window.attributes(x)
    # "full" adds a window that reaches past the padding; that part of it never counts.
    beyond = [step - 1 if pooling_convention == "full" else 0 for step in strides]
    if pool_type == "sum":
        pads_end = [padding + more for padding, more in zip(pads, beyond)]
        return layers.average_pool(b, x, kernel, window.replace(pads_end=pads_end), True) * math.prod(kernel)
    if pool_type == "avg" and count_include_pad in (None, True):
        x, pads = b.pad(x, [0, 0, *pads], [0, 0, *pads]), (0,) * len(pads)
    window = window.replace(pads_begin=pads, pads_end=[padding + more for padding, more in zip(pads, beyond)])
    return (layers.max_pool if pool_type == "max" else layers.average_pool)(b, x, kernel, window)


@extractor("mxnet", "BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", "_contrib_SyncBatchNorm")
def batch_norm(
    b: Builder,
    x: Value,
    gamma: Value,
    beta: Value,
    mean: Value,
    variance: Value,
    *,
    eps: float = 1e-3,
    fix_gamma: bool = True,
    axis: int = 1,
    # These act in training only.
    momentum: float = 0.9,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: int = 1,
    key: Any = None,
) -> Value:
    return layers.batch_norm(b, x, None if fix_gamma else gamma, beta, mean, variance, eps, axis)


@extractor("mxnet", "LayerNorm")
def layer_norm(
    b: Builder, x: Value, gamma: Value, beta: Value, *, axis: int = -1, eps: float = 1e-5, output_mean_var: bool = False
) -> Value:
    scale, offset = (b.unsqueeze(vector, range(1, x.rank - axis_in(x.rank, axis))) for vector in (gamma, beta))
    return layers.layer_norm(b, x, [axis], scale, offset, eps)


@extractor("mxnet", "InstanceNorm")
def instance_norm(b: Builder, x: Value, gamma: Value, beta: Value, *, eps: float = 1e-3) -> Value:
    scale, offset = (layers.along_axis(b, vector, 1, x.rank) for vector in (gamma, beta))
    return layers.layer_norm(b, x, range(2, x.rank), scale, offset, eps)


@extractor("mxnet", "L2Normalization")
def l2_normalization(b: Builder, x: Value, *, eps: float = 1e-10, mode: str = "instance") -> Value:
    axes = {"instance": range(1, x.rank), "channel": range(1, 2), "spatial": range(2, x.rank)}[mode]
    return x / b.add(ops.Sqrt(), b.reduce(ops.ReduceSum, x * x, axes, keep_dims=True) + eps)


@extractor("mxnet", "Activation")
def activation(b: Builder, x: Value, *, act_type: str) -> Value:
    return activations.activate(b, ops.Activation("softplus" if act_type == "softrelu" else act_type), x)


@extractor("mxnet", "hard_sigmoid")
def hard_sigmoid(b: Builder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return activations.activate(b, ops.Activation("hard_sigmoid", alpha, beta), x)


@extractor("mxnet", "LeakyReLU")
def leaky_relu(
    b: Builder,
    x: Value,
    gamma: Value | None = None,
    *,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Value:
    if gamma:
        return activations.prelu(b, x, layers.along_axis(b, gamma, 1, x.rank) if gamma.rank == 1 < x.rank else gamma)
    functions = {
        "leaky": ops.Activation("leaky_relu", slope),
        "rrelu": ops.Activation("leaky_relu", (lower_bound + upper_bound) / 2),
        "selu": activations.SELU,
    }
    return activations.activate(b, functions.get(act_type, ops.Activation(act_type, slope)), x)


@extractor("mxnet", "Dropout")
def dropout(b: Builder, x: Value, *, p: float = 0.5, mode: str = "training", axes: Any = ()) -> Value:
    if mode != "training" and p:
        raise UnsupportedError(f"with mode {mode!r} it is random at inference too")
    return x


@extractor("mxnet", "softmax", "log_softmax", "softmin")
def softmax(
    b: Builder,
    x: Value,
    length: Value | None = None,
    *,
    node: SourceNode,
    axis: int = -1,
    temperature: float | None = None,
    dtype: str | None = None,
    use_length: bool = False,
) -> Value:
    x = -x if node.op_type == "softmin" else x
    x = x / temperature if temperature else x
    if not (length and use_length):
        return layers.softmax(b, x, axis, log=node.op_type == "log_softmax")
    positions = layers.along_axis(b, b.arange(b.dim(x, axis)), axis, x.rank)
    within = b.add(ops.Less(), positions, b.unsqueeze(b.cast(length, I64), axis))
    return b.where(within, layers.softmax(b, b.where(within, x, -1e30), axis), 0)


@extractor("mxnet", "SoftmaxActivation")
def softmax_activation(b: Builder, x: Value, *, mode: str = "instance") -> Value:
    return softmax_output(b, x, multi_output=mode == "channel")


@extractor("mxnet", "SoftmaxOutput", "Softmax", "WarpCTC")
def softmax_output(
    b: Builder, x: Value, *, multi_output: bool = False, preserve_shape: bool = False, **of_the_loss: Any
) -> Value:
    if multi_output or preserve_shape:
        return layers.softmax(b, x, 1 if multi_output else -1)
    return b.reshape(layers.softmax(b, flattened(b, x), 1), x.shape, x)


@extractor("mxnet", "LogisticRegressionOutput")
def logistic_output(b: Builder, x: Value, **of_the_loss: Any) -> Value:
    return b.add(ops.Sigmoid(), x)


@extractor("mxnet", "LinearRegressionOutput", "MAERegressionOutput", "SVMOutput", "MakeLoss")
def plain_output(b: Builder, x: Value, **of_the_loss: Any) -> Value:
    return x
