"""Fourier transforms whose length may be known only when the model runs. A complex number is a last axis of two."""

from __future__ import annotations

from .. import ops
from ..graph.builder import Builder
from ..graph.graph import Value
from . import shaping


def real_inverse(b: Builder, spectrum: Value, axis: int, length: Value) -> Value:
    """Builds the real signal of `length` samples from the first half of its spectrum."""
    half = shaping.fit(b, spectrum, axis, length / 2 + 1)
    if isinstance(length.scalar, int):
        return b.add(ops.IRDFT(axis, length.scalar), half)
    mirrored = b.reverse(b.slice(half, axis, 1, (length + 1) / 2), axis) * b.const([1, -1], spectrum.dtype)
    return b.gather(b.add(ops.IDFT(axis), b.concat([half, mirrored], axis)), 0, -1)
