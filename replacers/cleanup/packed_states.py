"""Splits a loop's state that the body takes apart and joins again, such as [c, h], into one state for each part."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from mo_rnn.plugin import Builder, Choice, LoopView, Node, State, Value, control, dims, hold_of, ops, replacer


class _Packing(NamedTuple):
    join: Node  # the Concat that makes the next state
    hold: Choice | None  # the Select that keeps the old state in masked rows
    takers: dict[Node, int]  # each Slice or Gather of the current state, and which part it takes

    @property
    def axis(self) -> int:
        return self.join.op.axis


@replacer(ops.Loop, phase=("front", "middle"))
def split_packed_states(b: Builder, node: Node) -> Sequence[Value] | None:
    loop = LoopView(node)
    for position, state in enumerate(loop.states):
        if packing := _packing_of(state):
            return _unpacked(b, node, position, packing)
    return None


def _packing_of(state: State) -> _Packing | None:
    hold = hold_of(state.next, state.current)
    join = (hold.real if hold else state.next).node
    if not isinstance(join.op, ops.Concat) or join.output.rank != state.current.rank:
        return None
    axis = join.op.axis
    ends = [0, *itertools.accumulate(part.shape[axis] for part in join.inputs)]
    is_whole_state = isinstance(ends[-1], int) and ends[-1] == state.current.shape[axis]
    if not is_whole_state or (hold and (axis, join.output.rank) != (1, 2)):
        return None
    spans = list(itertools.pairwise(ends))
    taken = {user: _span_taken(user, axis) for user in state.current.users if user is not state.next.node}
    if not taken or not all(span in spans for span in taken.values()):
        return None
    return _Packing(join, hold, {user: spans.index(span) for user, span in taken.items() if span})


def _span_taken(node: Node, axis: int) -> tuple[dims.Dim, dims.Dim] | None:
    if isinstance(node.op, ops.Slice) and node.op == ops.Slice(axis):
        return node.op.span(*(value.type for value in node.inputs))
    index = node.inputs[1].scalar if node.op == ops.Gather(axis) and node.inputs[1].rank == 0 else None
    return (index, index + 1) if isinstance(index, int) else None


def _unpacked(b: Builder, node: Node, position: int, packing: _Packing) -> Sequence[Value]:
    """Builds the loop again, with the parts in place of the state at `position`."""
    op, axis, hold = node.op, packing.axis, packing.hold
    initial, sequences, invariants = op.group(node.inputs[2:])
    end = position + len(packing.join.inputs)

    def packed(b: Builder, states: Sequence[Value]) -> list[Value]:
        return [*states[:position], b.concat(states[position:end], axis), *states[end:]]

    def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        parts = states[position:end]
        given = dict(zip(op.body.inputs, [iteration, *packed(b, states), *slices, *invariants]))
        for taker, index in packing.takers.items():
            given[taker.output] = b.squeeze(parts[index], axis) if isinstance(taker.op, ops.Gather) else parts[index]
        copies = control.copy_nodes(b, op.body.ordered(), given)
        goes_on, *results = (copies[value] for value in op.body.outputs)
        following = [copies[part] for part in packing.join.inputs]
        if hold:
            flags = b.reshape(copies[hold.mask.flags], [-1, 1])
            real = flags if hold.mask.real_when else b.add(ops.LogicalNot(), flags)
            following = [b.where(real, new, old) for new, old in zip(following, parts)]
        next_states = [*results[:position], *following, *results[position + 1 : op.states]]
        return control.Step(next_states, results[op.states :], goes_on)

    first_parts = b.split(initial[position], [part.shape[axis] for part in packing.join.inputs], axis)
    states = [*initial[:position], *first_parts, *initial[position + 1 :]]
    result = control.loop(b, step, states, sequences, trips=node.inputs[0], proceed=node.inputs[1])
    return [*packed(b, result.states), *result.stacks]
