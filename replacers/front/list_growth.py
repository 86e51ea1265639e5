"""Drops the padding that grows a list before each write, if the list is long enough for all of the loop's steps."""

from __future__ import annotations

import functools

from mo_rnn.plugin import Builder, LoopView, Node, State, Value, dims, ops, replacer

from ..cleanup.slicing import is_grown_to_fit


@replacer(ops.Loop, phase="front")
def drop_needless_growth(b: Builder, node: Node) -> dict[Value, Value] | None:
    loop = LoopView(node)
    if loop.trips is None or loop.trips.scalar is None:
        return None

    def as_it_is(state: State, b: Builder, copies: dict[Value, Value]) -> Value:
        return copies[state.current]

    for state in loop.states:
        if state.next.made_by(ops.SetItem) and dims.at_most(loop.trips.scalar, state.initial.shape[0]):
            items, index, _ = state.next.node.inputs
            if index.scalar == loop.iteration.scalar and is_grown_to_fit(items, state.current, index):
                loop.rewritten[items] = functools.partial(as_it_is, state)
    return loop.rebuild(b) if loop.rewritten else None
