"""A tensor of fixed shape that only rearranges others, described element by element, and its cheapest spelling."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mo_rnn.plugin import I32, Builder, Value

from ..back import costs

_MOST_PIECES = 128
_JOINING_PASSES = 2  # the runtime copies a shared source before it joins it in place
_SPAN = 1 << 32


class Spelling(NamedTuple):
    cost: float
    build: Callable[[Builder], Value]  # gives the elements in order, in any shape


class Sources:
    """Numbers the elements of tensors. Numbers that follow each other are neighbours in one tensor."""

    def __init__(self) -> None:
        self._values: list[Value] = []
        self._starts: dict[Value, int] = {}

    def numbers(self, x: Value) -> np.ndarray:
        if x not in self._starts:
            self._starts[x] = len(self._values) * _SPAN
            self._values.append(x)
        shape = x.type.static_shape
        return (self._starts[x] + np.arange(math.prod(shape))).reshape(shape)

    def cheapest(self, numbers: np.ndarray) -> Spelling:
        """Of the tensor that holds the elements with these `numbers`."""
        owners, places = np.divmod(numbers.ravel(), _SPAN)
        is_constant, fill = np.zeros(len(owners), bool), np.zeros(len(owners), self._values[owners[0]].dtype)
        for owner in _distinct(owners):
            if constant := self._values[owner].constant:
                own = owners == owner
                is_constant |= own
                fill[own] = constant.array().ravel()[places[own]]
        # The constant elements become one more source, in the order in which they are needed.
        owners[is_constant], places[is_constant] = -1, np.arange(is_constant.sum())
        picks = _Picks(self._values, fill[is_constant], owners, places)
        return min(picks.as_pieces(), picks.as_gather(), key=lambda spelling: spelling.cost)


def _distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique` of small integers from -1 up. That function imports `numpy.ma`, which takes 10 ms."""
    return np.flatnonzero(np.bincount(numbers + 1)) - 1


def runs_in(numbers: np.ndarray) -> np.ndarray:
    """Where each run of neighbours starts."""
    return np.flatnonzero(np.diff(numbers.ravel(), prepend=-2 * _SPAN) != 1)


class _Picks:
    """Element i is element `places[i]` of the value `owners[i]`. The owner -1 stands for the `constants`."""

    def __init__(self, values: list[Value], constants: np.ndarray, owners: np.ndarray, places: np.ndarray) -> None:
        self.values, self.constants, self.owners, self.places = values, constants, owners, places
        self.starts = runs_in(owners * _SPAN + places)
        self.lengths = np.diff(self.starts, append=len(owners))
        self.sizes = {
            owner: len(constants) if owner < 0 else math.prod(values[owner].type.static_shape)
            for owner in _distinct(owners).tolist()
        }

    def _source(self, b: Builder, owner: int, shape: list[int]) -> Value:
        return b.reshape(b.const(self.constants) if owner < 0 else self.values[owner], shape)

    def as_pieces(self) -> Spelling:
        """A Slice for each run, and a Concat of them."""
        starts = self.starts[: _MOST_PIECES + 1]
        pieces = list(zip(self.owners[starts].tolist(), self.places[starts].tolist(), self.lengths.tolist()))
        cost = sum(costs.copy(1, size) for owner, _, size in pieces if owner >= 0 and size < self.sizes[owner])
        cost += costs.copy(len(pieces), len(self.owners)) if len(pieces) > 1 else 0

        def build(b: Builder) -> Value:
            cut = (b.slice(self._source(b, owner, [1, -1]), 1, start, start + size) for owner, start, size in pieces)
            return b.concat(list(cut), 1)

        return Spelling(cost if len(pieces) <= _MOST_PIECES else math.inf, build)

    def as_gather(self) -> Spelling:
        """The sources end to end, and a Gather of the widest blocks that all runs consist of."""
        width = int(np.gcd.reduce([*self.sizes.values(), *self.lengths, *self.places[self.starts]]))
        width = width if width >= costs.NARROWEST_BLOCK else 1
        cost = costs.gather(len(self.owners) // width, width)
        owners, blocks = self.owners[::width], self.places[::width] // width
        kept = {owner: self._blocks_to_join(owner, blocks[owners == owner], width) for owner in self.sizes}
        if len(kept) > 1:
            cost += costs.copy(len(kept), width * sum(map(len, kept.values())))
            cost += sum(costs.gather(len(x), width) for owner, x in kept.items() if len(x) * width < self.sizes[owner])

        def build(b: Builder) -> Value:
            parts, start, indices = [], 0, np.zeros(len(blocks), I32)
            for owner, own in kept.items():
                indices[owners == owner] = start + own.searchsorted(blocks[owners == owner])
                source = self._source(b, owner, [-1, width] if width > 1 else [-1])
                parts.append(source if len(own) == source.shape[0] else b.gather(source, own.astype(I32)))
                start += len(own)
            return b.gather(b.concat(parts, 0), indices)

        return Spelling(cost, build)

    def _blocks_to_join(self, owner: int, needed: np.ndarray, width: int) -> np.ndarray:
        """All blocks of a source, unless picking the `needed` ones first is cheaper than joining the others too."""
        needed, size = _distinct(needed), self.sizes[owner]
        is_cheaper = costs.gather(len(needed), width) < costs.copy(0, (size - len(needed) * width) * _JOINING_PASSES)
        return needed if len(self.sizes) > 1 and is_cheaper else np.arange(size // width)
