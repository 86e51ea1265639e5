"""Quantises weights and activations, in the patterns from which the runtime picks an integer kernel.

In this package a "step" is the distance between two neighbouring quantised values, also known as the scale.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mo_rnn.plugin import (
    F32,
    Builder,
    Derived,
    Operand,
    Region,
    Stored,
    Tensor,
    TensorType,
    Value,
    ops,
    quantized,
    whole,
)

INT8 = np.dtype(np.int8)
_LEAST_STEP = 1e-30  # the step of a row of zeros


class FakeQuantize(ops.Op, ir="opset1"):
    """Rounds x to the nearest of 256 even levels. Inputs: x, the lowest and the highest level, and those two again."""

    def infer(self, x: TensorType, *ends: TensorType) -> TensorType:
        return x

    def evaluate(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, *same: np.ndarray) -> np.ndarray:
        step = (high - low) / 255
        return np.rint((np.clip(x, low, high) - low) / step) * step + low

    def ir_attributes(self) -> dict[str, Any]:
        return {"levels": 256}


def on_steps(b: Builder, x: Value, low: Operand, high: Operand) -> Value:
    return b.add(FakeQuantize(), x, low, high, low, high)


def on_signed_steps(b: Builder, x: Value, bound: float = 1.0) -> Value:
    return on_steps(b, x, -bound * 128 / 127, bound)


class Int8Const(ops.Const):
    """Weights that are written as integers times a step for each row. Other rewrites do not treat them as constant."""

    @classmethod
    def of(cls, integers: Value, steps: Value) -> Int8Const:
        assert integers.constant and steps.constant
        parts = integers.constant, steps.constant, Stored(np.zeros((), INT8))
        return cls(Derived(ops.Dequantize(), parts, F32, integers.constant.shape))


class _RowMeasure(ops.Op):
    """An op that computes one number for each row of weights shaped [rows, inputs, ...]."""

    def infer(self, weights: TensorType) -> TensorType:
        return weights.with_shape((weights.shape[0], *[1] * (weights.rank - 1)))

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray:
        (weights,), rows = inputs, region[0]
        count = max(1, (1 << 20) // math.prod(weights.shape[1:]))
        spans = (slice(start, min(start + count, rows.stop)) for start in range(rows.start, rows.stop, count))
        return np.concatenate([self.evaluate(weights.read((span, *whole(weights.shape[1:])))) for span in spans])


class FinestSteps(_RowMeasure):
    """For each row, the smallest step with which all its weights fit into -127 to 127.

    A CPU without VNNI adds each two neighbouring products in 16 bits. With `in_pairs`, the sum of two neighbouring
    weights fits that range as well, so the addition cannot saturate.
    """

    in_pairs: bool

    def evaluate(self, weights: np.ndarray) -> np.ndarray:
        axes = tuple(range(1, weights.ndim))
        largest = np.abs(weights).max(axes, keepdims=True)
        if self.in_pairs:
            sums = weights[:, :-1:2] + weights[:, 1::2]
            largest = np.maximum(largest, np.abs(sums).max(axes, keepdims=True, initial=0))
        return np.maximum(largest / 127, _LEAST_STEP)


class OwnSteps(_RowMeasure):
    """For each row, the smallest magnitude that is not zero.

    It stands for the step of a row that is already quantised.
    """

    def evaluate(self, weights: np.ndarray) -> np.ndarray:
        sizes = np.abs(weights)
        least = sizes.min(tuple(range(1, weights.ndim)), keepdims=True, where=sizes > 0, initial=np.inf)
        return np.where(np.isfinite(least), least, 0)


def dividing(b: Builder, finest: Value, own: Value) -> Value:
    """The smallest step, no finer than `finest`, that divides a row's `own` step evenly.

    With it, a quantised row needs no second rounding. If there is no such step, the result is `finest`.
    """
    parts = b.add(ops.Floor(), own / finest * (1 + 1e-5))
    return b.where(b.add(ops.Less(), parts, 1), finest, own / b.add(ops.Maximum(), parts, 1))


def product_steps(b: Builder, weights: Value) -> Value:
    finest = b.add(FinestSteps(in_pairs=True), weights)
    return dividing(b, finest, b.add(OwnSteps(), weights)) if quantized.has_8_bits(weights.constant) else finest


def in_steps(b: Builder, weights: Value, steps: Value) -> Value:
    return b.cast(b.add(ops.Clamp(-127.0, 127.0), b.add(ops.Round(), weights / steps)), INT8)


def rounded(b: Builder, weights: Value, steps: Value) -> Value:
    return b.add(Int8Const.of(in_steps(b, weights, steps), steps))


def shifts(copies: int) -> list[float]:
    """An offset for each copy, as a fraction of a step.

    Copies that are shifted by these before rounding have errors that mostly cancel, so their sum has more than 8 bits.
    """
    return [(index + 0.5) / copies - 0.5 for index in range(copies)]


def shares_in_steps(b: Builder, share: Value, steps: Value, copies: int) -> list[Value]:
    return [in_steps(b, share + steps * shift if shift else share, steps) for shift in shifts(copies)]


def in_halves(b: Builder, weights: Value) -> Value:
    """Splits quantised weights into two halves, side by side, that add up to them exactly and cannot saturate."""
    half = weights * 0.5
    steps = dividing(b, b.add(FinestSteps(in_pairs=True), b.concat([half, half], 1)), b.add(OwnSteps(), weights))
    return b.add(Int8Const.of(b.concat(shares_in_steps(b, half, steps, 2), 1), steps))


def as_floats(b: Builder, weights: Value) -> Value:
    """The values of `rounded` weights, as an ordinary constant."""
    return b.const(weights.node.op.tensor)
