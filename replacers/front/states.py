"""Leaves a loop with the states that it needs, each one plain tensor."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from mo_rnn.graph import ancestors
from mo_rnn.plugin import Builder, Graph, Node, Value, control, ops, replacer

from ..loop_view import LoopView, State
from ..rows import hold_of, number_in, unwrapped

_PHASES = ("front", "middle")


@replacer(ops.Loop, phase=(*_PHASES, "layout"))
def drop_unread_parts(b: Builder, node: Node) -> dict[Value, Value] | None:
    """States, stacks and sequences that no output depends on."""
    loop = LoopView(node)
    items = {stack: item for stack, item in loop.items.items() if stack.uses}
    states = [state for state in loop.states if state.final.uses]
    while True:
        results = [*items.values(), *loop.conditions, *(state.next for state in states)]
        needed = set(ancestors(value.node for value in results))
        more = [state for state in loop.states if state.current.node in needed and state not in states]
        if not more:
            break
        states += more
    if len(states) == len(loop.states) and items == loop.items and all(x.node in needed for x in loop.sequences):
        return None
    loop.states, loop.items = [state for state in loop.states if state in states], items
    return loop.rebuild(b)


@replacer(ops.If, phase=_PHASES)
def drop_unread_results(b: Builder, node: Node) -> dict[Value, Value] | None:
    read = [value for value in node.outputs if value.uses]
    if len(read) == len(node.outputs):
        return None
    condition, *arguments = node.inputs

    def only_read(body: Graph) -> control.Branch:
        return lambda b: [result for result, old in zip(control.inline(b, body, arguments), node.outputs) if old.uses]

    return dict(zip(read, control.branch(b, condition, *map(only_read, node.op.bodies))))


@replacer(ops.Loop, phase=_PHASES)
def merge_twin_states(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Two states that start alike and change alike, such as a layer's last output and its h."""
    loop = LoopView(node)
    for kept, twin in itertools.permutations(loop.states, 2):
        if _start_alike(kept, twin) and _change_alike(kept, twin) and len(kept.current.uses) >= len(twin.current.uses):
            break
    else:
        return None

    def as_twin(b: Builder, value: Value) -> Value:
        return b.unsqueeze(value, range(twin.current.rank - kept.current.rank))

    loop.states.remove(twin)
    loop.rewritten[twin.current] = lambda b, copies: as_twin(b, copies[kept.current])
    outputs = loop.rebuild(b)
    return outputs | {twin.final: as_twin(b, outputs[kept.final])}


def _start_alike(kept: State, twin: State) -> bool:
    extra = twin.initial.rank - kept.initial.rank
    if extra < 0 or twin.initial.shape[:extra] != (1,) * extra or twin.initial.dtype != kept.initial.dtype:
        return False
    # A list that is not written yet has size 1 wherever its items' size was unknown.
    pairs = zip(twin.initial.shape[extra:], kept.initial.shape)
    fill = number_in(kept.initial)
    filled_alike = fill is not None and fill == number_in(twin.initial)
    return twin.initial is kept.initial or (filled_alike and all(a == b or (a == 1 and extra) for a, b in pairs))


def _change_alike(kept: State, twin: State) -> bool:
    if unwrapped(kept.next) is unwrapped(twin.next):
        return True
    holds = [hold_of(state.next, state.current) for state in (kept, twin)]
    return bool(holds[0] and holds[1] and holds[0][:2] == holds[1][:2])


@replacer(ops.Loop, phase=_PHASES)
def split_packed_states(b: Builder, node: Node) -> dict[Value, Value] | None:
    """A state that the body takes apart and joins again, such as [c, h], becomes one state a part."""
    loop = LoopView(node)
    for state in loop.states:
        hold = hold_of(state.next, state.current)
        join = (hold.real if hold else state.next).node
        if (
            isinstance(join.op, ops.Concat)
            and _is_taken_apart(state, join)
            and (not hold or join.op.axis == 1 == join.output.rank - 1)
        ):
            break
    else:
        return None
    axis, position, op = join.op.axis, loop.states.index(state), node.op
    sizes = [part.shape[axis] for part in join.inputs]
    trips, proceed, (initial, sequences, invariants) = node.inputs[0], node.inputs[1], op.group(node.inputs[2:])
    end = position + len(sizes)

    def packed(b: Builder, states: Sequence[Value]) -> list[Value]:
        return [*states[:position], b.concat(states[position:end], axis), *states[end:]]

    def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        given = dict(zip(loop.body.inputs, [iteration, *packed(b, states), *slices, *invariants]))
        copies = control.copy_nodes(b, loop.body.ordered(), given)
        goes_on, *results = (copies[value] for value in loop.body.outputs)
        parts = [copies[part] for part in join.inputs]
        if hold:
            flags = b.reshape(copies[hold.mask.flags], [-1, 1])
            parts = [
                b.where(flags, *pair[:: 1 if hold.mask.real_when else -1]) for pair in zip(parts, states[position:end])
            ]
        return control.Step(
            [*results[:position], *parts, *results[position + 1 : op.states]], results[op.states :], goes_on
        )

    unpacked = [*initial[:position], *b.split(state.initial, sizes, axis), *initial[position + 1 :]]
    result = control.loop(b, step, unpacked, sequences, trips=trips, proceed=proceed)
    return dict(zip(node.outputs, [*packed(b, result.states), *result.stacks]))


def _is_taken_apart(state: State, join: Node) -> bool:
    axis = join.op.axis
    sizes = [part.shape[axis] for part in join.inputs]
    if (
        join.output.rank != state.current.rank
        or sum(sizes) != state.current.shape[axis]
        or not isinstance(sum(sizes), int)
    ):
        return False
    ends = list(itertools.accumulate(sizes))
    spans = set(zip([0, *ends], ends))

    def takes_one_part(user: Node) -> bool:
        if isinstance(user.op, ops.Slice) and user.op.axis == axis and user.op.step == 1:
            return user.op.span(*(value.type for value in user.inputs)) in spans
        return (
            isinstance(user.op, ops.Gather)
            and user.op.axis == axis
            and set(sizes) == {1}
            and bool(user.inputs[1].constant)
        )

    takers = [user for user in state.current.users if user is not state.next.node]
    return bool(takers) and all(map(takes_one_part, takers))
