"""The base of all ops that only move elements, and the ops that transpose, join, cut or reverse."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ..errors import ShapeError
from ..types import dims
from ..types.dims import Dim, Shape
from ..types.tensor import Region, Tensor
from ..types.tensor_type import (
    TensorType,
    common_dtype,
    same_dim,
    show_shape,
)
from .axis_map import AnyEffect, Axis, AxisMap, Effect, Last, mixing, moved_axes, same_axes, shifted
from .base import Op

END = 2**31 - 1  # a slice bound past any end; the runtime computes indices in 32 bits


def content_array(x: TensorType) -> np.ndarray:
    return np.array(x.content, dtype=object).reshape(x.static_shape)


class Movement(Op):
    """An op that only moves elements. The first `data_inputs` inputs (None: all) supply them; the rest are settings."""

    data_inputs: ClassVar[int | None] = 1

    def content(self, result: TensorType, *inputs: TensorType) -> Shape | None:
        data = inputs[: self.data_inputs]
        settings = [content_array(x) for x in inputs[len(data) :]]
        if not all(isinstance(element, int) for setting in settings for element in setting.flat):
            return None
        moved = self.evaluate(*map(content_array, data), *(setting.astype(np.int64) for setting in settings))
        return tuple(dim if isinstance(dim, dims.Expr) else int(dim) for dim in np.asarray(moved, object).flat)


class Transpose(Movement, ir="opset1", ir_inputs=("order",)):
    order: tuple[int, ...]

    def infer(self, data: TensorType) -> TensorType:
        if sorted(self.order) != list(range(data.rank)):
            raise ShapeError(f"{list(self.order)} is no order of the axes of {show_shape(data.shape)}")
        return data.with_shape(data.shape[axis] for axis in self.order)

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return data.transpose(self.order)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return moved_axes(self.order, range(result.rank))

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return self.order == tuple(range(result.rank))

    def view(self, shape: tuple[int, ...], data: np.ndarray, *others: Tensor) -> np.ndarray:
        return self.evaluate(data)

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray:
        return self.evaluate(inputs[0].read(tuple(region[self.order.index(axis)] for axis in range(len(shape)))))


class Concat(Movement, ir="opset1"):
    """Joins tensors along `axis`; all other dimensions must agree."""

    axis: int
    data_inputs: ClassVar[int | None] = None
    any_layout = True

    def infer(self, *parts: TensorType) -> TensorType:
        if any(part.rank != parts[0].rank for part in parts):
            raise ShapeError(f"cannot join tensors of different ranks: {', '.join(map(str, parts[:4]))}")
        columns = enumerate(zip(*(part.shape for part in parts)))
        return TensorType(common_dtype(parts), tuple(sum(c) if i == self.axis else same_dim(*c) for i, c in columns))

    def evaluate(self, *parts: np.ndarray) -> np.ndarray:
        return np.concatenate(parts, self.axis)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        axes = same_axes(result.rank, inputs=range(len(inputs)))
        del axes[self.axis]
        before: Dim = 0
        for port, part in enumerate(inputs):
            after = result.shape[self.axis] - before - part.shape[self.axis]
            effect = shifted(before, after) if isinstance(before, int) and isinstance(after, int) else Effect.MIXED
            axes.append(Axis({port: self.axis}, {0: self.axis}, effect))
            before += part.shape[self.axis]
        return axes

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return len(inputs) == 1

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray:
        span, offset, pieces = region[self.axis], 0, []
        for part in inputs:
            start, stop = max(span.start - offset, 0), min(span.stop - offset, part.shape[self.axis])
            if start < stop:
                pieces.append(part.read(_with_span(region, self.axis, slice(start, stop))))
            offset += part.shape[self.axis]
        return pieces[0] if len(pieces) == 1 else self.evaluate(*pieces)


def _with_span(region: Region, axis: int, span: slice) -> Region:
    return (*region[:axis], span, *region[axis + 1 :])


class Slice(Movement, ir="opset8", ir_inputs=("steps", "axes")):
    """Python's `data[start:stop:step]` along one axis. Inputs: data, and start and stop as vectors of one element."""

    axis: int
    step: int = 1
    any_layout = True

    @property
    def steps(self) -> tuple[int]:
        return (self.step,)

    @property
    def axes(self) -> tuple[int]:
        return (self.axis,)

    def ir_attributes(self) -> dict[str, Any]:
        return {}

    def span(self, data: TensorType, start: TensorType, stop: TensorType) -> tuple[Dim, Dim] | None:
        """Start and stop, counted from the front and clamped to the axis. None if their signs are not known."""
        size = data.shape[self.axis]
        low, high = (0, size) if self.step > 0 else (-1, size - 1)

        def position(bound: TensorType) -> Dim | None:
            if bound.content is None:
                return None
            index = bound.content[0]
            if isinstance(index, int) and abs(index) >= END:
                return high if index > 0 else low
            if dims.at_most(0, index):
                return dims.minimum(index, high)
            return dims.maximum(index + size, low) if dims.at_most(index, -1) else None

        first, last = position(start), position(stop)
        return None if first is None or last is None else (first, last)

    def infer(self, data: TensorType, start: TensorType, stop: TensorType) -> TensorType:
        if self.step == 0:
            raise ShapeError("a slice's step is 0")
        span = self.span(data, start, stop)
        if span is None:
            return data.with_dim(self.axis, dims.unknown_up_to(data.shape[self.axis]))
        distance = dims.maximum(span[1] - span[0] if self.step > 0 else span[0] - span[1], 0)
        return data.with_dim(self.axis, (distance + abs(self.step) - 1) // abs(self.step))

    def evaluate(self, data: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return data[(slice(None),) * self.axis + (slice(start.item(), stop.item(), self.step),)]

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        effect: AnyEffect = Effect.MIXED
        if self.step == 1 and (span := self.span(*inputs)) and dims.at_most(*span):
            start, dropped = span[0], inputs[0].shape[self.axis] - span[1]
            if isinstance(start, int) and isinstance(dropped, int):
                effect = shifted(-start, -dropped)
            elif dropped == 0 and isinstance(steps := span[1] - start, int):
                effect = Last(steps)
        return same_axes(result.rank, {self.axis: effect})

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return self.step == 1 and result.shape == inputs[0].shape

    def view(self, shape: tuple[int, ...], data: np.ndarray, *others: Tensor) -> np.ndarray:
        return self.evaluate(data, *(bound.array() for bound in others))

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray:
        data, start, stop = inputs
        rows = range(data.shape[self.axis])[start.array().item() : stop.array().item() : self.step][region[self.axis]]
        low, high = sorted((rows[0], rows[-1]))
        covering = data.read(_with_span(region, self.axis, slice(low, high + 1)))
        return covering[_with_span((slice(None),) * len(shape), self.axis, slice(None, None, self.step))]


class Reverse(Movement):
    """Reverses one axis. It is not folded away at size 1, so that a stream still sees that time runs backwards."""

    axis: int
    any_layout = True

    def infer(self, data: TensorType) -> TensorType:
        return data.with_shape(data.shape)

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return np.flip(data, self.axis)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return same_axes(result.rank, mixing(self.axis))

    def view(self, shape: tuple[int, ...], data: np.ndarray, *others: Tensor) -> np.ndarray:
        return self.evaluate(data)

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray:
        size, span = shape[self.axis], region[self.axis]
        return self.evaluate(inputs[0].read(_with_span(region, self.axis, slice(size - span.stop, size - span.start))))


class ReverseSequence(Movement, ir="opset1"):
    """Reverses each row within its own length. Inputs: data, lengths."""

    batch_axis: int
    seq_axis: int

    def infer(self, data: TensorType, lengths: TensorType) -> TensorType:
        return data.with_dim(self.batch_axis, same_dim(data.shape[self.batch_axis], lengths.size))

    def evaluate(self, data: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        result = data.copy()
        for row, length in zip(np.moveaxis(result, (self.batch_axis, self.seq_axis), (0, 1)), lengths):
            row[:length] = row[:length][::-1].copy()
        return result

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        axes = same_axes(result.rank, mixing(self.seq_axis))
        axes[self.batch_axis] = Axis({0: self.batch_axis, 1: 0}, {0: self.batch_axis})
        return axes
