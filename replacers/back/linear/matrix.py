"""Recognises the recurrences whose state is a matrix: each step adds an outer product, and a query reads the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mo_rnn.plugin import State, Value, ops

from ...middle.over_time import OverTime
from .op import Kind, LinearRecurrence, Ports
from .products import Layout, Products, is_outer_product
from .terms import TIME, Axes, Expansion, Factor, NotLinear, Term, Use, labels_of, own_axes

_FIRST_READ_LABEL = 100


class _Read(NamedTuple):
    """How the loop reads the state: `value` is the state times `query`, summed over the axis `key`, plus `others`.

    The labels are the numbers of the state's axes.
    """

    value: Value
    axes: Axes
    key: int
    query: Term
    others: list[Term]


def take_out_matrix(over_time: OverTime, states: Sequence[State]) -> dict[Value, Value]:
    """Matches a matrix state. Removes it from the loop's view, and returns its final value."""
    (state,), b, loop = states, over_time.b, over_time.loop
    expansion, axes = Expansion(over_time, [state.current]), own_axes(state.next)
    terms = expansion.terms(state.next, axes)
    writes = [term for term in terms if not term.state]
    keeps = [term for term in terms if term.state and term.state.axes == axes]
    erasures = [term for term in terms if term.state and term.state.axes != axes]
    products = Products(b, state.next, loop.count(b).scalar or 0, expansion.sizes)
    if len(writes) != 1 or not keeps or len(erasures) > 1 or not is_outer_product(writes[0], products.others):
        raise NotLinear
    read = _only_read(over_time, state)
    if read.key in products.batch and state.initial.type.is_static and state.initial.shape == state.next.shape:
        products.batch, products.others = [], [read.key, *products.others]  # the state has no batch
    if read.key in products.batch or not writes[0].labels <= {TIME, *range(state.next.rank)}:
        raise NotLinear
    reader = _Reader(products, read, writes[0], keeps)
    kind, ports = reader.ports(expansion, erasures, Factor(state.initial, own_axes(state.initial)))
    assert read.query.state
    y, final = b.add_all(LinearRecurrence(kind, reads_before=read.query.state.value is state.current), *ports)
    if read.others:
        y = y + products.total(read.others, reader.row(reader.columns))
    loop.states.remove(state)
    loop.sequences[read.value] = products.restored(y, reader.row(reader.columns), ((TIME,), *read.axes))
    return {state.final: products.restored(final, reader.in_state, axes)}


def _only_read(over_time: OverTime, state: State) -> _Read:
    """The one query through which the loop's outputs and other states read this state.

    Raises `NotLinear` if there are several, or if anything reads the whole matrix.
    """
    loop, reads = over_time.loop, []
    pending = [*loop.items.values(), *(other.next for other in loop.states if other != state)]
    seen = set(pending)
    while pending:
        value = pending.pop()
        if value in (state.current, state.next):
            raise NotLinear
        if value in over_time:
            continue
        if read := _as_read(over_time, value, state.next) or _as_read(over_time, value, state.current):
            reads.append(read)
        else:
            pending += [x for x in value.node.inputs if x and x not in seen]
            seen.update(value.node.inputs)
    if len(reads) != 1:
        raise NotLinear
    return reads[0]


def _as_read(over_time: OverTime, value: Value, matrix: Value) -> _Read | None:
    if not isinstance(value.node.op, ops.MatMul | ops.ReduceSum):
        return None
    whole = Factor(value, own_axes(value, _FIRST_READ_LABEL))
    expansion = Expansion(over_time, [matrix])
    try:
        terms = expansion.terms(value, whole.axes)
    except NotLinear:
        return None
    queries = [term for term in terms if term.state]
    state = queries[0].state if len(queries) == 1 else None
    if state is None or state.is_merged:
        return None
    names = {labels[0]: axis for axis, labels in enumerate(state.axes) if labels}
    summed = queries[0].labels - whole.labels - {TIME}
    if len(summed) != 1 or names.keys() != whole.labels | summed:
        return None
    others = [term.renamed(names) for term in terms if not term.state]
    return _Read(value, whole.renamed(names).axes, names[summed.pop()], queries[0].renamed(names), others)


class _Reader:
    """Sorts the state's axes into heads, the key and value `columns`, and the factors into the op's ports."""

    def __init__(self, products: Products, read: _Read, write: Term, keeps: list[Term]) -> None:
        self.products, self.key, self.query, self.write, self.keeps = products, read.key, read.query, write, keeps
        self.keys = [factor for factor in write.factors if read.key in factor.labels]
        self.in_decay = labels_of(factor for term in keeps for factor in term.factors)
        choices = [factor for factor in write.factors if factor.use in (Use.WHERE, Use.UNLESS)]
        self.choices = [
            factor for factor in choices if factor not in self.keys
        ]  # also mask the keys, to drop their NaN
        per_head = labels_of([*self.keys, *choices, *read.query.factors])
        per_head |= set() if read.key in self.in_decay else self.in_decay
        self.heads = [label for label in products.others if label in per_head and label != read.key]
        self.columns = [label for label in products.others if label not in per_head and label != read.key]
        self.in_state = [products.batch, self.heads, [read.key], self.columns]

    def layout(self, rows: Iterable[int], columns: Iterable[int]) -> Layout:
        return [self.products.batch, [TIME], self.heads, list(rows), list(columns)]

    def row(self, labels: Iterable[int]) -> Layout:
        return self.layout([], labels)

    def ports(self, expansion: Expansion, erasures: list[Term], initial: Factor) -> tuple[Kind, Ports[Value]]:
        values = self.write._replace(factors=_without(self.write.factors, self.keys))
        kind, rates, erasers, strengths = Kind.ATTENTION, None, None, None
        keeps = self.keeps
        if not self.in_decay.isdisjoint(self.columns):
            kind, (keeps, rates) = Kind.SELECTIVE, self._exponent(expansion)
        if erasures:
            if kind is not Kind.ATTENTION or self.choices:
                raise NotLinear
            kind, (values, erasers, strengths) = Kind.DELTA, self._erasure(values, *erasures)
        ports = Ports(
            initial.value,
            self._sequence([values], self.row(self.columns), 2, 4),
            self._sequence([Term((*self.keys, *self.choices))], self.layout([self.key], []), 3),
            self._sequence([self.query], self.row([self.key]), 4),
            self._sequence(keeps, self.layout([self.key], self.columns)),
            rates,
            erasers,
            strengths,
        )
        sequences = [x for x in ports[1:] if x and x is not rates]
        return kind, ports._replace(initial=self.products.first_state(initial, self.in_state, sequences))

    def _sequence(self, terms: list[Term], layout: Layout, *whole_axes: int) -> Value:
        return self.products.whole(self.products.total(terms, layout), layout, [1, *whole_axes])

    def _exponent(self, expansion: Expansion) -> tuple[list[Term], Value]:
        """Splits a decay for each element, exp(step size * rates), into the step sizes and the rates.

        Any other such decay is refused, because it would be as large as the state in every step.
        """
        (keep, *others) = self.keeps
        if others or keep.is_negative or len(keep.factors) != 1:
            raise NotLinear
        decay = keep.factors[0]
        if decay.use is not Use.TIMES or not decay.value.made_by(ops.Exp):
            raise NotLinear
        factors = expansion.factors(decay.value.node.inputs[0], decay.axes)
        rates = [factor for factor in factors if self.key in factor.labels]
        if not labels_of(rates).isdisjoint([TIME, *self.products.batch]):
            raise NotLinear
        return [Term(_without(factors, rates))], self.products.product(rates, self.in_state[1:])

    def _erasure(self, values: Term, erasure: Term) -> tuple[Term, Value, Value]:
        """Matches the delta rule's erased term: the key, times what an eraser reads from the decayed state.

        Returns the values, the erasers and the strengths. A strength is a factor that the write and the erasure share.
        """
        (keep, *others), state = self.keeps, erasure.state
        assert state and keep.state
        summed = erasure.labels - {TIME, *range(state.value.rank)}
        if others or len(summed) != 1 or state.renamed(dict.fromkeys(summed, self.key)) != keep.state:
            raise NotLinear
        decays = [factor.renamed({self.key: min(summed)}) for factor in keep.factors]
        rest = _without(erasure.factors, [*self.keys, *decays])
        if len(rest) + len(self.keys) + len(decays) != len(erasure.factors):
            raise NotLinear
        if not labels_of(rest).isdisjoint([self.key, *self.columns]):
            raise NotLinear
        shared = _without(rest, _without(rest, values.factors))
        eraser = Term(_without(rest, shared), is_negative=erasure.is_negative == keep.is_negative)
        return (
            values._replace(factors=_without(values.factors, shared)),
            self._sequence([eraser.renamed({min(summed): self.key})], self.row([self.key]), 4),
            self._sequence([Term(shared)], self.row([])),
        )


def _without(factors: Iterable[Factor], removed: Iterable[Factor]) -> tuple[Factor, ...]:
    return tuple((Counter(factors) - Counter(removed)).elements())
