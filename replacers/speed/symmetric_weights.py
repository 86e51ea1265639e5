"""A Fourier transform by MatMul does half the work, since its cosines are even and its sines are odd.

Each sample is first added to its mirror image for the cosines, and has it subtracted for the sines.
"""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import F32, I32, Builder, Node, Value, ops, replacer

from ..back import costs

_ROUNDING = 2.0**-23  # of the largest weight of a column
_ZERO = 1e-12  # what float64 leaves of sin(pi n), against a peak that most columns reach
_MOST_WEIGHTS = 1 << 21
_ADDED_OPS = 4


@replacer(ops.MatMul, phase="speed", target="cpu")
def fold_symmetric_weights(b: Builder, node: Node) -> Value | None:
    x, weights = node.inputs
    if not weights.constant or weights.rank != 2 or node.op.transpose_b or x.dtype != F32:
        return None
    taps, columns = weights.type.static_shape
    rows = costs.typical(node.output.type.with_dim(x.rank - 1, 1).size, costs.SEVERAL_ROWS)
    added = _ADDED_OPS * costs.FREE_OP + costs.gather(rows * taps, 1)
    if taps * columns > _MOST_WEIGHTS or costs.product(rows, taps * columns) / 2 < added:
        return None
    parts = [node.output, *(user.output for user in node.output.users if isinstance(user.op, ops.Slice))]
    if any(isinstance(user.op, ops.Slice) and user.op.axis != x.rank - 1 for part in parts for user in part.users):
        return None  # those rows are to be cut off first
    first = weights.constant.read((slice(0, taps), slice(0, 1)))
    for shift in (0, 1):  # a periodic window mirrors tap n to taps - n, and a symmetric one to taps - 1 - n
        mirror = (-np.arange(taps) - shift) % taps
        is_even = np.allclose(first, first[mirror], atol=_ROUNDING * np.abs(first).max())  # saves reading most weights
        if is_even and (evens := _even_columns(weights.constant.array(), mirror)):
            return _folded(b, x, weights, mirror, evens)
    return None


def _even_columns(weights: np.ndarray, mirror: np.ndarray) -> int:
    """How many even columns come first, if all others are odd; else 0."""
    peaks = np.abs(weights).max(0)
    if not np.isfinite(peaks).all():
        return 0
    noise = np.maximum(_ROUNDING * peaks, _ZERO * np.sort(peaks)[len(peaks) // 4])
    is_even, is_odd = ((np.abs(weights - sign * weights[mirror]) <= noise).all(0) for sign in (1, -1))
    count = len(is_even) // 2
    return count if is_even[:count].all() and is_odd[count:].all() else 0


def _folded(b: Builder, x: Value, weights: Value, mirror: np.ndarray, evens: int) -> Value:
    own = np.flatnonzero(np.arange(len(mirror)) <= mirror)
    samples, images = (_taps(b, x, taps.astype(I32)) for taps in (own, mirror[own]))
    half = b.slice(weights, 0, 0, len(own)) * np.where(own == mirror[own], 0.5, 1).astype(F32)[:, None]
    return b.concat([(samples + images) @ b.slice(half, 1, 0, evens), (samples - images) @ b.slice(half, 1, evens)], -1)


def _taps(b: Builder, x: Value, taps: np.ndarray) -> Value:
    """Those `taps` of the last axis. Where `x` is windows that were gathered, they are gathered from the signal."""
    windows = x.behind(ops.Reshaping)
    gather = windows.made_by(ops.Gather)
    if gather and not gather.batch_dims and windows.shape[: x.rank] == x.shape:
        signal, places = windows.node.inputs
        if places.constant and places.rank and gather.axis + places.rank == x.rank:
            return b.squeeze(b.add(gather, signal, b.gather(places, taps, -1)), range(x.rank, windows.rank))
    return b.gather(x, taps, -1)
