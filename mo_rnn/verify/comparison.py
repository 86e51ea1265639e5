"""How the IR's tensors differ from those that are expected."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np


class Difference(NamedTuple):
    tensor: str
    error: float
    detail: str = ""


def difference(tensor: str, got: np.ndarray, expected: np.ndarray) -> Difference:
    """The error of a tensor.

    For floats and bytes it is the largest difference, divided by the largest expected value if that is above 1. For
    other types, such as ids and flags, it is the share of elements that differ.
    """
    if got.shape != expected.shape:
        return Difference(tensor, math.inf, f"its shape is {list(got.shape)}, not {list(expected.shape)}")
    equal = (got == expected) | ((got != got) & (expected != expected))
    if equal.all():
        return Difference(tensor, 0.0)
    if got.dtype.kind == "f" or got.dtype.name in ("int8", "uint8"):
        with np.errstate(invalid="ignore"):
            errors = np.where(equal, 0, np.abs(got.astype(np.float64) - expected))
        errors = np.where(np.isnan(errors), math.inf, errors)
        error = errors.max() / np.abs(expected[np.isfinite(expected)].astype(np.float64)).max(initial=1)
    else:
        errors, error = ~equal, 1 - equal.mean()
    worst = np.unravel_index(errors.argmax(), errors.shape)
    place = f"at {[int(index) for index in worst]} " if worst else ""
    return Difference(tensor, float(error), f"{place}it is {got[worst]:.6g}, not {expected[worst]:.6g}")


def is_near(a: np.ndarray, b: np.ndarray, tolerance: float = 1e-6) -> bool:
    return difference("", a, b).error <= tolerance


class Answer(NamedTuple):
    """An expected tensor.

    With a new batch of `rows`, the source ran on `group` rows at a time, and `parts` holds the result of each run.
    """

    parts: Sequence[np.ndarray]
    rows: int = 0
    group: int = 1

    def joined_like(self, got: np.ndarray) -> np.ndarray | None:
        """The parts joined along the axis that is the batch of `got`. None if their shapes differ otherwise."""
        if not self.rows:
            return self.parts[0]
        joins = [array for array in self._joins(got.shape) if array.shape == got.shape]
        if joins:
            return min(joins, key=lambda array: difference("", got, array).error) if joins[1:] else joins[0]
        if any(part.shape != self.parts[0].shape for part in self.parts):
            return None
        return np.stack(self.parts) if self.parts[1:] else self.parts[0]

    def from_chunks(self, chunks: Sequence[np.ndarray]) -> np.ndarray:
        """What a stream's `chunks` give for the whole sequence, in the form nearest to this answer.

        That is the last chunk, for an output with no time axis, or else all of them joined.
        """

        def error(whole: np.ndarray) -> float:
            expected = self.joined_like(whole)
            return math.inf if expected is None else difference("", whole, expected).error

        return min([chunks[-1], *_joined_in_time(chunks)], key=error)

    def is_merged_beside_a_one(self, shape: tuple[int, ...]) -> bool:
        """Whether `shape` has the rows merged into a longer axis, though an axis of size 1 may be the batch."""
        own = self.parts[0].shape
        has_grown = len(own) == len(shape) and any(1 < old < new for old, new in zip(own, shape))
        return self.rows > 1 and self.group == 1 and 1 in own and has_grown

    def _joins(self, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
        first, are_alike = self.parts[0], len({part.shape for part in self.parts}) == 1
        if self.group == 1 and all(is_near(part, first, 0) for part in self.parts[1:]):  # it may depend on no row
            yield first
        if are_alike and first.ndim + 1 == len(shape):
            yield np.stack(self.parts)
        for axis in range(first.ndim) if first.ndim == len(shape) else ():
            if all(np.array_equal(np.delete(part.shape, axis), np.delete(shape, axis)) for part in self.parts):
                joined = np.concatenate(self.parts, axis)
                if len(self.parts) * self.group == self.rows:
                    yield joined
                if self.group == 1 and are_alike:  # the batch may be merged into an axis before it
                    yield np.stack(self.parts, axis + 1).reshape(joined.shape)
                elif self.group > 1 and first.shape[axis] == self.group:  # the last group was filled up
                    yield np.take(joined, range(self.rows), axis)


def _joined_in_time(chunks: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Every way to join the chunks along one axis. That axis may hold several sequences end to end."""
    for axis in range(chunks[0].ndim):
        if len({(x.shape[:axis], x.shape[axis + 1 :]) for x in chunks}) == 1:
            common = math.gcd(*(x.shape[axis] for x in chunks))
            for count in (count for count in range(1, common + 1) if common % count == 0):
                sequences = zip(*(np.split(x, count, axis) for x in chunks))
                yield np.concatenate([part for sequence in sequences for part in sequence], axis)


def has_varied(arrays: Sequence[np.ndarray]) -> bool:
    """Whether an output differs from call to call; or after a single call, from element to element."""
    first, *others = arrays
    if not others:
        return len(np.unique(first)) != 1 or first.size == 1
    return not all(
        is_near(x, first) if x.shape == first.shape else is_near(np.unique(x), np.unique(first)) for x in others
    )


def holds_class_scores(array: np.ndarray) -> bool:
    """Whether its last axis holds probabilities or their logarithms. Raw scores cannot be told from a regression's."""
    if array.dtype.kind != "f" or array.ndim == 0 or array.shape[-1] < 2 or not array.size:
        return False
    with np.errstate(all="ignore"):
        return any(x.min() >= 0 and np.allclose(x.sum(-1), 1, atol=0.02) for x in (array, np.exp(array)))
