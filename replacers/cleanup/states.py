"""Simplifies a loop's states: drops unread ones, merges equal ones, and carries each in the layout that is used."""

from __future__ import annotations

import itertools

from mo_rnn.plugin import (
    Builder,
    Graph,
    LoopView,
    Node,
    State,
    Value,
    ancestors,
    control,
    hold_of,
    number_in,
    ops,
    replacer,
    unwrapped,
)

_PHASES = ("front", "middle")


@replacer(ops.Loop, phase=(*_PHASES, "layout"))
def drop_unread_parts(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Drops the states, stacks and sequences that no output depends on."""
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
    """Merges two states that start equal and get the same update, such as a layer's last output and its h."""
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
    fill = number_in(kept.initial)
    filled_alike = fill is not None and fill == number_in(twin.initial)
    return twin.initial is kept.initial or (filled_alike and twin.initial.shape[extra:] == kept.initial.shape)


def _change_alike(kept: State, twin: State) -> bool:
    if unwrapped(kept.next) is unwrapped(twin.next):
        return twin.next.shape[twin.next.rank - kept.next.rank :] == kept.next.shape
    holds = [hold_of(state.next, state.current) for state in (kept, twin)]
    return bool(holds[0] and holds[1] and holds[0][:2] == holds[1][:2])


@replacer(ops.Loop, phase=(*_PHASES, "layout"))
def carry_states_as_used(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Moves a Transpose or a Squeeze of a state out of the loop, if each step undoes it again at its end."""
    loop = LoopView(node)
    turned = {state: state.current.users[0] for state in loop.states if _is_turned_back(state)}
    if not turned:
        return None
    for state, turn in turned.items():
        as_used = State(b.add(turn.op, state.initial), turn.output, state.next.node.inputs[0], state.final)
        loop.states[loop.states.index(state)] = as_used
    outputs = loop.rebuild(b)
    return outputs | {state.final: b.add(state.next.node.op, outputs[state.final]) for state in turned}


def _is_turned_back(state: State) -> bool:
    if len(state.current.users) != 1:
        return False
    there, back = state.current.users[0].op, state.next.node.op
    if isinstance(there, ops.Transpose) and isinstance(back, ops.Transpose):
        return [there.order[axis] for axis in back.order] == sorted(back.order)
    return isinstance(there, ops.Squeeze) and back == ops.Unsqueeze(there.axes)
