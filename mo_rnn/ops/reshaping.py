"""Ops that change a tensor's shape and keep its elements in order."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from ..errors import ShapeError
from ..types import dims
from ..types.dims import Dim, Shape
from ..types.regrouping import reshape_groups
from ..types.tensor import Region, Tensor
from ..types.tensor_type import (
    TensorType,
    axis_in,
    is_size,
    show_shape,
    sizes_in,
)
from .axis_map import Axis, AxisMap, Effect, moved_axes
from .movement import Movement


class Reshaping(Movement):
    """Changes the shape and keeps the elements' order."""

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return result.shape == inputs[0].shape

    def view(self, shape: tuple[int, ...], data: np.ndarray, *others: Tensor) -> np.ndarray | None:
        only_ones_differ = [size for size in shape if size != 1] == [size for size in data.shape if size != 1]
        return data.reshape(shape) if only_ones_differ or data.flags.c_contiguous else None

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray:
        source = inputs[0]
        covering = [slice(0, size) for size in source.shape]
        read_shape, wanted = list(shape), list(region)
        for old, new in reshape_groups(source.shape, shape):
            # Within a group, only whole multiples of both sides' leading rows can be read alone.
            old_row, new_row = math.prod(source.shape[i] for i in old[1:]), math.prod(shape[i] for i in new[1:])
            unit, span = math.lcm(old_row, new_row), region[new[0]]
            start, stop = span.start * new_row // unit * unit, -(-span.stop * new_row // unit) * unit
            covering[old[0]] = slice(start // old_row, stop // old_row)
            read_shape[new[0]] = (stop - start) // new_row
            wanted[new[0]] = slice(span.start - start // new_row, span.stop - start // new_row)
        return source.read(tuple(covering)).reshape(read_shape)[tuple(wanted)]


class Reshape(Reshaping, ir="opset1"):
    """Inputs: data, shape. One -1 takes what is left; with `special_zero`, 0 copies the input's dimension."""

    special_zero: bool = False

    def infer(self, data: TensorType, target: TensorType) -> TensorType:
        if target.content is None or target.rank != 1:
            return data.with_shape(sizes_in(target))
        shape = list(target.content)
        if self.special_zero:
            shape = [_copied_if_zero(data, axis, dim, -1 in shape) for axis, dim in enumerate(shape)]
        open_axes = [i for i, dim in enumerate(shape) if not is_size(dim)]
        if not open_axes and dims.product(shape) != data.size:  # T - 2 may be the -1
            open_axes = [i for i, dim in enumerate(shape) if dims.may_equal(dim, -1) and dim not in data.shape]
        if len(open_axes) == 1:
            shape[open_axes[0]] = _left_over(data.shape, [dim for i, dim in enumerate(shape) if i not in open_axes])
        else:
            shape = [dims.unknown() if i in open_axes else dim for i, dim in enumerate(shape)]
        result = data.with_shape(shape)
        negatives = [dim for dim in target.content if isinstance(dim, int) and dim < 0]
        if negatives not in ([], [-1]) or (data.is_static and result.is_static and data.size != result.size):
            raise ShapeError(f"cannot reshape {show_shape(data.shape)} to {show_shape(target.content)}")
        return result

    def evaluate(self, data: np.ndarray, target: np.ndarray) -> np.ndarray:
        return data.reshape(
            [data.shape[i] if self.special_zero and not size else size for i, size in enumerate(target)]
        )

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        groups = reshape_groups(inputs[0].shape, result.shape)
        kept = {old[0]: new[0] for old, new in groups if len(old) == len(new) == 1}
        regrouped = [Axis({0: axis}, {}, Effect.REGROUPED) for axis in range(inputs[0].rank) if axis not in kept]
        return moved_axes(kept, kept.values()) + regrouped


def _copied_if_zero(data: TensorType, axis: int, dim: Dim, is_open: bool) -> Dim:
    """The size that `dim` in a target stands for under `special_zero`, where 0 copies the input's size.

    A computed size may turn out to be 0 at run time. That is ignored if the data would be empty then anyway. `is_open`
    tells whether the target has a -1.
    """
    if dim == 0:
        return data.shape[axis_in(data.rank, axis)]
    if axis >= data.rank or not is_size(dim) or not dims.may_equal(dim, 0):
        return dim
    is_own = set(dims.symbols(dim)) <= set(dims.symbols(data.size))
    if (is_own and not is_open) or any(_empties(dim, size) for size in (*data.shape, data.size)):
        return dim
    return dim + (1 - dims.minimum(dim, 1)) * data.shape[axis] if dims.at_most(0, dim) else dims.unknown(low=-1)


def _empties(dim: Dim, size: Dim) -> bool:
    """Whether `size` is 0 whenever `dim` is."""
    if isinstance(symbol := dims.as_atom(dim), dims.Symbol):
        with contextlib.suppress(ShapeError):  # it divides by the symbol
            return dims.substitute(size, {symbol: 0}) == 0
    call = dims.as_atom(size)
    return dims.divides(dim, size) or (
        isinstance(call, dims.Call) and call.function == "broadcast" and dim in call.args
    )


def _left_over(shape: Shape, taken: list[Dim]) -> Dim:
    """The size that -1 stands for, when the target's other sizes are `taken`."""
    rest, divisors = list(shape), []
    for dim in taken:
        if dim in rest:
            rest.remove(dim)
        else:
            divisors.append(dim)
    return dims.product(rest) // dims.product(divisors)


class Squeeze(Reshaping, ir="opset1", ir_inputs=("axes",)):
    axes: tuple[int, ...]
    any_layout = True

    def infer(self, data: TensorType) -> TensorType:
        if not all(dims.may_equal(data.shape[axis], 1) for axis in self.axes):
            raise ShapeError(f"cannot squeeze axes {list(self.axes)} of {show_shape(data.shape)}")
        return data.with_shape(dim for axis, dim in enumerate(data.shape) if axis not in self.axes)

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return data.squeeze(self.axes)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return moved_axes((axis for axis in range(inputs[0].rank) if axis not in self.axes), range(result.rank))


class Unsqueeze(Reshaping, ir="opset1", ir_inputs=("axes",)):
    axes: tuple[int, ...]
    any_layout = True

    def infer(self, data: TensorType) -> TensorType:
        old = iter(data.shape)
        return data.with_shape([1 if axis in self.axes else next(old) for axis in range(data.rank + len(self.axes))])

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return np.expand_dims(data, self.axes)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return moved_axes(range(result.rank), (axis for axis in range(result.rank) if axis not in self.axes))
