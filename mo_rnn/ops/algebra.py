"""Matrix products, reductions, normalisations and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ..errors import ShapeError
from ..types import dims
from ..types.dims import Shape
from ..types.tensor_type import DType, TensorType, broadcast_shapes, common_dtype, show_shape
from .axis_map import AxisMap, Effect, broadcast_axes, mixing, moved_axes, same_axes
from .base import Op
from .movement import content_array


class MatMul(Op, ir="opset1"):
    """NumPy's `matmul`. Only the last phase sets `transpose_b`, so no other replacer need check it."""

    transpose_b: bool = False
    broadcasts = True

    def infer(self, a: TensorType, b: TensorType) -> TensorType:
        right = (*b.shape[:-2], b.shape[-1], b.shape[-2]) if self.transpose_b else b.shape
        if not a.rank or not b.rank or not dims.may_equal(a.shape[-1], right[-2:][0]):
            raise ShapeError(f"cannot multiply matrices of {show_shape(a.shape)} and {show_shape(right)}")
        columns = right[-1:] if b.rank > 1 else ()
        return TensorType(common_dtype([a, b]), broadcast_shapes(a.shape[:-2], right[:-2]) + a.shape[-2:-1] + columns)

    def evaluate(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a @ (b.swapaxes(-1, -2) if self.transpose_b else b)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        a, b = inputs
        axes = broadcast_axes(a.shape[:-2], b.shape[:-2])
        rows = moved_axes([a.rank - 2] * (a.rank > 1), [len(axes)])
        return axes + rows + moved_axes([b.rank - 1 - self.transpose_b] * (b.rank > 1), [result.rank - 1], port=1)

    def ir_attributes(self) -> dict[str, Any]:
        return {"transpose_a": False, "transpose_b": self.transpose_b}


class Reduce(Op, ir_inputs=("axes",)):
    axes: tuple[int, ...]
    keep_dims: bool = False
    function: ClassVar[Callable[..., Any]]
    any_layout = True

    def infer(self, data: TensorType) -> TensorType:
        kept = ((axis, dim) for axis, dim in enumerate(data.shape) if self.keep_dims or axis not in self.axes)
        return data.with_shape(1 if axis in self.axes else dim for axis, dim in kept)

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        if any(data.shape[axis] == 0 for axis in self.axes):
            return np.full_like(data.sum(self.axes, keepdims=self.keep_dims), self.of_nothing(data.dtype), data.dtype)
        return type(self).function(data, axis=self.axes, keepdims=self.keep_dims)

    def of_nothing(self, dtype: DType) -> float:
        """The result of reducing an axis of size 0."""
        return 0

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        rank = inputs[0].rank
        if self.keep_dims:
            return same_axes(rank, mixing(*self.axes))
        return moved_axes((axis for axis in range(rank) if axis not in self.axes), range(rank))

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return not self.axes


def lowest(dtype: DType) -> float:
    return np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf if dtype.kind == "f" else False


def highest(dtype: DType) -> float:
    return np.iinfo(dtype).max if dtype.kind in "iu" else np.inf if dtype.kind == "f" else True


class ReduceSum(Reduce, ir="opset1"):
    function = np.sum


class ReduceMean(Reduce, ir="opset1"):
    function = np.mean


class ReduceMax(Reduce, ir="opset1"):
    function = np.max

    def of_nothing(self, dtype: DType) -> float:
        return lowest(dtype)


class ReduceMin(Reduce, ir="opset1"):
    function = np.min

    def of_nothing(self, dtype: DType) -> float:
        return highest(dtype)


class ReduceProd(Reduce, ir="opset1"):
    function = np.prod

    def of_nothing(self, dtype: DType) -> float:
        return 1

    def content(self, result: TensorType, *inputs: TensorType) -> Shape:
        return tuple(np.asarray(self.evaluate(content_array(inputs[0])), object).reshape(-1).tolist())


class ReduceLogicalAnd(Reduce, ir="opset1"):
    function = np.all

    def of_nothing(self, dtype: DType) -> float:
        return 1


class ReduceLogicalOr(Reduce, ir="opset1"):
    function = np.any


class ShapeKeeping(Op):
    def infer(self, data: TensorType) -> TensorType:
        return data.with_shape(data.shape)


class CumSum(ShapeKeeping, ir="opset3", ir_inputs=("axis",)):
    axis: int
    exclusive: bool = False
    reverse: bool = False
    any_layout = True

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        rows = np.moveaxis(data, self.axis, 0)[:: -1 if self.reverse else 1]
        if self.exclusive:
            rows = np.concatenate([np.zeros_like(rows[:1]), rows[:-1]])
        return np.moveaxis(np.cumsum(rows, 0)[:: -1 if self.reverse else 1], 0, self.axis)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return same_axes(result.rank, {self.axis: Effect.BACKWARD if self.reverse else Effect.FORWARD})


class LogSoftmax(ShapeKeeping, ir="opset5"):
    axis: int
    any_layout = True

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        shifted = data - data.max(self.axis, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True))

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return same_axes(result.rank, mixing(self.axis))


class Softmax(ShapeKeeping, ir="opset8", ir_type="SoftMax"):
    axis: int
    any_layout = True

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return np.exp(LogSoftmax(self.axis).evaluate(data))

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return same_axes(result.rank, mixing(self.axis))


class MVN(ShapeKeeping, ir="opset6", ir_inputs=("axes",)):
    """(x - mean) / sqrt(variance + eps) over `axes`."""

    axes: tuple[int, ...]
    eps: float
    any_layout = True

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return (data - data.mean(self.axes, keepdims=True)) / np.sqrt(data.var(self.axes, keepdims=True) + self.eps)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return same_axes(result.rank, mixing(*self.axes))

    def ir_attributes(self) -> dict[str, Any]:
        return {"eps": self.eps, "normalize_variance": True, "eps_mode": "INSIDE_SQRT"}


def _to_complex(pairs: np.ndarray) -> np.ndarray:
    return pairs[..., 0] + 1j * pairs[..., 1]


def _to_pairs(numbers: np.ndarray) -> np.ndarray:
    return np.stack([numbers.real, numbers.imag], -1)


class Fourier(ShapeKeeping, ir_inputs=("axes",)):
    """A transform along one axis. A complex tensor has a last axis of 2: real and imaginary."""

    axis: int

    @property
    def axes(self) -> tuple[int]:
        return (self.axis,)

    def ir_attributes(self) -> dict[str, Any]:
        return {}

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        complex_rank = max(result.rank, inputs[0].rank)
        return same_axes(complex_rank - 1, mixing(self.axis))


class DFT(Fourier, ir="opset7"):
    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return _to_pairs(np.fft.fft(_to_complex(data), axis=self.axis))


class IDFT(Fourier, ir="opset7"):
    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return _to_pairs(np.fft.ifft(_to_complex(data), axis=self.axis))


class RDFT(Fourier, ir="opset9"):
    def infer(self, data: TensorType) -> TensorType:
        return data.with_shape((*data.with_dim(self.axis, data.shape[self.axis] // 2 + 1).shape, 2))

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return _to_pairs(np.fft.rfft(data, axis=self.axis))


class IRDFT(Fourier, ir="opset9", ir_inputs=("axes", "signal_size")):
    length: int

    @property
    def signal_size(self) -> tuple[int]:
        return (self.length,)

    def infer(self, data: TensorType) -> TensorType:
        return data.with_shape(data.with_dim(self.axis, self.length).shape[:-1])

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return np.fft.irfft(_to_complex(data), self.length, self.axis)
