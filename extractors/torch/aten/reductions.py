"""Sums, extremes, norms, running totals and sorting."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mo_rnn.plugin import (
    BOOL,
    I32,
    I64,
    Builder,
    Size,
    UnsupportedError,
    Value,
    axis_in,
    extractor_table,
    layers,
    ops,
    running,
)

from ..dtypes import dtype_of
from ..memory import Spoilt
from . import aten
from .arithmetic import maximum, minimum, truth
from .promotion import as_float

Axes: TypeAlias = Sequence[int] | int | None  # none at all means every axis


def _axes(x: Value, dim: Axes) -> list[int]:
    listed = [dim] if isinstance(dim, int) else dim
    return list(listed if listed and x.rank else range(x.rank))


def _accumulating(b: Builder, x: Value, dtype: int | None) -> Value:
    return b.cast(x, dtype_of(dtype, x.dtype if x.dtype.kind == "f" else I64))


def _total(kind: type[ops.Reduce]) -> Callable[..., Value]:
    def extract(b: Builder, x: Value, dim: Axes = None, keepdim: bool = False, *, dtype: int | None = None) -> Value:
        if dtype_of(dtype, I64) == BOOL:
            return truth(b, extract(b, truth(b, x), dim, keepdim))
        return b.reduce(kind, _accumulating(b, x, dtype), _axes(x, dim), keepdim)

    return extract


def _bound(kind: type[ops.Reduce]) -> Callable[..., Value]:
    def extract(b: Builder, x: Value, dim: Axes = None, keepdim: bool = False) -> Value:
        return b.cast(b.reduce(kind, b.cast(x, I32) if x.dtype == BOOL else x, _axes(x, dim), keepdim), x.dtype)

    return extract


def _quantifier(kind: type[ops.Reduce]) -> Callable[..., Value]:
    def extract(b: Builder, x: Value, dim: Axes = None, keepdim: bool = False) -> Value:
        return b.reduce(kind, truth(b, x), dim, keepdim)

    return extract


def _place_of(mode: str) -> Callable[..., Value]:
    def extract(b: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
        if dim is None:
            return b.reshape(layers.arg_extreme(b, b.reshape(x, [-1]), 0, mode), [1] * (x.rank if keepdim else 0))
        return layers.arg_extreme(b, x, dim, mode, keepdim)

    return extract


def _extreme(mode: str, kind: type[ops.Reduce], of_two: Callable[..., Value]) -> Callable[..., Any]:
    """Of all elements; of two tensors; or along an axis, with the places."""

    def extract(b: Builder, x: Value, dim: Value | int | None = None, keepdim: bool = False) -> Any:
        if isinstance(dim, Value):
            return of_two(b, x, dim)
        values = _bound(kind)(b, x, dim, keepdim)
        return values if dim is None else (values, layers.arg_extreme(b, x, dim, mode, keepdim))

    return extract


def _spread(is_root: bool, with_mean: bool = False) -> Callable[..., Any]:
    def extract(
        b: Builder,
        x: Value,
        dim: Axes = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Any:
        axes = _axes(x, None if isinstance(dim, bool) else dim)  # one overload has `unbiased` in that place
        lost = int(dim if isinstance(dim, bool) else unbiased) if correction is None else correction
        deviations = x - b.reduce(ops.ReduceMean, x, axes, keep_dims=True)
        squares = b.reduce(ops.ReduceSum if lost else ops.ReduceMean, deviations * deviations, axes, keepdim)
        if lost:
            count = as_float(b, b.reduce(ops.ReduceProd, b.gather(b.shape(x), axes), 0))
            squares = squares / b.add(ops.Maximum(), count - lost, 0)
        spread = b.add(ops.Sqrt(), squares) if is_root else squares
        return (spread, b.reduce(ops.ReduceMean, x, axes, keepdim)) if with_mean else spread

    return extract


extractor_table(
    "torch",
    {
        "sum": _total(ops.ReduceSum),
        "prod": _total(ops.ReduceProd),
        "mean": _total(ops.ReduceMean),
        "amax": _bound(ops.ReduceMax),
        "amin": _bound(ops.ReduceMin),
        "all": _quantifier(ops.ReduceLogicalAnd),
        "any": _quantifier(ops.ReduceLogicalOr),
        "argmax": _place_of("max"),
        "argmin": _place_of("min"),
        "max": _extreme("max", ops.ReduceMax, maximum),
        "min": _extreme("min", ops.ReduceMin, minimum),
        "var": _spread(is_root=False),
        "std": _spread(is_root=True),
        "var_mean": _spread(is_root=False, with_mean=True),
        "std_mean": _spread(is_root=True, with_mean=True),
    },
)


@aten("count_nonzero")
def count_nonzero(b: Builder, x: Value, dim: Axes = None) -> Value:
    return b.reduce(ops.ReduceSum, b.cast(truth(b, x), I64), _axes(x, dim))


@aten("logsumexp", "special_logsumexp")
def log_sum_exp(b: Builder, x: Value, dim: Axes, keepdim: bool = False) -> Value:
    x, axes = as_float(b, x), _axes(x, dim)
    peak = b.reduce(ops.ReduceMax, x, axes, keep_dims=True)
    peak = b.where(b.add(ops.Less(), b.add(ops.Abs(), peak), math.inf), peak, 0)
    total = b.add(ops.Log(), b.reduce(ops.ReduceSum, b.add(ops.Exp(), x - peak), axes, keep_dims=True)) + peak
    return total if keepdim else b.squeeze(total, axes)


@aten("norm", "linalg_vector_norm")
def vector_norm(
    b: Builder, x: Value, ord: float | None = 2, dim: Axes = None, keepdim: bool = False, *, dtype: int | None = None
) -> Value:
    x, axes = as_float(b, x), _axes(x, dim)
    if ord is None or ord == 2:
        return b.add(ops.Sqrt(), b.reduce(ops.ReduceSum, x * x, axes, keepdim))
    sizes = b.add(ops.Abs(), x) if ord else as_float(b, truth(b, x))
    if math.isinf(ord):
        return b.reduce(ops.ReduceMax if ord > 0 else ops.ReduceMin, sizes, axes, keepdim)
    if ord in (0, 1):
        return b.reduce(ops.ReduceSum, sizes, axes, keepdim)
    return b.add(ops.Power(), b.reduce(ops.ReduceSum, b.add(ops.Power(), sizes, ord), axes, keepdim), 1 / ord)


@aten("linalg_norm")
def norm(
    b: Builder, x: Value, ord: Any = None, dim: Axes = None, keepdim: bool = False, *, dtype: int | None = None
) -> Value:
    if ord not in (None, "fro") and len(_axes(x, dim)) > 1:
        raise UnsupportedError(f"the matrix norm {ord!r} is not supported")
    return vector_norm(b, x, None if ord == "fro" else ord, dim, keepdim)


@aten("frobenius_norm")
def frobenius_norm(b: Builder, x: Value, dim: Axes, keepdim: bool = False) -> Value:
    return vector_norm(b, x, 2, dim, keepdim)


@aten("pairwise_distance")
def distance(b: Builder, x: Value, y: Value, p: float = 2, eps: float = 1e-6, keepdim: bool = False) -> Value:
    return vector_norm(b, x - y + eps, p, -1, keepdim)


@aten("cdist", "_cdist_forward")
def all_distances(b: Builder, x: Value, y: Value, p: float = 2, compute_mode: int | None = None) -> Value:
    return vector_norm(b, b.unsqueeze(x, -2) - b.unsqueeze(y, -3), p, -1)


@aten("cosine_similarity")
def cosine_similarity(b: Builder, x: Value, y: Value, dim: int = 1, eps: float = 1e-8) -> Value:
    x, y = b.broadcast(x, b.shape(y)), b.broadcast(y, b.shape(x))
    return b.reduce(
        ops.ReduceSum, layers.unit_length(b, x, [dim], eps**2) * layers.unit_length(b, y, [dim], eps**2), dim
    )


@aten("cumsum")
def running_sum(b: Builder, x: Value, dim: int, *, dtype: int | None = None) -> Value:
    return b.add(ops.CumSum(axis_in(x.rank, dim)), _accumulating(b, x, dtype))


@aten("cumprod")
def running_product(b: Builder, x: Value, dim: int, *, dtype: int | None = None) -> Value:
    return running.product(b, _accumulating(b, x, dtype), dim)


@aten("cummax")
def running_maximum(b: Builder, x: Value, dim: int) -> tuple[Value, Spoilt]:
    maxima = running.totals(b, x, dim, ops.lowest(x.dtype), maximum)
    return maxima, Spoilt("the indices of cummax, which are not supported")


@aten("logcumsumexp")
def running_log_sum_exp(b: Builder, x: Value, dim: int) -> Value:
    return running.log_sum_exp(b, x, dim)


@aten("diff")
def differences(
    b: Builder, x: Value, n: int = 1, dim: int = -1, prepend: Value | None = None, append: Value | None = None
) -> Value:
    if n > 64:
        raise UnsupportedError("differences of an order above 64 are not supported")
    x = b.concat([part for part in (prepend, x, append) if part], dim) if n else x
    for _ in range(n):
        x = b.add(ops.LogicalXor() if x.dtype == BOOL else ops.Subtract(), b.slice(x, dim, 1), b.slice(x, dim, stop=-1))
    return x


@aten("topk")
def top_k(b: Builder, x: Value, k: Size, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Value, ...]:
    return b.add_all(ops.TopK(axis_in(x.rank, dim), "max" if largest else "min"), x, b.scalar(k, x))


@aten("sort")
def sort(
    b: Builder, x: Value, dim: int = -1, descending: bool = False, *, stable: bool | None = None
) -> tuple[Value, ...]:
    return top_k(b, x, b.dim(x, dim), dim, descending)


@aten("median")
def median(b: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
    """Of two middle elements, it is the lower."""
    if dim is None:
        return median(b, b.reshape(x, [-1]), 0)[0]
    middle = (b.dim(x, dim) - 1) / 2
    return tuple(b.gather(part, b.vector(middle) if keepdim else middle, dim) for part in sort(b, x, dim))


@aten("argsort")
def argsort(b: Builder, x: Value, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Value:
    return sort(b, x, dim, descending)[1]
