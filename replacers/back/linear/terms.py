"""Multiplies out a value of a loop's body into a sum of products, each with at most one state.

Terms are in index notation, as in an einsum. Each axis that is longer than 1 has a label, or several if a reshape has
merged axes. So a MatMul, an elementwise product followed by a sum, and an einsum all give the same term.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from enum import Enum
from typing import NamedTuple, TypeAlias

from mo_rnn.plugin import Dim, Value, dims, ops, reshape_groups

from ...middle.over_time import OverTime
from ...middle.rolling.building import marks_first_step

Axes: TypeAlias = tuple[tuple[int, ...], ...]  # the labels of each axis

TIME = -1
_MOST_VISITS = 400  # values visited in one expansion; the number of terms may double with each sum
_DEEPEST_FACTOR = 12  # how many ops ahead of the loop are searched for an outer product


class NotLinear(Exception):
    """The state is not of the kind that was tried. A message, if it has one, is worth telling the user."""


class Use(Enum):
    TIMES = "multiplies"
    OVER = "divides"
    WHERE = "the term counts where it is true"
    UNLESS = "the term counts where it is false"


class Factor(NamedTuple):
    """One operand of a term: a tensor, the labels of its axes, and how it enters the product."""

    value: Value
    axes: Axes
    use: Use = Use.TIMES

    @property
    def labels(self) -> set[int]:
        return {label for axis in self.axes for label in axis}

    @property
    def is_merged(self) -> bool:
        return any(len(axis) > 1 for axis in self.axes)

    def renamed(self, names: dict[int, int]) -> Factor:
        return self._replace(axes=tuple(tuple(names.get(label, label) for label in axis) for axis in self.axes))


class Term(NamedTuple):
    """A product of `factors`, which are computed outside the loop, and at most one `state`.

    As in an einsum, the product is summed over the labels that the expanded value does not have.
    """

    factors: tuple[Factor, ...] = ()
    state: Factor | None = None
    is_negative: bool = False

    @property
    def labels(self) -> set[int]:
        return labels_of([*self.factors, *filter(None, [self.state])])

    def times(self, other: Term) -> Term:
        if self.state and other.state:
            raise NotLinear
        return Term(self.factors + other.factors, self.state or other.state, self.is_negative != other.is_negative)

    def renamed(self, names: dict[int, int]) -> Term:
        factors = tuple(factor.renamed(names) for factor in self.factors)
        return Term(factors, self.state and self.state.renamed(names), self.is_negative)


def labels_of(factors: Iterable[Factor]) -> set[int]:
    return {label for factor in factors for label in factor.labels}


def _states_in(terms: Iterable[Term]) -> set[Value]:
    return {term.state.value for term in terms if term.state}


def own_axes(value: Value, first: int = 0) -> Axes:
    """Labels each axis of `value` with its number, counted from `first`. An axis of size 1 gets no label."""
    return _aligned(value, tuple((first + axis,) for axis in range(value.rank)))


def _aligned(value: Value, axes: Axes) -> Axes:
    """The labels of an operand that broadcasts to a result with these `axes`."""
    return tuple(() if size == 1 else labels for size, labels in zip(value.shape, axes[len(axes) - value.rank :]))


class Expansion:
    """Expands values in terms of the `states`, which are any values of the body. `sizes` holds each label's size."""

    def __init__(self, over_time: OverTime, states: Collection[Value]) -> None:
        self.over_time, self.states = over_time, states
        self.sizes: dict[int, Dim] = {}
        self._summed = itertools.count(1000)
        self._visits = 0

    def terms(self, value: Value, axes: Axes) -> list[Term]:
        """The terms that add up to `value`, whose axes have the labels `axes`. Raises `NotLinear` if there are none."""
        self._visits += 1
        axes, op, inputs = _aligned(value, axes), value.node.op, value.node.inputs
        if self._visits > _MOST_VISITS:
            raise NotLinear
        if value in self.states:
            return [Term(state=Factor(value, axes))]
        if value in self.over_time:
            return [Term(self.factors(*self._outside(value, axes)[:2]))]
        match op:
            case ops.Add():
                return self.terms(inputs[0], axes) + self.terms(inputs[1], axes)
            case ops.Subtract():
                return self.terms(inputs[0], axes) + self._scaled(inputs[1], axes, Term(is_negative=True))
            case ops.Negative():
                return self._scaled(inputs[0], axes, Term(is_negative=True))
            case ops.Divide() if inputs[1] in self.over_time:
                return self._scaled(inputs[0], axes, Term((self._outside(inputs[1], axes, Use.OVER),)))
            case ops.Select() if inputs[0] in self.over_time:
                return self._choice(axes, *inputs)
        return self._product(value, axes)

    def _choice(self, axes: Axes, condition: Value, *sides: Value) -> list[Term]:
        """A choice may drop no state, but for the zeros that a peeled first step is given."""
        uses = (Term((self._outside(condition, axes, use),)) for use in (Use.WHERE, Use.UNLESS))
        then, otherwise = (self._scaled(side, axes, use) for side, use in zip(sides, uses))
        if _states_in(then) != _states_in(otherwise) and not marks_first_step(condition):
            raise NotLinear("a choice resets its state, and a decay of 0 would keep a NaN or an infinity in it")
        return then + otherwise

    def _scaled(self, value: Value, axes: Axes, by: Term) -> list[Term]:
        return [term.times(by) for term in self.terms(value, axes)]

    def _product(self, value: Value, axes: Axes) -> list[Term]:
        operands = self._operands(value, axes)
        terms = [Term()]
        for operand in operands:
            terms = [left.times(right) for right in self.terms(*operand[:2]) for left in terms]
        summed = labels_of(operands) - Factor(value, axes).labels
        if not operands or len(terms) > _MOST_VISITS or any(not summed <= term.labels for term in terms):
            raise NotLinear
        return terms

    def _outside(self, value: Value, axes: Axes, use: Use = Use.TIMES) -> Factor:
        outer = self.over_time.outside(value)
        return Factor(outer, _aligned(outer, ((TIME,), *_aligned(value, axes))), use)

    def factors(self, value: Value, axes: Axes, depth: int = 0) -> tuple[Factor, ...]:
        """Splits a value from outside the loop into its factors if it is an outer product, and else leaves it whole."""
        whole = Factor(value, axes)
        operands = self._operands(value, axes) if depth < _DEEPEST_FACTOR else []
        if not operands or not labels_of(operands) <= whole.labels:
            return (whole,)
        parts = tuple(part for x in operands for part in self.factors(x.value, x.axes, depth + 1))
        is_outer = all(part.labels | {TIME} != whole.labels | {TIME} for part in parts if not part.value.constant)
        stays_merged = any(part.is_merged for part in parts) and not whole.is_merged
        return parts if (len(parts) == 1 or is_outer) and not stays_merged else (whole,)

    def _operands(self, value: Value, axes: Axes) -> list[Factor]:
        """The labelled operands of the product, sum over axes or movement that computes `value`.

        Empty for other ops.
        """
        op, inputs = value.node.op, value.node.inputs
        match op:
            case ops.Multiply() | ops.Broadcast():
                return [Factor(x, _aligned(x, axes)) for x in inputs[: op.data_inputs]]
            case ops.Transpose():
                return [Factor(inputs[0], tuple(axes[op.order.index(axis)] for axis in range(value.rank)))]
            case ops.Reshaping():
                return self._reshaped(inputs[0], value, axes)
            case ops.ReduceSum():
                kept = iter(labels for axis, labels in enumerate(axes) if not (op.keep_dims and axis in op.axes))
                sizes = enumerate(inputs[0].shape)
                return [Factor(inputs[0], tuple(self._new(n) if axis in op.axes else next(kept) for axis, n in sizes))]
            case ops.MatMul() if min(x.rank for x in inputs) > 1:
                *batch, rows, columns = axes
                inner = self._new(inputs[0].shape[-1])
                sides = (*batch, rows, inner), (*batch, inner, columns)
                return [Factor(x, _aligned(x, side)) for x, side in zip(inputs, sides)]
        return []

    def _new(self, size: Dim) -> tuple[int, ...]:
        """A fresh label for an axis that is summed over."""
        if size == 1:
            return ()
        self.sizes[label := next(self._summed)] = size
        return (label,)

    def _reshaped(self, source: Value, value: Value, axes: Axes) -> list[Factor]:
        """Carries the labels back through a reshape. Empty if the reshape's input would need a label split in two."""
        self.sizes.update((labels[0], size) for labels, size in zip(axes, value.shape) if len(labels) == 1)
        found: list[tuple[int, ...]] = [()] * source.rank
        for olds, news in reshape_groups(source.shape, value.shape):
            labels = [label for axis in news for label in axes[axis]]
            for axis in olds:
                count = len(labels) if len(olds) == 1 else self._count_for(source.shape[axis], labels)
                if not count:
                    return []
                found[axis], labels = tuple(labels[:count]), labels[count:]
        if any(size != 1 and not labels for size, labels in zip(source.shape, found)):
            return []
        return [Factor(source, tuple(found))]

    def _count_for(self, size: Dim, labels: Sequence[int]) -> int:
        """How many of the first labels make up an axis of this size; 0 if it would split one."""
        counts = range(1, len(labels) + 1)
        return next((n for n in counts if dims.product(self.sizes[label] for label in labels[:n]) == size), 0)
