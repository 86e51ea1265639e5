"""Ops that work on each element alone. All inputs broadcast as in NumPy."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ..errors import ShapeError
from ..types import dims
from ..types.dims import Dim, Shape
from ..types.tensor import Region, Tensor
from ..types.tensor_type import BOOL, DType, TensorType, broadcast_shapes, common_dtype
from .axis_map import AxisMap, broadcast_axes
from .base import Op
from .movement import content_array


class Elementwise(Op):
    """The base of the elementwise ops. `function` computes the op on arrays.

    `on_dims`, if given, computes it on symbolic dimensions, and returns None where it cannot tell the result.
    """

    function: ClassVar[Callable[..., Any]]
    on_dims: ClassVar[Callable[..., Dim | None] | None] = None
    any_layout = broadcasts = True

    def infer(self, *inputs: TensorType) -> TensorType:
        return TensorType(self.result_dtype(*inputs), broadcast_shapes(*(x.shape for x in inputs)))

    def result_dtype(self, *inputs: TensorType) -> DType:
        return common_dtype(inputs)

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return type(self).function(*inputs)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return broadcast_axes(*(x.shape for x in inputs))

    def content(self, result: TensorType, *inputs: TensorType) -> Shape | None:
        on_dims = type(self).on_dims
        if on_dims is None:
            return None
        elements = [on_dims(*operands) for operands in np.broadcast(*map(content_array, inputs))]
        known = tuple(element for element in elements if element is not None)
        return known if len(known) == len(elements) else None

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray:
        def part_of(x: Tensor) -> np.ndarray:
            trailing = region[len(region) - len(x.shape) :]
            return x.read(tuple(slice(0, 1) if size == 1 else span for size, span in zip(x.shape, trailing)))

        return self.evaluate(*map(part_of, inputs))


class Predicate(Elementwise):
    def result_dtype(self, *inputs: TensorType) -> DType:
        common_dtype(inputs)
        return BOOL


def _less(a: Dim, b: Dim) -> int | None:
    return 1 if dims.at_most(a + 1, b) else 0 if dims.at_most(b, a) else None


def _equal(a: Dim, b: Dim) -> int | None:
    return 1 if a == b else None if dims.may_equal(a, b) else 0


def _of_sizes(function: Callable[[Dim, Dim], Dim]) -> Callable[[Dim, Dim], Dim | None]:
    """Limits `function` to operands that are not negative, where truncating and flooring division agree."""
    return lambda a, b: function(a, b) if dims.at_most(0, a) and dims.at_most(0, b) else None


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


def _erf(x: np.ndarray) -> np.ndarray:
    return np.vectorize(math.erf, otypes=[x.dtype])(x)


class Add(Elementwise, ir="opset1"):
    function, on_dims = np.add, operator.add


class Subtract(Elementwise, ir="opset1"):
    function, on_dims = np.subtract, operator.sub


class Multiply(Elementwise, ir="opset1"):
    function, on_dims = np.multiply, operator.mul


class Divide(Elementwise, ir="opset1"):
    """Integers round toward zero."""

    on_dims = _of_sizes(operator.floordiv)

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        a, b = inputs
        return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b

    def ir_attributes(self) -> dict[str, Any]:
        return {"m_pythondiv": False}


class FloorDivide(Elementwise):
    function, on_dims = np.floor_divide, operator.floordiv


class Mod(Elementwise, ir="opset1"):
    """The remainder with the sign of the dividend."""

    function, on_dims = np.fmod, _of_sizes(operator.mod)


class FloorMod(Elementwise, ir="opset1"):
    """The remainder with the sign of the divisor."""

    function, on_dims = np.mod, operator.mod


class Power(Elementwise, ir="opset1"):
    function = np.power


class Minimum(Elementwise, ir="opset1"):
    function, on_dims = np.minimum, dims.minimum


class Maximum(Elementwise, ir="opset1"):
    function, on_dims = np.maximum, dims.maximum


class Equal(Predicate, ir="opset1"):
    function, on_dims = np.equal, _equal


class Less(Predicate, ir="opset1"):
    """There is no Greater: a > b is built as b < a."""

    function, on_dims = np.less, _less


class LessEqual(Predicate, ir="opset1"):
    """There is no GreaterEqual: a >= b is built as b <= a."""

    function, on_dims = np.less_equal, lambda a, b: _less(a, b + 1)


class LogicalAnd(Predicate, ir="opset1"):
    function = np.logical_and


class LogicalOr(Predicate, ir="opset1"):
    function = np.logical_or


class LogicalXor(Predicate, ir="opset2"):
    function = np.logical_xor


class LogicalNot(Predicate, ir="opset1"):
    function = np.logical_not


class IsNaN(Predicate, ir="opset10"):
    function = np.isnan


class Select(Elementwise, ir="opset1"):
    """Inputs: condition, then, otherwise."""

    function, on_dims = np.where, lambda chosen, a, b: a if chosen == 1 else b if chosen == 0 else None

    def result_dtype(self, *inputs: TensorType) -> DType:
        if inputs[0].dtype != BOOL:
            raise ShapeError(f"the condition is {inputs[0].dtype}, not bool")
        return common_dtype(inputs[1:])


class Convert(Elementwise, ir="opset1"):
    destination_type: DType

    def result_dtype(self, *inputs: TensorType) -> DType:
        return self.destination_type

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0].astype(self.destination_type)

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return inputs[0].dtype == result.dtype

    def content(self, result: TensorType, *inputs: TensorType) -> Shape | None:
        return inputs[0].content if result.dtype.kind == "i" and result.dtype.itemsize >= 4 else None


class ExactConvert(Convert, ir="opset1", ir_type="Convert"):
    """A cast of floats that are known to be whole numbers within the range of the destination type."""


class Dequantize(Elementwise):
    """Computes (quantized - zero_point) * scale in the scale's type. Inputs: quantized, scale, zero_point.

    It is a single op so that its weights can be stored compressed, however they are rearranged afterwards.
    """

    function = lambda quantized, scale, zero: (quantized.astype(scale.dtype) - zero.astype(scale.dtype)) * scale  # noqa: E731

    def result_dtype(self, *inputs: TensorType) -> DType:
        return inputs[1].dtype


class Clamp(Elementwise, ir="opset1"):
    min: float
    max: float

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.clip(inputs[0], self.min, self.max)


class Elu(Elementwise, ir="opset1"):
    alpha: float = 1.0

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.where(inputs[0] > 0, inputs[0], self.alpha * np.expm1(inputs[0]))


class Gelu(Elementwise, ir="opset7"):
    approximation_mode: str = "erf"  # or "tanh"

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        (x,) = inputs
        if self.approximation_mode == "tanh":
            return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
        return x / 2 * (1 + _erf(x / math.sqrt(2)))


class Round(Elementwise, ir="opset5"):
    mode: str = "half_to_even"  # or "half_away_from_zero"

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        (x,) = inputs
        if self.mode == "half_to_even":
            return np.rint(x)
        return np.trunc(x) + np.sign(x) * (np.abs(x - np.trunc(x)) >= 0.5)


class Negative(Elementwise, ir="opset1"):
    function, on_dims = np.negative, operator.neg


class Sigmoid(Elementwise, ir="opset1"):
    function = _sigmoid


class Relu(Elementwise, ir="opset1", ir_type="ReLU"):
    function = lambda x: np.maximum(x, 0)  # noqa: E731


class SoftPlus(Elementwise, ir="opset4"):
    function = lambda x: np.logaddexp(0, x)  # noqa: E731


class Erf(Elementwise, ir="opset1"):
    function = _erf


class Abs(Elementwise, ir="opset1"):
    function = np.abs


class Sign(Elementwise, ir="opset1"):
    function = np.sign


class Floor(Elementwise, ir="opset1"):
    function = np.floor


class Ceiling(Elementwise, ir="opset1"):
    function = np.ceil


class Sqrt(Elementwise, ir="opset1"):
    function = np.sqrt


class Exp(Elementwise, ir="opset1"):
    function = np.exp


class Log(Elementwise, ir="opset1"):
    function = np.log


class Tanh(Elementwise, ir="opset1"):
    function = np.tanh


class Sin(Elementwise, ir="opset1"):
    function = np.sin


class Cos(Elementwise, ir="opset1"):
    function = np.cos


class Tan(Elementwise, ir="opset1"):
    function = np.tan


class Asin(Elementwise, ir="opset1"):
    function = np.arcsin


class Acos(Elementwise, ir="opset1"):
    function = np.arccos


class Atan(Elementwise, ir="opset1"):
    function = np.arctan


class Sinh(Elementwise, ir="opset1"):
    function = np.sinh


class Cosh(Elementwise, ir="opset1"):
    function = np.cosh


class Asinh(Elementwise, ir="opset4"):
    function = np.arcsinh


class Acosh(Elementwise, ir="opset4"):
    function = np.arccosh


class Atanh(Elementwise, ir="opset4"):
    function = np.arctanh
