"""Runs a recurrence with a matrix state chunk by chunk, in matrix products.

Within a chunk the recurrence is masked attention. D[i, j] is the product of the decays from step j + 1 to step i:

    Y = (Q K' * D) V + (Q * from_start) S          S = whole * S + (K * to_end)' V

Each decay is the exponential of a sum over just the steps that it spans. No two sums are subtracted and no product is
divided by, so nothing cancels or overflows, and a decay may be 0 or 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo_rnn.plugin import Builder, Size, Value, ops

from .. import costs
from .op import LinearRecurrence, Ports
from .stepping import in_chunks, over_chunks, unchunked

_LEAST_LOGARITHM = -100  # its exponential is 0 in float32


def chunk_length(ports: Ports[Value]) -> int:
    """Steps in a chunk. It is shorter with a decay for each key channel, since each pair of steps then costs more."""
    return 32 if ports.decays.shape[3] == 1 else 16


def run(b: Builder, op: LinearRecurrence, ports: Ports[Value]) -> list[Value]:
    length = chunk_length(ports)
    names = [name for name in Ports._fields[1:] if getattr(ports, name)]

    def as_rows(name: str) -> Value:
        """The named port as [chunks, N, H, length, channels]."""
        x = getattr(ports, name)
        return b.move_axis(in_chunks(b, b.squeeze(x, 3 + (name in ("keys", "decays"))), length, name == "decays"), 1, 3)

    def advance(b: Builder, states: Sequence[Value], pieces: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        y, state = _chunk(b, op, ports._replace(initial=states[0], **dict(zip(names, pieces))))
        return [state], [y]

    (state,), (y,) = over_chunks(b, advance, [b.unsqueeze(ports.initial, 0)], list(map(as_rows, names)))
    return [b.unsqueeze(unchunked(b, b.move_axis(y, 3, 1), b.dim(ports.values, 1)), 3), b.squeeze(state, 0)]


def _chunk(b: Builder, op: LinearRecurrence, given: Ports[Value]) -> tuple[Value, Value]:
    ports, spoilt = _without_nan(b, given)
    state, values, decays = ports.initial, ports.values, _Decays(b, ports.decays)
    if ports.erasers:
        erasers = ports.erasers * ports.strengths
        wanted = values * ports.strengths - (erasers * decays.from_start()) @ state
        values = _inverse(b, decays.weights(erasers, ports.keys)) @ wanted
    lag = int(op.reads_before)
    y = decays.weights(ports.queries, ports.keys, lag) @ values + (ports.queries * decays.from_start(lag)) @ state
    state = state * decays.whole() + _transposed(b, ports.keys * decays.to_end()) @ values
    so_far = b.add(ops.CumSum(3, exclusive=op.reads_before), spoilt)
    return y + so_far, state + b.reduce(ops.ReduceSum, spoilt, 3, keep_dims=True)


def _without_nan(b: Builder, ports: Ports[Value]) -> tuple[Ports[Any], Value]:
    """Replaces the steps that are not finite with zeros.

    The causal mask is a product with 0, which would let a later step's NaN reach earlier outputs. The second result is
    NaN at those steps of each head and 0 elsewhere, so that the caller can add the NaN back to the later outputs.
    """
    cleaned, spoilt = {}, []
    for name in ("values", "keys", "decays", "erasers", "strengths"):
        if x := getattr(ports, name):
            total = b.reduce(ops.ReduceSum, x, [-1] * (x.shape[-1] != 1), keep_dims=True)
            spoilt.append(total - total)
            cleaned[name] = b.where(b.add(ops.IsNaN(), spoilt[-1]), 0, x)
    return ports._replace(**cleaned), sum(spoilt[1:], spoilt[0])


def logarithm(b: Builder, decays: Value) -> Value:
    """The logarithm of the decays, kept finite for a decay of 0. It uses a Select, since a Maximum might drop a NaN."""
    logarithms = b.add(ops.Log(), decays)
    return b.where(b.add(ops.Less(), logarithms, _LEAST_LOGARITHM), _LEAST_LOGARITHM, logarithms)


class _Decays:
    """The products of one chunk's decays over spans of its steps. With a `lag` of 1, a span ends a step earlier."""

    def __init__(self, b: Builder, decays: Value) -> None:
        self.b, self.steps = b, np.arange(costs.typical(decays.shape[3]))
        self.logarithms = _transposed(b, logarithm(b, decays))

    def _products(self, spans: np.ndarray) -> Value:
        """The product of the decays over each span, as [..., channels, spans]. A span is a row of flags, one a step."""
        return self.b.add(ops.Exp(), self.logarithms @ spans.T.astype(self.logarithms.dtype, order="C"))

    def from_start(self, lag: int = 0) -> Value:
        return _transposed(self.b, self._products(self.steps <= self.steps[:, None] - lag))

    def to_end(self) -> Value:
        return _transposed(self.b, self._products(self.steps > self.steps[:, None]))

    def whole(self) -> Value:
        return self._products(np.ones((1, len(self.steps)), bool))

    def weights(self, readers: Value, keys: Value, lag: int = 0) -> Value:
        """The attention weights: at [i, j], the reader of step i times the key of step j, decayed from j to i."""
        b, length = self.b, len(self.steps)
        i, j, step = np.indices((length,) * 3, sparse=True)
        spans = ((j < step) & (step <= i - lag)).reshape(-1, length)
        pairs: list[Size] = [*(b.dim(self.logarithms, axis) for axis in range(3)), length, length]
        if self.logarithms.shape[3] == 1:
            weights = (readers @ _transposed(b, keys)) * b.reshape(self._products(spans), pairs)
        else:
            left = b.add(ops.Exp(), b.const(spans, keys.dtype) @ _transposed(b, self.logarithms))
            faded = b.reshape(left, [*pairs, keys.shape[4]]) * b.unsqueeze(keys, 3)
            weights = b.squeeze(b.unsqueeze(readers, 4) @ _transposed(b, faded), 4)
        return weights * np.tri(length, k=-lag, dtype=keys.dtype)


def _inverse(b: Builder, weights: Value) -> Value:
    """Inverts I + L, where L is the part of `weights` below the diagonal.

    Each round doubles the size of the diagonal blocks that are inverted. The shorter formula (I - L)(I + L^2)(I +
    L^4)... loses precision where keys repeat.
    """
    length = costs.typical(weights.shape[-1])
    i, j = np.indices((length, length))
    masks = [(i > j) & ((i ^ j) >> level == 1) for level in range(length.bit_length() - 1)]
    first, *parts = (weights * mask.astype(weights.dtype) for mask in masks)
    inverse = np.eye(length, dtype=weights.dtype) - first
    for part in parts:
        inverse = inverse - inverse @ part @ inverse
    return inverse


def _transposed(b: Builder, x: Value) -> Value:
    return b.move_axis(x, -1, -2)
