"""Convolution and pooling."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from mo_rnn.blocks.layers import Window
from mo_rnn.plugin import Builder, ShapeError, SourceNode, UnsupportedError, Value, dims, layers, ops

from .declaring import choice, forwards_to, onnx_op
from .normalization import lp_norm

_AUTO_PADS = {
    "": "explicit",
    "NOTSET": "explicit",
    "VALID": "explicit",
    "SAME_UPPER": "same_upper",
    "SAME_LOWER": "same_lower",
}


def _window(
    x: Value,
    *,
    auto_pad: str = "NOTSET",
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
) -> Window:
    """A window with every setting spelled out."""
    if x.rank < 3:
        raise ShapeError(f"its input needs a batch, channels and at least one more axis, but is {x.type}")
    if x.rank > 5:
        raise UnsupportedError("the runtime slides windows over at most three axes")
    half = len(pads) // 2 if auto_pad in ("", "NOTSET") else 0
    window = Window(strides, dilations, pads[:half], pads[half : 2 * half], choice("auto_pad", auto_pad, _AUTO_PADS))
    return Window(*window.attributes(x))


def _check_kernel(weights: Value, kernel_shape: Sequence[int]) -> None:
    if kernel_shape and not all(map(dims.may_equal, weights.shape[2:], kernel_shape)):
        raise ShapeError(f"kernel_shape is {list(kernel_shape)}, but the weights are {weights.type}")


@onnx_op("Conv")
@forwards_to(_window)
def conv(
    b: Builder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    **sliding: Any,
) -> Value:
    _check_kernel(weights, kernel_shape)
    return layers.convolution(b, x, weights, bias, _window(x, **sliding), group)


@onnx_op("ConvTranspose")
@forwards_to(_window)
def conv_transpose(
    b: Builder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **sliding: Any,
) -> Value:
    _check_kernel(weights, kernel_shape)
    window = _window(x, **sliding)
    more = list(output_padding) or [0] * (x.rank - 2)
    if output_shape or window.auto_pad != "explicit":
        space, strides = x.shape[2:], window.strides
        wanted: Sequence[Any] = output_shape[2 - x.rank :] or list(map(operator.mul, space, strides))
        axes = zip(space, strides, _extents(weights.type.static_shape[2:], window), more, wanted)
        totals: list[Any] = [(size - 1) * stride + extent + extra - out for size, stride, extent, extra, out in axes]
        if not all(isinstance(total, int) for total in totals):
            raise UnsupportedError(f"output_shape needs an input of fixed size, not {x.type}")
        if output_shape:
            more = [extra - min(total, 0) for extra, total in zip(more, totals)]
        totals = [max(total, 0) for total in totals]
        before = [(total + (window.auto_pad != "same_upper")) // 2 for total in totals]
        after = [total - pad for total, pad in zip(totals, before)]
        window = window.replace(pads_begin=before, pads_end=after, auto_pad="explicit")
    return layers.transposed_convolution(b, x, weights, bias, window, group, more)


def _extents(kernel: Sequence[int], window: Window) -> list[int]:
    return [(size - 1) * dilation + 1 for size, dilation in zip(kernel, window.dilations)]


def _rounded_up(window: Window, kernel: Sequence[int]) -> Window:
    """`ceil_mode` as more padding: just enough for a last, partial window that starts within the input."""
    axes = zip(window.pads_end, window.strides, _extents(kernel, window))
    return window.replace(pads_end=[max(pad, min(pad + stride, extent) - 1) for pad, stride, extent in axes])


@onnx_op("MaxPool")
@forwards_to(_window)
def max_pool(
    b: Builder,
    x: Value,
    *,
    node: SourceNode,
    kernel_shape: Sequence[int],
    ceil_mode: int = 0,
    storage_order: int = 0,
    **sliding: Any,
) -> Value:
    if any(node.outputs[1:]):
        raise UnsupportedError("its second output, the indices, is not supported")
    window = _window(x, **sliding)
    return layers.max_pool(b, x, kernel_shape, _rounded_up(window, kernel_shape) if ceil_mode else window)


@onnx_op("AveragePool")
@forwards_to(_window)
def average_pool(
    b: Builder, x: Value, *, kernel_shape: Sequence[int], ceil_mode: int = 0, count_include_pad: int = 0, **sliding: Any
) -> Value:
    window = _window(x, **sliding)
    if not ceil_mode or window.auto_pad != "explicit":
        return layers.average_pool(b, x, kernel_shape, window, bool(count_include_pad))
    rounded = _rounded_up(window, kernel_shape)
    if count_include_pad and max(window.dilations) > 1:
        raise UnsupportedError("ONNX and ONNX Runtime disagree on dilations with both ceil_mode and count_include_pad")
    if count_include_pad:  # the pads count, but not those that rounding up adds
        x = b.pad(x, [0, 0, *window.pads_begin], [0, 0, *window.pads_end])
        added = [total - pad for total, pad in zip(rounded.pads_end, window.pads_end)]
        rounded = window.replace(pads_begin=(), pads_end=added)
    return layers.average_pool(b, x, kernel_shape, rounded)


@onnx_op("LpPool")
@forwards_to(_window)
def lp_pool(
    b: Builder, x: Value, *, kernel_shape: Sequence[int], ceil_mode: int = 0, p: int = 2, **sliding: Any
) -> Value:
    window = _rounded_up(_window(x, **sliding), kernel_shape) if ceil_mode else _window(x, **sliding)
    count = math.prod(kernel_shape)
    return lp_norm(b, x, p, lambda powers: layers.average_pool(b, powers, kernel_shape, window, True) * count)


@onnx_op("GlobalAveragePool")
def global_average_pool(b: Builder, x: Value) -> Value:
    return b.reduce(ops.ReduceMean, x, range(2, x.rank), keep_dims=True)


@onnx_op("GlobalMaxPool")
def global_max_pool(b: Builder, x: Value) -> Value:
    return b.reduce(ops.ReduceMax, x, range(2, x.rank), keep_dims=True)


@onnx_op("GlobalLpPool")
def global_lp_pool(b: Builder, x: Value, *, p: int = 2) -> Value:
    return lp_norm(b, x, p, lambda powers: b.reduce(ops.ReduceSum, powers, range(2, x.rank), keep_dims=True))
