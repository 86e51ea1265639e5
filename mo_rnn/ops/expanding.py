"""Ops that make a tensor larger, by repeating it or by padding it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import ShapeError
from ..types import dims
from ..types.tensor import Tensor
from ..types.tensor_type import (
    TensorType,
    broadcast_shapes,
    is_size,
    sizes_in,
)
from .axis_map import AxisMap, mixing, moved_axes, same_axes, shifted
from .base import Op
from .movement import Movement


class Broadcast(Movement, ir="opset3"):
    """Broadcasts data and a shape against each other, as ONNX's Expand does."""

    broadcasts = True

    def infer(self, data: TensorType, target: TensorType) -> TensorType:
        return data.with_shape(broadcast_shapes(data.shape, sizes_in(target)))

    def evaluate(self, data: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.broadcast_to(data, np.broadcast_shapes(data.shape, tuple(target)))

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        shape = inputs[0].shape
        added = result.rank - len(shape)
        kept = [axis for axis, size in enumerate(shape) if size != 1 or result.shape[axis + added] == 1]
        return moved_axes(kept, (axis + added for axis in kept))

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return result.shape == inputs[0].shape

    def view(self, shape: tuple[int, ...], data: np.ndarray, *others: Tensor) -> np.ndarray:
        return np.broadcast_to(data, shape)

    def ir_attributes(self) -> dict[str, Any]:
        return {"mode": "bidirectional"}


class Tile(Movement, ir="opset1"):
    """Inputs: data, and the repeats for each of its axes."""

    def infer(self, data: TensorType, repeats: TensorType) -> TensorType:
        if repeats.shape != (data.rank,):
            raise ShapeError(f"{data} needs {data.rank} repeat counts, not {repeats}")
        return data.with_shape(dim * times for dim, times in zip(data.shape, sizes_in(repeats)))

    def evaluate(self, data: np.ndarray, repeats: np.ndarray) -> np.ndarray:
        return np.tile(data, repeats)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        repeats = inputs[1].content or [None] * result.rank
        return same_axes(result.rank, mixing(*(axis for axis, count in enumerate(repeats) if count != 1)))

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return result.shape == inputs[0].shape


class Pad(Op, ir="opset12"):
    """Inputs: data, amounts before, amounts after, and for "constant" a scalar. A negative amount crops."""

    pad_mode: str = "constant"  # or "edge", "reflect", "symmetric"
    data_inputs = 1

    def infer(self, data: TensorType, before: TensorType, after: TensorType, *fill: TensorType) -> TensorType:
        if before.shape != (data.rank,) or after.shape != (data.rank,):
            raise ShapeError(f"{data} needs {data.rank} amounts of padding on each side")
        if before.content is None or after.content is None:
            return data.with_shape(dims.unknown() for _ in data.shape)
        sizes = (dim + a + b for dim, a, b in zip(data.shape, before.content, after.content))
        return data.with_shape(size if is_size(size) else dims.unknown() for size in sizes)

    def evaluate(self, data: np.ndarray, before: np.ndarray, after: np.ndarray, *fill: np.ndarray) -> np.ndarray:
        options: dict[str, Any] = {"mode": self.pad_mode} | ({"constant_values": fill[0]} if fill else {})
        padded = np.pad(data, np.maximum(np.stack([before, after], 1), 0), **options)
        return padded[tuple(slice(max(-a, 0), size + min(b, 0)) for size, a, b in zip(padded.shape, before, after))]

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        effects = mixing(*range(result.rank))
        for axis, (before, after) in enumerate(zip(inputs[1].content or (), inputs[2].content or ())):
            if not (isinstance(before, int) and isinstance(after, int)):
                continue
            if self.pad_mode in ("constant", "edge") or max(before, after) <= 0:  # a mirror mixes steps
                effects[axis] = shifted(before, after)
        return same_axes(result.rank, effects)

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return inputs[1].content == inputs[2].content == (0,) * result.rank
