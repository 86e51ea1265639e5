"""Convolution, pooling and resampling."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mo_rnn.plugin import F32, I64, Builder, Size, UnsupportedError, Value, dims, extractor_table, layers, ops

from ..memory import Spoilt
from . import aten
from .promotion import as_float, plain

PerAxis: TypeAlias = Sequence[int] | int  # one number may stand for all axes


def _each(setting: PerAxis, axes: int) -> tuple[int, ...]:
    listed = (setting,) if isinstance(setting, int) else tuple(setting)
    if not all(isinstance(number, int) for number in listed):
        raise UnsupportedError("its window depends on a free size", hint="Give that size with --input.")
    return listed * axes if len(listed) == 1 else listed


def _window(axes: int, stride: PerAxis, padding: PerAxis, dilation: PerAxis = 1) -> layers.Window:
    return layers.Window(_each(stride, axes), _each(dilation, axes), _each(padding, axes), _each(padding, axes))


def _batched(b: Builder, x: Value, axes: int, layer: Callable[[Value], Value]) -> Value:
    """An input may lack the batch."""
    return b.squeeze(layer(b.unsqueeze(x, 0)), 0) if x.rank == axes + 1 else layer(x)


@aten("conv1d", "conv2d", "conv3d", "_convolution_mode")
def convolve(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Value:
    axes = weight.rank - 2
    window = _window(axes, stride, 0 if isinstance(padding, str) else padding, dilation)
    if padding == "same":
        totals = [(size - 1) * gap for size, gap in zip(weight.type.static_shape[2:], window.dilations)]
        window = window.replace(pads_begin=[n // 2 for n in totals], pads_end=[n - n // 2 for n in totals])
    return _batched(b, x, axes, lambda x: layers.convolution(b, x, weight, bias, window, groups))


@aten("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def convolve_transposed(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Value:
    axes = weight.rank - 2
    window, extra = _window(axes, stride, padding, dilation), _each(output_padding, axes)
    return _batched(b, x, axes, lambda x: layers.transposed_convolution(b, x, weight, bias, window, groups, extra))


@aten("convolution", "_convolution")
def convolution(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    transposed: bool,
    output_padding: PerAxis,
    groups: int,
    *cudnn_flags: bool,
) -> Value:
    if transposed:
        return convolve_transposed(b, x, weight, bias, stride, padding, output_padding, groups, dilation)
    return convolve(b, x, weight, bias, stride, padding, dilation, groups)


def _covers(x: Value, kernel: Sequence[Size] | int, axes: int) -> bool:
    """Whether a kernel that is computed from the sizes of `x` is as large as `x`."""
    sizes = [
        size.scalar if isinstance(size, Value) else size for size in ([kernel] if isinstance(kernel, int) else kernel)
    ]
    return tuple(sizes) == x.shape[-axes:] and not all(isinstance(size, int) for size in sizes)


def _max_pool(axes: int) -> Callable[..., Value]:
    def extract(
        b: Builder,
        x: Value,
        kernel_size: PerAxis,
        stride: PerAxis = (),
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
    ) -> Value:
        if _covers(x, kernel_size, axes) and not any(_each(padding, axes)) and max(_each(dilation, axes)) == 1:
            return b.reduce(ops.ReduceMax, x, range(-axes, 0), keep_dims=True)
        kernel, window = _each(kernel_size, axes), _window(axes, stride or kernel_size, padding, dilation)
        window = window.extended(window.overhang(kernel)) if ceil_mode else window
        return _batched(b, x, axes, lambda x: layers.max_pool(b, x, kernel, window))

    return extract


def _average_pool(axes: int) -> Callable[..., Value]:
    def extract(
        b: Builder,
        x: Value,
        kernel_size: PerAxis,
        stride: PerAxis = (),
        padding: PerAxis = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Value:
        if divisor_override is not None:
            raise UnsupportedError("divisor_override is not supported")
        if _covers(x, kernel_size, axes) and not any(_each(padding, axes)):
            return b.reduce(ops.ReduceMean, x, range(-axes, 0), keep_dims=True)
        kernel, window = _each(kernel_size, axes), _window(axes, stride or kernel_size, padding)
        overhang = window.overhang(kernel) if ceil_mode else ()
        return _batched(b, x, axes, lambda x: layers.average_pool(b, x, kernel, window, count_include_pad, overhang))

    return extract


def _adaptive_pool(axes: int, kind: type[ops.Reduce]) -> Callable[..., Value]:
    def extract(b: Builder, x: Value, output_size: Sequence[Size], *, pinned_axes: Sequence[int] = ()) -> Value:
        """Where an export has the input's own size, it may stand for None or for itself, so it cannot change."""
        for axis in pinned_axes:
            if x.shape[axis] != output_size[axis]:
                x = b.add(ops.Require(), x, b.add(ops.Equal(), b.dim(x, axis), b.scalar(output_size[axis])))
        for axis, count in zip(range(x.rank - axes, x.rank), [*output_size] * axes):
            if count == 1:
                x = b.reduce(kind, x, axis, keep_dims=True)
            elif b.scalar(count).scalar != x.shape[axis]:
                x = _pooled_into(b, x, axis, b.scalar(count), kind)
        return x

    return extract


def _pooled_into(b: Builder, x: Value, axis: int, count: Value, kind: type[ops.Reduce]) -> Value:
    """Window i spans from floor(i * length / count) to ceil((i + 1) * length / count)."""
    length, windows = b.dim(x, axis), b.unsqueeze(b.arange(count), 1)
    starts, ends = windows * length / count, ((windows + 1) * length + count - 1) / count
    places = starts + b.arange(length / count + 2)
    framed = b.gather(b.move_axis(x, axis, -1), b.add(ops.Minimum(), places, ends - 1), -1)
    if kind is ops.ReduceMax:
        return b.move_axis(b.reduce(kind, framed, -1), -1, axis)
    shares = b.where(b.add(ops.Less(), places, ends), framed / as_float(b, ends - starts), 0)
    return b.move_axis(b.reduce(ops.ReduceSum, shares, -1), -1, axis)


def _without_indices(pool: Callable[..., Value]) -> Callable[..., tuple[Value, Spoilt]]:
    return lambda b, *arguments, **keywords: (
        pool(b, *arguments, **keywords),
        Spoilt("the indices of a pooling, which are not supported"),
    )


def _factors(scales: Sequence[Any]) -> Sequence[Any]:
    """The overloads have them in one list, or one by one."""
    return (scales[0] if scales and isinstance(scales[0], list) else scales) or ()


def _resampled(b: Builder, x: Value, size: Any, scales: Sequence[Any], sample: Callable[..., Value]) -> Value:
    """`sample` gets a tensor, an axis, the new length, and the old steps in each new one."""
    factors = _factors(scales)
    for index, axis in enumerate(range(2, x.rank)):
        old, factor = b.dim(x, axis), factors[index] if index < len(factors) else None
        new = b.scalar(size[index]) if size else _scaled_length(b, old, factor)
        x = sample(x, axis, new, b.const(1 / factor, F32) if factor else as_float(b, old) / as_float(b, new))
    return x


def _scaled_length(b: Builder, length: Value, factor: Any) -> Value:
    if isinstance(known := plain(length), int):
        return b.const(math.floor(known * factor))
    numerator, denominator = float(factor).as_integer_ratio()
    if denominator > 1024:
        raise UnsupportedError(f"a free size times {factor} may round either way", hint="Give the size with --input.")
    return length * numerator / denominator


def _nearest(offset: float) -> Callable[..., Value]:
    def extract(b: Builder, x: Value, output_size: Any, *scales: Any) -> Value:
        def sample(x: Value, axis: int, new: Value, stride: Value) -> Value:
            places = b.cast(b.add(ops.Floor(), (as_float(b, b.arange(new)) + offset) * stride), I64)
            return b.gather(x, b.add(ops.Minimum(), places, b.dim(x, axis) - 1), axis)

        if not offset and x.rank > 3:
            _check_kernels_agree(x, _factors(scales))
        return _resampled(b, x, output_size, scales, sample)

    return extract


def _check_kernels_agree(x: Value, factors: Sequence[Any]) -> None:
    """Where a length comes out the same or doubled, one of PyTorch's kernels for images ignores the factor."""
    for length, factor in zip(x.shape[2:], factors):
        shortest = max(2, dims.bounds(length)[0])
        if factor and length != 1 and 1 < factor < 3 and 0 < factor % 1 * shortest < 1:
            raise UnsupportedError(
                f"at a scale of {factor}, PyTorch's result for so short an axis depends on the kernel that it picks",
                hint="Export the model with size= or with recompute_scale_factor=True.",
            )


@aten("upsample_linear1d", "upsample_bilinear2d")
def interpolate(b: Builder, x: Value, output_size: Any, align_corners: bool, *scales: Any) -> Value:
    def sample(x: Value, axis: int, new: Value, stride: Value) -> Value:
        if new.scalar == x.shape[axis]:
            return x
        steps, last = as_float(b, b.arange(new)), b.dim(x, axis) - 1
        if align_corners:
            places = steps * (as_float(b, last) / as_float(b, b.add(ops.Maximum(), new - 1, 1)))
        else:
            places = b.add(ops.Relu(), (steps + 0.5) * stride - 0.5)
        low = b.add(ops.Minimum(), b.cast(b.add(ops.Floor(), places), I64), last)
        below, above = b.gather(x, low, axis), b.gather(x, b.add(ops.Minimum(), low + 1, last), axis)
        return below + (above - below) * layers.along_axis(b, places - as_float(b, low), axis, x.rank)

    return _resampled(b, x, output_size, scales, sample)


@aten("col2im")
def fold(
    b: Builder,
    x: Value,
    size: Sequence[Size],
    kernel: Sequence[int],
    dilation: PerAxis,
    padding: PerAxis,
    stride: PerAxis,
) -> Value:
    sizes, blocks = [b.scalar(length) for length in size], [b.scalar(length) for length in kernel]
    return _batched(b, x, 1, lambda x: layers.overlap_add(b, x, sizes, blocks, _window(2, stride, padding, dilation)))


@aten("grid_sampler", "grid_sampler_2d")
def grid_sample(b: Builder, x: Value, grid: Value, mode: int, padding_mode: int, align_corners: bool) -> Value:
    modes, paddings = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
    return b.add(ops.GridSample(align_corners, modes[mode], paddings[padding_mode]), x, grid)


for _axes in (1, 2, 3):
    extractor_table(
        "torch",
        {
            f"max_pool{_axes}d": _max_pool(_axes),
            f"max_pool{_axes}d_with_indices": _without_indices(_max_pool(_axes)),
            f"avg_pool{_axes}d": _average_pool(_axes),
            f"adaptive_avg_pool{_axes}d _adaptive_avg_pool{_axes}d": _adaptive_pool(_axes, ops.ReduceMean),
            f"adaptive_max_pool{_axes}d": _without_indices(_adaptive_pool(_axes, ops.ReduceMax)),
            f"upsample_nearest{_axes}d": _nearest(0),
            f"_upsample_nearest_exact{_axes}d": _nearest(0.5),
        },
    )
