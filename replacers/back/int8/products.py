"""Products and convolutions with constant weights, in integers."""

from __future__ import annotations

import math

from mo_rnn.plugin import Builder, Value, dims, layers, ops

from .ranges import Range
from .rounding import as_floats, in_halves, on_signed_steps, on_steps, product_steps, rounded

_LEAST_PEAK = 1e-20  # keeps a row of zeros from dividing by zero


def _rounded_input(b: Builder, x: Value, known: Range, axes: range) -> tuple[Value, Value | None]:
    """Quantises x to 8 bits, and returns it with the peak by which the product must be multiplied, if any.

    An x with a known range needs no peak. Any other is first divided by its largest magnitude along `axes`.
    """
    low, high = min(float(known.low.min()), 0.0), max(float(known.high.max()), 0.0)
    if 0 < high - low < math.inf:
        step = (high - low) / 255
        zero = round(-low / step)
        return on_signed_steps(b, x, high) if low == -high else on_steps(b, x, -zero * step, (255 - zero) * step), None
    peak = b.reduce(ops.ReduceMax, b.add(ops.Abs(), x) if low else x, axes, keep_dims=True)
    peak = b.add(ops.Maximum(), peak, _LEAST_PEAK)
    x = x * (1 / peak)
    return on_signed_steps(b, x) if low else on_steps(b, x, 0.0, 1.0), peak


def _rounded_weights(b: Builder, weights: Value) -> Value:
    return rounded(b, weights, product_steps(b, weights))


def convolution(b: Builder, x: Value, weights: Value, *, op: ops.Convolution, known: Range) -> Value:
    x, peak = _rounded_input(b, x, known, range(1, x.rank))
    y = b.add(op, x, _rounded_weights(b, weights))
    return y * peak if peak else y


def linear(
    b: Builder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    known: Range,
    by_matmul: bool,
    is_exact: bool = False,
) -> Value:
    """Computes x times `weights`, which is [out, in], in integers.

    `by_matmul` chooses a MatMul, which is fast only on a CPU with VNNI, over a 1x1 convolution, which is fast on any.
    `is_exact` keeps quantised weights from being rounded again, and doubles the work.
    """
    weights = weights if by_matmul else b.unsqueeze(weights, 2)
    x, weights = (b.concat([x, x], -1), in_halves(b, weights)) if is_exact else (x, _rounded_weights(b, weights))
    y = (_by_matmul if by_matmul else _by_convolution)(b, x, weights, known)
    return y + bias if bias else y


def _by_matmul(b: Builder, x: Value, weights: Value, known: Range) -> Value:
    x, peak = _rounded_input(b, x, known, range(x.rank - 1, x.rank))
    y = b.add(ops.MatMul(transpose_b=True), x, weights)
    return y * peak if peak else y


def _by_convolution(b: Builder, x: Value, weights: Value, known: Range) -> Value:
    leading, (outputs, inputs, _) = [b.dim(x, axis) for axis in range(x.rank - 1)], weights.shape
    rows, peak = _rounded_input(b, b.reshape(x, [1, -1, inputs]), known, range(2, 3))
    op = ops.Convolution(*layers.Window().attributes(rows))
    y = b.move_axis(b.add(op, b.move_axis(rows, 2, 1), weights), 1, 2)
    return b.reshape(y * peak if peak else y, [*leading, outputs])


def dense_layer(b: Builder, x: Value, weights: Value, *, known: Range, by_matmul: bool) -> Value:
    """Like `linear`, but x may have no rows. A convolution refuses that, so x is padded to at least one row."""
    if by_matmul or not dims.may_equal(dims.product(x.shape[:-1]), 0):
        return linear(b, x, weights, known=known, by_matmul=by_matmul)
    rows = b.reshape(x, [-1, weights.shape[1]])
    count = b.dim(rows, 0)
    y = linear(b, b.pad_axis(rows, 0, 0, b.add(ops.Maximum(), 1 - count, 0)), weights, known=known, by_matmul=False)
    return b.reshape(b.slice(y, 0, 0, count), [*(b.dim(x, axis) for axis in range(x.rank - 1)), weights.shape[0]])


def own_grid(b: Builder, x: Value) -> tuple[Value, Value]:
    """The step and the lowest level of a 256-level grid that spans zero and all values of x in this call."""
    low = b.add(ops.Minimum(), b.reduce(ops.ReduceMin, x, None), 0)
    high = b.add(ops.Maximum(), b.reduce(ops.ReduceMax, x, None), _LEAST_PEAK)
    return (high - low) * (1 / 255), low


def without_zero_point(b: Builder, sums: Value, weights: Value, zero_point: Value) -> Value:
    """Corrects `sums`, computed as integers times weights, to (integers - zero_point) times weights."""
    totals = b.reduce(ops.ReduceSum, as_floats(b, _rounded_weights(b, weights)), range(1, weights.rank))
    return sums - zero_point * b.unsqueeze(totals, range(1, weights.rank - 1))


def linear_on_own_grid(b: Builder, x: Value, weights: Value, bias: Value | None = None, *, by_matmul: bool) -> Value:
    """Like `linear`, for an x that already lies on its `own_grid` and so needs no second rounding."""
    step, low = own_grid(b, x)
    sums = linear(b, (x - low) * (1 / step), weights, known=Range.of(0, 255), by_matmul=by_matmul)
    y = without_zero_point(b, sums, weights, -low / step) * step
    return y + bias if bias else y
