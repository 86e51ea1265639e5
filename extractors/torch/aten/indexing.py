"""Reading and writing at the places that tensors give."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mo_rnn.plugin import BOOL, I32, I64, Builder, UnsupportedError, Value, axis_in, formulas, ops

from . import aten, orders
from .arithmetic import add, scaled, truth
from .promotion import Scalar, as_indices, promoted, typed
from .shapes import broadcast_tensors, element_count, reshape_as, sizes_of

_REDUCTIONS = {
    "none": "none",
    "add": "sum",
    "sum": "sum",
    "multiply": "prod",
    "prod": "prod",
    "amax": "max",
    "amin": "min",
}


@aten("embedding")
def embedding(
    b: Builder,
    weight: Value,
    indices: Value,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Value:
    """The last three arguments concern only gradients."""
    return b.gather(weight, as_indices(b, indices))


@aten("index_select")
def index_select(b: Builder, x: Value, dim: int, index: Value) -> Value:
    return orders.gathered(b, x, axis_in(x.rank, dim), b.reshape(as_indices(b, index), [-1]))


def _cropped_like(b: Builder, x: Value, index: Value, but: int | None = None) -> Value:
    """An index may be smaller than the tensor that it goes with."""
    for axis in range(x.rank):
        if axis != but and x.shape[axis] != index.shape[axis]:
            x = b.slice(x, axis, 0, b.dim(index, axis))
    return x


@aten("gather")
def gather(b: Builder, x: Value, dim: int, index: Value, *, sparse_grad: bool = False) -> Value:
    axis = axis_in(x.rank, dim)
    return b.add(ops.GatherElements(axis), _cropped_like(b, x, index, but=axis), as_indices(b, index))


@aten("take_along_dim")
def take_along(b: Builder, x: Value, indices: Value, dim: int) -> Value:
    axis = axis_in(x.rank, dim)
    for_x, for_indices = ([*sizes[:axis], 1, *sizes[axis + 1 :]] for sizes in (sizes_of(b, indices), sizes_of(b, x)))
    return b.add(ops.GatherElements(axis), b.broadcast(x, for_x), b.broadcast(indices, for_indices))


@aten("scatter", "scatter_reduce")
def scatter(
    b: Builder, x: Value, dim: int, index: Value, src: Scalar, reduce: str = "none", *, include_self: bool = True
) -> Value:
    if reduce not in _REDUCTIONS or not include_self:
        raise UnsupportedError(f"reduce={reduce!r} with include_self={include_self} is not supported")
    updates = typed(b, src, x.dtype)
    updates = _cropped_like(b, updates, index) if updates.rank else b.broadcast(updates, b.shape(index))
    return b.add(ops.ScatterElements(axis_in(x.rank, dim), _REDUCTIONS[reduce]), x, as_indices(b, index), updates)


@aten("scatter_add")
def scatter_add(b: Builder, x: Value, dim: int, index: Value, src: Value) -> Value:
    return scatter(b, x, dim, index, src, "sum")


@aten("index_copy", "index_fill")
def index_copy(b: Builder, x: Value, dim: int, index: Value, source: Scalar) -> Value:
    return index_put(b, x, [*[None] * axis_in(x.rank, dim), b.reshape(index, [-1])], source)


@aten("index_add")
def index_add(b: Builder, x: Value, dim: int, index: Value, source: Value, *, alpha: Scalar = 1) -> Value:
    indices = [*[None] * axis_in(x.rank, dim), b.reshape(index, [-1])]
    return index_put(b, x, indices, scaled(b, source, alpha), accumulate=True)


@aten("nonzero")
def nonzero(b: Builder, x: Value) -> Value:
    return b.transpose(b.add(ops.NonZero(), x))


@aten("nonzero_numpy")
def nonzero_by_axis(b: Builder, x: Value) -> list[Value]:
    return list(b.unstack(b.add(ops.NonZero(), x), 0))


@aten("where", "sym_ite")
def where(b: Builder, condition: Value, *choices: Scalar) -> Value | list[Value]:
    return b.where(truth(b, condition), *promoted(b, *choices)) if choices else nonzero_by_axis(b, condition)


@aten("unique_consecutive")
def without_repeats(
    b: Builder, x: Value, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> tuple[Value, ...]:
    """The first element of each run, the run that each element is in, and the runs' lengths."""
    if dim is not None and x.rank > 1:
        raise UnsupportedError("it is supported on vectors, or with no dim")
    flat = b.reshape(x, [-1])
    steps = b.arange(b.dim(flat, 0))
    differs = formulas.not_equal(b, flat, b.gather(flat, steps - 1))
    is_first = b.add(ops.LogicalOr(), b.add(ops.Equal(), steps, 0), differs)
    (starts,) = nonzero_by_axis(b, is_first)
    ends = b.slice(b.concat([starts, b.shape(flat)], 0), 0, 1)
    runs = b.add(ops.CumSum(0), b.cast(is_first, I64)) - 1
    return b.gather(flat, starts), reshape_as(b, runs, x), ends - starts


@aten("bucketize")
def bucketize(b: Builder, x: Value, boundaries: Value, *, out_int32: bool = False, right: bool = False) -> Value:
    passed = b.add(ops.LessEqual() if right else ops.Less(), *promoted(b, boundaries, b.unsqueeze(x, -1)))
    return b.reduce(ops.ReduceSum, b.cast(passed, I32 if out_int32 else I64), -1)


@aten("masked_select")
def masked_select(b: Builder, x: Value, mask: Value) -> Value:
    x, mask = broadcast_tensors(b, [x, mask])
    return index(b, x, [mask])


def _by_axis(b: Builder, indices: Sequence[Value | None]) -> dict[int, Value]:
    """The integer index of each axis that has one. A mask indexes as many axes as it has."""
    listed: list[Value | None] = []
    for item in indices:
        if item is not None and item.dtype in (BOOL, "uint8"):
            listed += b.unstack(b.add(ops.NonZero(), item), 0)
        else:
            listed.append(item and as_indices(b, item))
    return {axis: item for axis, item in enumerate(listed) if item}


class _Places:
    """NumPy's advanced indexing. The indexed axes are moved first, where `coordinates` address them."""

    def __init__(self, b: Builder, x: Value, by_axis: dict[int, Value]) -> None:
        axes = list(by_axis)
        self.count = len(axes)
        self.order = [*axes, *(axis for axis in range(x.rank) if axis not in axes)]
        indices = [b.cast(item, I64) for item in by_axis.values()]
        lengths = [b.dim(x, axis) for axis in axes]
        wrapped = [b.where(b.add(ops.Less(), item, 0), item + n, item) for item, n in zip(indices, lengths)]
        self.coordinates = b.stack(broadcast_tensors(b, wrapped), -1)
        # The index's own axes take the place of adjacent indexed axes, and otherwise come first.
        lead, rank = axes[0] if axes[-1] - axes[0] < len(axes) else 0, self.coordinates.rank - 1
        self.result_order = [*range(rank, rank + lead), *range(rank), *range(rank + lead, rank + x.rank - len(axes))]


def transposed_back(b: Builder, x: Value, order: Sequence[int]) -> Value:
    return b.transpose(x, sorted(range(len(order)), key=order.__getitem__))


@aten("index", "_unsafe_index")
def index(b: Builder, x: Value, indices: Sequence[Value | None]) -> Value:
    by_axis = _by_axis(b, indices)
    if len(by_axis) == 1:
        return orders.gathered(b, x, *by_axis.popitem())
    places = _Places(b, x, by_axis)
    return b.transpose(b.add(ops.GatherND(), b.transpose(x, places.order), places.coordinates), places.result_order)


@aten("index_put", "_unsafe_index_put")
def index_put(b: Builder, x: Value, indices: Sequence[Value | None], values: Scalar, accumulate: bool = False) -> Value:
    updates, given = typed(b, values, x.dtype), [(axis, item) for axis, item in enumerate(indices) if item]
    if len(given) == 1 and given[0][1].dtype == BOOL and updates.type.size == 1:
        ((axis, mask),) = given
        fill, mask = b.reshape(updates, []), b.unsqueeze(mask, range(mask.rank, x.rank - axis))
        return b.where(mask, add(b, x, fill) if accumulate else fill, x)
    places = _Places(b, x, _by_axis(b, indices))
    moved = b.transpose(x, places.order)
    shape = [*sizes_of(b, places.coordinates)[:-1], *sizes_of(b, moved)[places.count :]]
    updates = b.broadcast(b.squeeze(updates, range(updates.rank - len(shape))), [shape[i] for i in places.result_order])
    updates = transposed_back(b, updates, places.result_order)
    written = b.add(ops.ScatterND("sum" if accumulate else "none"), moved, places.coordinates, updates)
    return transposed_back(b, written, places.order)


@aten("diagonal")
def diagonal(b: Builder, x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    axes = [axis_in(x.rank, dim1), axis_in(x.rank, dim2)]
    x = b.transpose(x, [*(axis for axis in range(x.rank) if axis not in axes), *axes])
    x = b.slice(x, -1 if offset > 0 else -2, abs(offset))
    steps = b.arange(b.add(ops.Minimum(), b.dim(x, -2), b.dim(x, -1)))
    return b.gather(b.reshape(x, [*sizes_of(b, x)[:-2], -1]), steps * (b.dim(x, -1) + 1), -1)


@aten("diagonal_scatter")
def with_diagonal(b: Builder, x: Value, new: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    return with_picked(b, x, new, lambda places: diagonal(b, places, offset, dim1, dim2))


def with_picked(b: Builder, x: Value, new: Value, pick: Callable[[Value], Value]) -> Value:
    """`x`, with `new` in place of the elements that `pick` takes from a tensor of its shape."""
    places = pick(reshape_as(b, b.arange(element_count(b, x)), x))
    return reshape_as(b, b.add(ops.ScatterElements(0), *(b.reshape(tensor, [-1]) for tensor in (x, places, new))), x)


@aten("diag_embed")
def diagonal_matrices(b: Builder, x: Value) -> Value:
    steps = b.arange(b.dim(x, -1))
    return b.where(b.add(ops.Equal(), b.unsqueeze(steps, 1), steps), b.unsqueeze(x, -1), b.const(0, x.dtype))


@aten("diag")
def diag(b: Builder, x: Value) -> Value:
    return diagonal_matrices(b, x) if x.rank == 1 else diagonal(b, x)
