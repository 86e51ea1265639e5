"""Ops that make indices, or read and write elements by index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import ShapeError, UnsupportedError
from ..types import dims
from ..types.dims import Shape
from ..types.tensor import Region, Tensor
from ..types.tensor_type import I64, DType, TensorType, common_dtype, same_dim, show_shape
from .axis_map import Axis, AxisMap, Effect, Last, mixing, moved_axes, same_axes
from .base import Op
from .movement import END, Movement


class ShapeOf(Op, ir="opset3"):
    def infer(self, data: TensorType) -> TensorType:
        return TensorType(I64, (data.rank,), data.shape)

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return np.array(data.shape, I64)

    def ir_attributes(self) -> dict[str, Any]:
        return {"output_type": I64}


class Range(Op, ir="opset4"):
    """Inputs: the scalars start, stop and step."""

    output_type: DType

    def infer(self, start: TensorType, stop: TensorType, step: TensorType) -> TensorType:
        if not (start.content and stop.content and step.content and isinstance(stride := step.content[0], int)):
            return TensorType(self.output_type, (dims.unknown(),))
        if stride == 0:
            raise ShapeError("a range's step is 0")
        distance = (stop.content[0] - start.content[0]) * (1 if stride > 0 else -1)
        return TensorType(self.output_type, ((dims.maximum(distance, 0) + abs(stride) - 1) // abs(stride),))

    def evaluate(self, start: np.ndarray, stop: np.ndarray, step: np.ndarray) -> np.ndarray:
        if step == 0 or (stop.item() - start.item()) / step.item() > END // 16:
            raise UnsupportedError(f"a range from {start} to {stop} in steps of {step} is too large")
        return np.arange(start.item(), stop.item(), step.item()).astype(self.output_type)


class Gather(Movement, ir="opset8", ir_inputs=("axis",)):
    """Takes whole slices along `axis`; a negative index counts from the end. Inputs: data, indices."""

    axis: int
    batch_dims: int = 0

    def infer(self, data: TensorType, indices: TensorType) -> TensorType:
        size = data.shape[self.axis]
        if indices.dtype.kind not in "iu":
            raise ShapeError(f"the indices are {indices.dtype}, not integers")
        for index in indices.content or ():
            if isinstance(index, int) and isinstance(size, int) and not -size <= index < size:
                raise ShapeError(f"index {index} is outside an axis of size {size}")
        batch = map(same_dim, data.shape[: self.batch_dims], indices.shape)
        before, after = data.shape[self.batch_dims : self.axis], data.shape[self.axis + 1 :]
        return data.with_shape((*batch, *before, *indices.shape[self.batch_dims :], *after))

    def evaluate(self, data: np.ndarray, indices: np.ndarray) -> np.ndarray:
        if not self.batch_dims:
            return np.take(data, indices, self.axis)
        inner = Gather(self.axis - 1, self.batch_dims - 1)
        return np.stack([inner.evaluate(row, picks) for row, picks in zip(data, indices)])

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        (data, indices), axis, shared = inputs, self.axis, self.batch_dims
        end = axis + indices.rank - shared
        takes_last = indices.content in ((-1,), (data.shape[axis] - 1,))
        return [
            *same_axes(shared, inputs=(0, 1)),
            *moved_axes(range(shared, axis), range(shared, axis)),
            Axis({0: axis}, {0: axis} if end == axis + 1 else {}, Last(1) if takes_last else Effect.MIXED),
            *moved_axes(range(shared, indices.rank), range(axis, end), port=1),
            *moved_axes(range(axis + 1, data.rank), range(end, result.rank)),
        ]

    def view(self, shape: tuple[int, ...], data: np.ndarray, *others: Any) -> np.ndarray | None:
        return None if others[0].shape else data[(slice(None),) * self.axis + (others[0].array().item(), ...)]

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray | None:
        data, indices = inputs
        if self.batch_dims:
            return None
        end = self.axis + len(indices.shape)
        picks = indices.read(region[self.axis : end]).astype(I64) % data.shape[self.axis]
        covering = data.read((*region[: self.axis], slice(int(picks.min()), int(picks.max()) + 1), *region[end:]))
        return self.evaluate(covering, picks - picks.min())


class GatherElements(Movement, ir="opset6"):
    """NumPy's `take_along_axis`."""

    axis: int
    any_layout = True

    def infer(self, data: TensorType, indices: TensorType) -> TensorType:
        return data.with_shape(indices.shape)

    def evaluate(self, data: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return data[_element_index(indices, self.axis)]

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return [*_shared_axes(inputs, self.axis), Axis({1: self.axis}, {0: self.axis})]


def _shared_axes(inputs: Sequence[TensorType], indexed: int) -> list[Axis]:
    """The axes that data and indices share. An axis along which the indices are shorter is cropped, not kept."""
    data, indices = inputs[:2]
    axes = same_axes(data.rank, inputs=range(len(inputs)))
    return [axes[axis] for axis in range(data.rank) if axis != indexed and data.shape[axis] == indices.shape[axis]]


def _element_index(indices: np.ndarray, axis: int) -> tuple[np.ndarray, ...]:
    grids: Any = np.indices(indices.shape, sparse=True)
    return (*grids[:axis], indices, *grids[axis + 1 :])


class GatherND(Movement, ir="opset8"):
    """The last axis of the indices addresses the leading axes of the data, after `batch_dims` shared ones."""

    batch_dims: int = 0

    def infer(self, data: TensorType, indices: TensorType) -> TensorType:
        depth = indices.shape[-1]
        if not isinstance(depth, int) or self.batch_dims + depth > data.rank:
            raise ShapeError(f"indices of {indices} cannot address {data}")
        _check_sizes("indices", indices.shape[: self.batch_dims], data.shape[: self.batch_dims])
        return data.with_shape(indices.shape[:-1] + data.shape[self.batch_dims + depth :])

    def evaluate(self, data: np.ndarray, indices: np.ndarray) -> np.ndarray:
        batch = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        return data[(*batch, *np.moveaxis(indices, -1, 0))]

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        (data, indices), shared = inputs, self.batch_dims
        picks = range(shared, indices.rank - 1)
        trailing = range(indices.rank - 1, result.rank)
        return [
            *same_axes(shared, inputs=(0, 1)),
            *moved_axes(picks, picks, port=1),
            *moved_axes(range(data.rank - len(trailing), data.rank), trailing),
        ]


_SCATTERS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


class Scatter(Op):
    """Inputs: data, indices, updates. `reduction` is "none" to overwrite, or "sum", "prod", "min" or "max"."""

    def infer(self, data: TensorType, indices: TensorType, updates: TensorType) -> TensorType:
        return TensorType(common_dtype([data, updates]), data.shape)


def _check_sizes(what: str, found: Shape, needed: Shape) -> None:
    """The runtime does not load an IR in which these differ, even in a branch that no call takes."""
    if not all(map(dims.may_equal, found, needed)):
        raise ShapeError(f"the {what} have the sizes {show_shape(found)}, where {show_shape(needed)} are needed")


def _scatter(data: np.ndarray, index: tuple[np.ndarray, ...], updates: np.ndarray, reduction: str) -> np.ndarray:
    result = data.copy()
    if reduction == "none":
        result[index] = updates
    else:
        _SCATTERS[reduction].at(result, index, updates)
    return result


def _written_axes(rank: int, whole: int, updates: TensorType) -> list[Axis]:
    """The map of a write that indexes the leading axes, and takes the last `whole` axes from the `updates`."""
    addressed = same_axes(rank - whole, mixing(*range(rank)))
    return addressed + [Axis({0: rank - i, 2: updates.rank - i}, {0: rank - i}) for i in range(1, whole + 1)]


class ScatterElements(Scatter, ir="opset12", ir_type="ScatterElementsUpdate", ir_inputs=("axis",)):
    axis: int
    reduction: str = "none"
    any_layout = True

    def infer(self, data: TensorType, indices: TensorType, updates: TensorType) -> TensorType:
        _check_sizes("updates", updates.shape, indices.shape)
        return super().infer(data, indices, updates)

    def evaluate(self, data: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        return _scatter(data, _element_index(indices, self.axis), updates, self.reduction)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return [*_shared_axes(inputs, self.axis), Axis({0: self.axis}, {0: self.axis}, Effect.MIXED)]

    def ir_attributes(self) -> dict[str, Any]:
        return {"reduction": self.reduction, "use_init_val": True}


class ScatterND(Scatter, ir="opset15", ir_type="ScatterNDUpdate"):
    reduction: str = "none"

    def infer(self, data: TensorType, indices: TensorType, updates: TensorType) -> TensorType:
        if indices.rank and isinstance(depth := indices.shape[-1], int):
            _check_sizes("updates", updates.shape, indices.shape[:-1] + data.shape[depth:])
        return super().infer(data, indices, updates)

    def evaluate(self, data: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
        return _scatter(data, tuple(np.moveaxis(indices, -1, 0)), updates, self.reduction)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        _, indices, updates = inputs
        return _written_axes(result.rank, updates.rank - indices.rank + 1, updates)


class NonZero(Op, ir="opset3"):
    """The indices of the non-zero elements, one row an axis."""

    def infer(self, data: TensorType) -> TensorType:
        return TensorType(I64, (data.rank, dims.unknown_up_to(data.size)))

    def evaluate(self, data: np.ndarray) -> np.ndarray:
        return np.array(np.nonzero(data), I64)

    def ir_attributes(self) -> dict[str, Any]:
        return {"output_type": I64}


class TopK(Op, ir="opset11"):
    """The k largest (or with mode "min", smallest) elements in order, and their indices. Ties go to the first."""

    axis: int
    mode: str = "max"
    data_inputs = 1
    any_layout = True

    def infer(self, data: TensorType, k: TensorType) -> tuple[TensorType, TensorType]:
        known = k.content and dims.at_most(0, k.content[0])
        size = data.shape[self.axis]
        count = dims.minimum(k.content[0], size) if k.content and known else dims.unknown_up_to(size)
        values = data.with_dim(self.axis, 1 if k.content == (1,) else count)
        return values, TensorType(I64, values.shape)

    def evaluate(self, data: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keys = data if self.mode == "min" else -data if data.dtype.kind == "f" else ~data
        indices = np.argsort(keys, self.axis, kind="stable").take(range(k.item()), self.axis)
        return np.take_along_axis(data, indices, self.axis), indices

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return same_axes(result.rank, mixing(self.axis), outputs=(0, 1))

    def ir_attributes(self) -> dict[str, Any]:
        return self.as_dict() | {"sort": "value", "stable": True, "index_element_type": I64}


class EmptyList(Op):
    """A tensor list of the given length, whose items have no shape yet. See `mo_rnn.graph.lists`."""

    dtype: DType

    def infer(self, length: TensorType) -> TensorType:
        known = length.content and dims.at_most(0, length.content[0])
        return TensorType(
            self.dtype, (length.content[0] if length.content and known else dims.unknown(),), unwritten=True
        )

    def evaluate(self, length: np.ndarray) -> np.ndarray:
        return np.zeros(length.item(), self.dtype)


class SetItem(Op):
    """`items[index] = item` on a copy, for a scalar index. The other items broadcast to the new one's shape."""

    def infer(self, items: TensorType, index: TensorType, item: TensorType) -> TensorType:
        if items.rank != item.rank + 1 or index.rank:
            raise ShapeError(f"cannot put {item} into {items} at an index of {index}")
        shape: Shape = (items.shape[0], *item.shape)
        return TensorType(common_dtype([items, item]), shape)

    def evaluate(self, items: np.ndarray, index: np.ndarray, item: np.ndarray) -> np.ndarray:
        result = np.broadcast_to(items, (len(items), *item.shape)).copy()
        result[index] = item
        return result

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return _written_axes(result.rank, result.rank - 1, inputs[2])


class GridSample(Op, ir="opset9"):
    """Samples images of [N, C, H, W] at a grid of [N, H', W', 2] points (x, y), where -1 and 1 are the edges."""

    align_corners: bool
    mode: str  # "bilinear" or "nearest"
    padding_mode: str  # "zeros" or "border"

    def infer(self, data: TensorType, grid: TensorType) -> TensorType:
        if data.rank != 4 or grid.rank != 4:
            raise UnsupportedError(f"only images can be sampled, not {data}")
        return data.with_shape((same_dim(data.shape[0], grid.shape[0]), data.shape[1], *grid.shape[1:3]))

    def evaluate(self, data: np.ndarray, grid: np.ndarray) -> np.ndarray:
        rows, columns = self._weights(grid[..., 1], data.shape[2]), self._weights(grid[..., 0], data.shape[3])
        return np.einsum("nchw,nyxh,nyxw->ncyx", data, rows, columns, optimize=True)

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return [Axis({0: 0, 1: 0}, {0: 0}), *moved_axes([1], [1]), *moved_axes([1, 2], [2, 3], port=1)]

    def _weights(self, points: np.ndarray, size: int) -> np.ndarray:
        at = (points + 1) / 2 * (size - 1) if self.align_corners else ((points + 1) * size - 1) / 2
        at = np.clip(at, 0, size - 1) if self.padding_mode == "border" else at
        at = np.rint(at) if self.mode == "nearest" else at
        return np.maximum(1 - np.abs(at[..., None] - np.arange(size)), 0)
