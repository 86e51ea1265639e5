"""Recognises the recurrences that update each element of the state independently of the others."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, State, Value, dims, number_in, ops

from ...middle.over_time import OverTime
from .op import Kind, LinearRecurrence
from .products import Products, is_outer_product
from .terms import TIME, Expansion, Factor, NotLinear, Term, own_axes


def take_out_sum(over_time: OverTime, states: Sequence[State]) -> dict[Value, Value]:
    """Matches h = a h + b, for one state or two coupled ones.

    Removes the states from the loop's view, and returns their final values.
    """
    expansion = Expansion(over_time, [state.current for state in states])
    axes = own_axes(states[0].next)
    sums = [expansion.terms(state.next, axes) for state in states]
    if any(own_axes(state.next) != axes or state.next.shape[1:] != states[0].next.shape[1:] for state in states):
        raise NotLinear
    if any(term.state and term.state.axes != axes for terms in sums for term in terms):
        raise NotLinear
    values = [[term for term in terms if not term.state] for terms in sums]
    decays = [[x for x in terms if x.state and x.state.value is state.current] for terms in sums for state in states]
    if len(states) > 1 and not (decays[1] and decays[2]):
        raise NotLinear
    return _take_out(expansion, states, Kind.DIAGONAL if len(states) == 1 else Kind.ROTATION, values, decays)


def take_out_maximum(over_time: OverTime, states: Sequence[State]) -> dict[Value, Value]:
    """Like `take_out_sum`, for h = max(a + h, b)."""
    (state,), axes = states, own_axes(states[0].next)
    if not state.next.made_by(ops.Maximum):
        raise NotLinear
    expansion = Expansion(over_time, [state.current])
    sides = [expansion.terms(x, axes) for x in state.next.node.inputs]
    values, shifted = sorted(sides, key=lambda terms: any(term.state for term in terms))
    if [term for term in values + shifted if term.state] != [Term(state=Factor(state.current, axes))]:
        raise NotLinear
    return _take_out(expansion, states, Kind.MAXIMUM, [values], [[term for term in shifted if not term.state]])


def _take_out(
    expansion: Expansion, states: Sequence[State], kind: Kind, values: list[list[Term]], decays: list[list[Term]]
) -> dict[Value, Value]:
    b, loop = expansion.over_time.b, expansion.over_time.loop
    products = Products(b, states[0].next, loop.count(b).scalar or 0, expansion.sizes)
    if any(is_outer_product(term, products.others) for terms in values for term in terms):
        raise NotLinear(f"it is a {kind.value}, but its states for all steps would be far larger than its inputs")
    in_state = [products.batch, *([label] for label in products.others)]
    layout = [products.batch, [TIME], *in_state[1:]]
    added = [products.whole(products.total(terms, layout), layout, [1]) for terms in values]
    kept = [products.total(terms, layout) for terms in decays]
    starts = [Factor(state.initial, own_axes(state.initial)) for state in states]
    meets = [*added, *kept, *(products.product([start], in_state) for start in starts)]
    initial = [products.first_state(start, in_state, meets) for start in starts]
    is_flag = number_in(kept[0]) == 0 and not states[0].next.rank  # it only tells the first step from the others
    if kind is Kind.DIAGONAL and (is_flag or not decays[0]):
        histories: Sequence[Value] = _remembered(b, initial[0], added[0])
    else:
        histories = b.add_all(LinearRecurrence(kind), *initial, *added, *kept)
    finals, axes = {}, own_axes(states[0].next)
    for index, (state, first) in enumerate(zip(states, initial)):
        after, before = (products.restored(x, layout, ((TIME,), *axes)) for x in histories[index :: len(states)])
        loop.states.remove(state)
        loop.sequences |= {state.current: before} | ({} if state.next in expansion.over_time else {state.next: after})
        finals[state.final] = products.restored(_last(b, first, histories[index]), in_state, axes)
    return finals


def _remembered(b: Builder, first: Value, values: Value) -> list[Value]:
    """For a state with no decay term, h = b: its values after each step, and its values before each step."""
    start = b.unsqueeze(first, 1)
    after = b.broadcast(values, start.shape, start)
    return [after, b.slice(b.concat([start, after], 1), 1, 0, -1)]


def _last(b: Builder, first: Value, history: Value) -> Value:
    """The final state. If the sequence is empty, that is the initial state."""
    if not dims.at_most(1, history.shape[1]):
        history = b.concat([b.unsqueeze(first, 1), b.slice(history, 1, -1)], 1)
    return b.gather(history, -1, 1)
