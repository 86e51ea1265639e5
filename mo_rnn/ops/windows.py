"""Convolution and pooling, on tensors of [batch, channels, *space]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import ShapeError
from ..types import dims
from ..types.dims import Dim
from ..types.tensor_type import TensorType, common_dtype
from .algebra import lowest
from .axis_map import AnyEffect, Axis, AxisMap, Expanded, mixing, moved_axes, same_axes, shifted
from .base import Op


class Windowed(Op):
    """The base of the ops that slide a window. With `auto_pad` "same_upper" or "same_lower", the pads are computed."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads_begin: tuple[int, ...]
    pads_end: tuple[int, ...]
    auto_pad: str

    def extents(self, kernel: Sequence[Dim]) -> list[Dim]:
        """How many input elements the dilated kernel spans along each axis."""
        return [(size - 1) * dilation + 1 for size, dilation in zip(kernel, self.dilations)]

    def output_space(self, data: TensorType, kernel: Sequence[Dim]) -> list[Dim]:
        settings = (kernel, self.strides, self.dilations, self.pads_begin, self.pads_end)
        if any(len(setting) != data.rank - 2 for setting in settings) or min(self.strides + self.dilations) < 1:
            raise ShapeError(f"a window of {list(kernel)} with strides {list(self.strides)} does not fit {data}")
        if self.auto_pad != "explicit":
            return [(size + stride - 1) // stride for size, stride in zip(data.shape[2:], self.strides)]
        axes = zip(data.shape[2:], self.extents(kernel), self.strides, self.pads_begin, self.pads_end)
        space = [(size + before + after - extent) // stride + 1 for size, extent, stride, before, after in axes]
        if any(isinstance(size, int) and size < 1 for size in space):
            raise ShapeError(f"a window of {list(kernel)} is larger than its input, {data}")
        return space

    def pads(self, space: Sequence[Dim], kernel: Sequence[Dim]) -> list[tuple[Any, Any]]:
        """The padding before and after each spatial axis."""
        if self.auto_pad == "explicit":
            return list(zip(self.pads_begin, self.pads_end))
        axes = zip(space, self.extents(kernel), self.strides)
        totals = [dims.maximum((size - 1) // stride * stride + extent - size, 0) for size, extent, stride in axes]
        befores = [(total + int(self.auto_pad == "same_lower")) // 2 for total in totals]
        return [(before, total - before) for before, total in zip(befores, totals)]

    def window_axes(self, data: TensorType, kernel: Sequence[Dim], fill: float | None) -> list[Axis]:
        """The map of the batch and of the spatial axes."""
        effects = mixing(*range(2, data.rank))
        windows = zip(self.pads(data.shape[2:], kernel), self.extents(kernel), self.strides)
        for axis, ((before, after), extent, stride) in enumerate(windows, 2):
            if isinstance(before, int) and isinstance(after, int) and isinstance(extent, int):
                effects[axis] = shifted(before, after, extent - 1, stride, fill)
        return _without_channels(data.rank, effects)

    def windows(self, data: np.ndarray, kernel: Sequence[int], fill: float) -> np.ndarray:
        """Every window of the padded data, as [batch, channels, *output space, *kernel]."""
        extents: list[Any] = self.extents(kernel)
        padded = np.pad(data, [(0, 0), (0, 0), *self.pads(data.shape[2:], kernel)], constant_values=fill)
        view = np.lib.stride_tricks.sliding_window_view(padded, extents, tuple(range(2, data.ndim)))
        return view[_every((1, 1, *self.strides, *self.dilations))]


def _without_channels(rank: int, effects: dict[int, AnyEffect]) -> list[Axis]:
    return [axis for axis in same_axes(rank, effects) if axis.inputs[0] != 1]


def _every(steps: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(None, None, step) for step in steps)


def _check_channels(data: TensorType, weights: TensorType, channels: Dim) -> None:
    if not dims.may_equal(data.shape[1], channels):
        raise ShapeError(f"the input is {data}, but weights of {weights} need {channels} channels")


class Convolution(Windowed, ir="opset1"):
    """Weights are [out, in, *kernel]."""

    def infer(self, data: TensorType, weights: TensorType) -> TensorType:
        space = self.output_space(data, weights.shape[2:])
        _check_channels(data, weights, weights.shape[1])
        return TensorType(common_dtype([data, weights]), (data.shape[0], weights.shape[0], *space))

    def evaluate(self, data: np.ndarray, weights: np.ndarray) -> np.ndarray:
        windows = self.windows(data, weights.shape[2:], 0)
        summed = [1, *range(data.ndim, windows.ndim)], list(range(1, weights.ndim))
        return np.moveaxis(np.tensordot(windows, weights, summed), -1, 1)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return self.window_axes(inputs[0], inputs[1].shape[2:], fill=0)


class GroupConvolution(Windowed, ir="opset1"):
    """Weights are [groups, out / groups, in / groups, *kernel]."""

    def infer(self, data: TensorType, weights: TensorType) -> TensorType:
        groups, outputs, inputs, *kernel = weights.shape
        space = self.output_space(data, kernel)
        _check_channels(data, weights, groups * inputs)
        return TensorType(common_dtype([data, weights]), (data.shape[0], groups * outputs, *space))

    def evaluate(self, data: np.ndarray, weights: np.ndarray) -> np.ndarray:
        single = Convolution(**self.as_dict())
        return np.concatenate(list(map(single.evaluate, np.split(data, len(weights), 1), weights)), 1)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return self.window_axes(inputs[0], inputs[1].shape[3:], fill=0)


class TransposedConvolution(Windowed, ir="opset1", ir_type="GroupConvolutionBackpropData"):
    """Weights are [groups, in / groups, out / groups, *kernel]. The pads are explicit, and crop the output."""

    output_padding: tuple[int, ...]

    def infer(self, data: TensorType, weights: TensorType) -> TensorType:
        groups, inputs, outputs, *kernel = weights.shape
        _check_channels(data, weights, groups * inputs)
        axes = zip(
            data.shape[2:], self.strides, self.extents(kernel), self.pads_begin, self.pads_end, self.output_padding
        )
        space = [
            (size - 1) * stride + extent - before - after + more for size, stride, extent, before, after, more in axes
        ]
        return TensorType(common_dtype([data, weights]), (data.shape[0], groups * outputs, *space))

    def evaluate(self, data: np.ndarray, weights: np.ndarray) -> np.ndarray:
        spread_space = [(size - 1) * stride + 1 for size, stride in zip(data.shape[2:], self.strides)]
        spread = np.zeros((*data.shape[:2], *spread_space), data.dtype)
        spread[_every((1, 1, *self.strides))] = data
        reach = tuple((size - 1) * dilation for size, dilation in zip(weights.shape[3:], self.dilations))
        after = tuple(map(sum, zip(reach, self.output_padding)))
        forward = GroupConvolution((1,) * len(reach), self.dilations, reach, after, "explicit")
        full = forward.evaluate(spread, np.flip(weights.swapaxes(1, 2), tuple(range(3, weights.ndim))))
        kept = (slice(a, size - b) for size, a, b in zip(full.shape[2:], self.pads_begin, self.pads_end))
        return full[(slice(None), slice(None), *kept)]

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        """At a stride of 1 it acts as a convolution that pads by its reach, less what it crops.

        Otherwise it upsamples.
        """
        effects = mixing(*range(2, result.rank))
        for index, extent in enumerate(self.extents(inputs[1].shape[-len(self.strides) :])):
            if self.strides[index] == 1 and isinstance(reach := extent - 1, int):
                after = reach - self.pads_end[index] + self.output_padding[index]
                effects[index + 2] = shifted(reach - self.pads_begin[index], after, reach, fill=0)
            elif isinstance(extent, int) and not self.pads_begin[index]:
                stride = self.strides[index]
                after = extent - stride - self.pads_end[index] + self.output_padding[index]
                effects[index + 2] = Expanded(stride, (extent - 1) // stride, after)
        return _without_channels(result.rank, effects)


class Pool(Windowed):
    kernel: tuple[int, ...]

    def infer(self, data: TensorType) -> TensorType:
        return data.with_shape((*data.shape[:2], *self.output_space(data, self.kernel)))

    @property
    def kernel_axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.kernel), 0))

    def ir_attributes(self) -> dict[str, Any]:
        attributes = {name: value for name, value in self.as_dict().items() if name != "dilations"}
        return attributes | {"rounding_type": "floor"}


class MaxPool(Pool, ir="opset1"):
    """This version of the IR's op has no dilations: they must all be 1."""

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return self.windows(data, self.kernel, lowest(data.dtype)).max(self.kernel_axes)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return [*self.window_axes(inputs[0], self.kernel, lowest(result.dtype)), *moved_axes([1], [1])]


class AvgPool(Pool, ir="opset1"):
    """The dilations must all be 1."""

    exclude_pad: bool

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        counted = self.windows(np.ones_like(data), self.kernel, not self.exclude_pad)
        return self.windows(data, self.kernel, 0).sum(self.kernel_axes) / counted.sum(self.kernel_axes)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return [*self.window_axes(inputs[0], self.kernel, None if self.exclude_pad else 0), *moved_axes([1], [1])]

    def ir_attributes(self) -> dict[str, Any]:
        attributes = super().ir_attributes()
        return {"exclude-pad": attributes.pop("exclude_pad")} | attributes
