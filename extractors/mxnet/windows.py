"""Convolution and pooling."""

from __future__ import annotations

import math
from typing import Any

from mo_rnn.plugin import (
    Builder,
    Dim,
    ShapeError,
    UnsupportedError,
    Value,
    extractor,
    layers,
    ops,
)

from .symbol import ints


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

    overhang = [step - 1 for step in window.strides] if pooling_convention == "full" else []
    if pool_type == "avg":
        return layers.average_pool(b, x, kernel, window, count_include_pad in (None, True), overhang)
    if pool_type == "max":
        return layers.max_pool(b, x, kernel, window.extended(overhang))
    return layers.average_pool(b, x, kernel, window.extended(overhang), count_pads=True) * math.prod(kernel)
