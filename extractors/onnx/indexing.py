"""Ops that read or write elements by index."""

from __future__ import annotations

from mo_rnn.plugin import I64, Builder, Value, axis_in, layers, ops

from .axes import from_front
from .declaring import choice, onnx_op

_REDUCTIONS = {"none": "none", "add": "sum", "mul": "prod", "min": "min", "max": "max"}


@onnx_op("Gather")
def gather(b: Builder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    return b.gather(x, indices, axis)


@onnx_op("GatherElements")
def gather_elements(b: Builder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    axis = axis_in(x.rank, axis)
    for other in range(x.rank):  # the runtime wants the other axes to be of one size, where ONNX lets x be larger
        if other != axis and x.shape[other] != indices.shape[other]:
            x = b.gather(x, b.arange(b.dim(indices, other)), other)  # it would drop a Slice
    return b.add(ops.GatherElements(axis), x, indices)


@onnx_op("GatherND")
def gather_nd(b: Builder, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    return b.add(ops.GatherND(batch_dims), x, indices)


@onnx_op("ScatterElements", "Scatter")
def scatter_elements(
    b: Builder, x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    op = ops.ScatterElements(axis_in(x.rank, axis), choice("reduction", reduction, _REDUCTIONS))
    return b.add(op, x, indices, updates)


@onnx_op("ScatterND")
def scatter_nd(b: Builder, x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    return b.add(ops.ScatterND(choice("reduction", reduction, _REDUCTIONS)), x, indices, updates)


@onnx_op("TensorScatter")
def tensor_scatter(
    b: Builder, cache: Value, update: Value, starts: Value | None = None, *, axis: int = -2, mode: str = "linear"
) -> Value:
    places = layers.along_axis(b, b.arange(b.dim(update, axis)), axis, cache.rank)
    if starts:
        places += layers.along_axis(b, starts, 0, cache.rank)
    if choice("mode", mode, {"linear": False, "circular": True}):
        places = b.add(ops.FloorMod(), places, b.dim(cache, axis))
    return scatter_elements(b, cache, b.broadcast(places, b.shape(update)), update, axis=axis)


@onnx_op("GridSample")
def grid_sample(
    b: Builder, x: Value, grid: Value, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Value:
    sampling = choice("mode", mode, {"linear": "bilinear", "bilinear": "bilinear", "nearest": "nearest"})
    padding = choice("padding_mode", padding_mode, {"zeros": "zeros", "border": "border"})
    return b.add(ops.GridSample(bool(align_corners), sampling, padding), x, grid)


@onnx_op("NonZero")
def non_zero(b: Builder, x: Value) -> Value:
    return b.add(ops.NonZero(), x if x.rank else b.unsqueeze(x, 0))


@onnx_op("Compress")
def compress(b: Builder, x: Value, condition: Value, *, axis: int | None = None) -> Value:
    chosen = b.squeeze(b.add(ops.NonZero(), condition), 0)
    return b.gather(b.reshape(x, [-1]), chosen) if axis is None else b.gather(x, chosen, axis)


@onnx_op("OneHot")
def one_hot(b: Builder, indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Value:
    classes, (off, on) = b.scalar(depth), b.unstack(values, 0, 2)
    return layers.one_hot(b, from_front(b, b.cast(indices, I64), classes), classes, on, off, axis)


@onnx_op("TopK")
def top_k(
    b: Builder, x: Value, count: Value | None = None, *, k: int = 0, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Value, ...]:
    """Where the order is left open, it is sorted too."""
    return b.add_all(ops.TopK(axis_in(x.rank, axis), "max" if largest else "min"), x, b.scalar(count or k))


def _declare_arg_extreme(op_type: str, mode: str) -> None:
    @onnx_op(op_type)
    def arg_extreme(b: Builder, x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
        if select_last_index:
            return b.dim(x, axis) - 1 - layers.arg_extreme(b, b.reverse(x, axis), axis, mode, bool(keepdims))
        return layers.arg_extreme(b, x, axis, mode, bool(keepdims))


_declare_arg_extreme("ArgMax", "max")
_declare_arg_extreme("ArgMin", "min")
