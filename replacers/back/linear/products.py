"""Turns `terms` back into ops, which compute all steps at once and give their axes in a requested layout."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from mo_rnn.plugin import Builder, Dim, DType, Value, dims, ops

from .terms import TIME, Factor, NotLinear, Term, Use, labels_of

Layout: TypeAlias = Sequence[Sequence[int]]  # the labels that each axis is to hold


class Products:
    """Builds the inputs of one recurrence.

    The labels are the numbers of the state's axes. At most one of those axes may be free, and it is taken as the batch.
    """

    def __init__(self, b: Builder, state: Value, steps: Dim, sizes: Mapping[int, Dim]) -> None:
        self.b, self.dtype = b, state.dtype
        self.sizes = {**sizes, **dict(enumerate(state.shape)), TIME: steps}
        free = [axis for axis, size in enumerate(state.shape) if not isinstance(size, int)]
        if len(free) > 1 or 0 in state.shape:
            raise NotLinear
        self.batch = free or [0] * (state.rank > 1)
        self.others = [axis for axis, size in enumerate(state.shape) if axis not in self.batch and size != 1]

    def total(self, terms: Iterable[Term], layout: Layout) -> Value:
        """The sum of the terms, without their states. An axis that none of them has gets a size of 1."""
        order = [label for axis in layout for label in axis]
        total = None
        for term in sorted(terms, key=lambda term: term.is_negative):
            x = self._product(term.factors, order)
            total = (-x if term.is_negative else x) if total is None else total - x if term.is_negative else total + x
        return self._grouped(total or _filled(self.b, 0, len(order), self.dtype), layout)

    def product(self, factors: Iterable[Factor], layout: Layout) -> Value:
        return self.total([Term(tuple(factors))], layout)

    def whole(self, x: Value, layout: Layout, axes: Iterable[int]) -> Value:
        """Broadcasts the given `axes` of `x` from size 1 to the full size of their labels in `layout`."""
        wanted = {axis: self.size(layout[axis]) for axis in axes if x.shape[axis] == 1}
        return self.b.broadcast(x, [wanted.get(axis, 1) for axis in range(x.rank)])

    def size(self, labels: Iterable[int]) -> Dim:
        return dims.product(self.sizes[label] for label in labels)

    def restored(self, x: Value, layout: Layout, axes: Sequence[Sequence[int]]) -> Value:
        """Rearranges `x` from `layout` to `axes`, the arrangement that a value of the original loop had."""
        b, held = self.b, [list(labels) for labels in layout]
        order = [label for labels in held for label in labels]
        sizes = [[size] if len(labels) == 1 else [self.sizes[x] for x in labels] for size, labels in zip(x.shape, held)]
        x = b.reshape(x, [size for group in sizes for size in group])
        wanted = [label for labels in axes for label in labels]
        x = b.squeeze(x, [axis for axis, label in enumerate(order) if label not in wanted])
        x = b.transpose(x, map([label for label in order if label in wanted].index, wanted))
        return b.unsqueeze(x, [axis for axis, labels in enumerate(axes) if not labels])

    def _product(self, factors: Sequence[Factor], order: list[int]) -> Value:
        """Multiplies the factors, and sums over the labels that are not in `order`.

        Small factors come first, which saves work. Selects come last, so that a masked step drops its NaN too.
        """
        b, summed = self.b, sorted(labels_of(factors) - set(order))
        if summed:
            inner = [factor for factor in factors if not factor.labels.isdisjoint(summed)]
            reduced = b.reduce(ops.ReduceSum, self._product(inner, order + summed), range(-len(summed), 0))
            whole = Factor(reduced, tuple((label,) * (size != 1) for label, size in zip(order, reduced.shape)))
            factors = [whole, *(factor for factor in factors if factor not in inner)]
        ranked = sorted(factors, key=lambda x: (x.use in (Use.WHERE, Use.UNLESS), x.use is Use.OVER, len(x.labels)))
        result = functools.reduce(lambda so_far, x: self._applied(so_far, x, order), ranked, None)
        return result or _filled(b, 1, len(order), self.dtype)

    def _applied(self, so_far: Value | None, factor: Factor, order: list[int]) -> Value:
        b, x = self.b, self._arranged(factor, order)
        if factor.use is Use.TIMES:
            return so_far * x if so_far else x
        so_far = so_far or b.const(1, self.dtype)
        if factor.use is Use.OVER:
            return so_far / x
        return b.where(x, so_far, 0) if factor.use is Use.WHERE else b.where(x, 0, so_far)

    def _arranged(self, factor: Factor, order: list[int]) -> Value:
        """The factor's tensor with one axis for each label in `order`. A label that it lacks gets a size of 1."""
        if factor.is_merged:
            raise NotLinear
        b, own = self.b, [label for labels in factor.axes for label in labels]
        x = b.squeeze(factor.value, [axis for axis, labels in enumerate(factor.axes) if not labels])
        x = b.transpose(x, [own.index(label) for label in order if label in own])
        return b.unsqueeze(x, [axis for axis, label in enumerate(order) if label not in own])

    def _grouped(self, x: Value, layout: Layout) -> Value:
        """Merges the axes of `x`, one for each label, into the groups of `layout`.

        A group stays at size 1 if `x` varies along none of its labels. Otherwise `x` is broadcast to the whole group.
        """
        if all(len(labels) == 1 for labels in layout):
            return x
        sizes = iter(x.shape)
        groups = [[next(sizes) for _ in labels] for labels in layout]
        full = [
            own if len(labels) == 1 or set(own) == {1} else [self.sizes[label] for label in labels]
            for labels, own in zip(layout, groups)
        ]
        x = self.b.broadcast(x, [size for group in full for size in group])
        return self.b.reshape(x, [dims.product(group) for group in full])

    def first_state(self, initial: Factor, layout: Layout, inputs: Iterable[Value]) -> Value:
        """The initial state in `layout`, broadcast to the batch of the `inputs`."""
        x = self.whole(self.product([initial], layout), layout, range(1, len(layout)))
        rows = dims.broadcast(x.shape[0], *(other.shape[0] for other in inputs))
        if rows == 1 != self.size(self.batch):  # a Broadcast alone made the rows, and the terms leave it out
            raise NotLinear
        return x if rows == x.shape[0] else self.b.broadcast(x, [rows, *[1] * (x.rank - 1)], *inputs)


def _filled(b: Builder, number: int, rank: int, dtype: DType) -> Value:
    return b.full([1] * rank, number, dtype)


def is_outer_product(term: Term, labels: Iterable[int]) -> bool:
    """Whether the term has all these `labels`, although no single non-constant factor has them all.

    Computing such a term for all steps at once would take far more memory than its factors do.
    """
    changing = [factor for factor in term.factors if not factor.value.constant]
    wanted = set(labels)
    return bool(changing) and wanted <= term.labels and not any(wanted <= factor.labels for factor in changing)
