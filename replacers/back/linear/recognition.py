"""A loop whose states are all linear recurrences becomes those recurrences, and ops on all steps at once."""

from __future__ import annotations

import itertools

from mo_rnn.plugin import (
    Builder,
    Declined,
    LayerOrigin,
    LoopView,
    Node,
    Options,
    Origin,
    State,
    Value,
    ancestors,
    dims,
    ops,
    replacer,
)

from ...middle.common_rows import with_first_shape_if_idle
from ...middle.over_time import OverTime
from .elementwise import take_out_maximum, take_out_sum
from .matrix import take_out_matrix
from .op import LinearRecurrence
from .terms import NotLinear

_MOST_STATES = 16


@replacer(ops.Loop, phase="back")
def recognise_linear(b: Builder, node: Node, *, options: Options) -> dict[Value, Value] | Declined | None:
    """Replaces a loop if all its states are linear recurrences.

    The states are taken out one at a time. A state that is already out may then supply the coefficients of another, as
    RWKV's running maximum does.
    """
    if node.op.block or isinstance(node.origin, LayerOrigin) or not 0 < node.op.states <= _MOST_STATES:
        return None
    loop = LoopView(node)
    if not loop.is_counted or not all(map(_keeps_its_shape, loop.states)) or not _is_countable(b, loop):
        return None
    read = [state for state in loop.states if state.final.uses]
    finals: dict[Value, Value] = {}
    while loop.states:
        try:
            finals |= _take_out_one(OverTime(b, loop))
        except NotLinear as refusal:
            return Declined(str(refusal)) if refusal.args else None
    over_time = OverTime(b, loop)
    if not all(item in over_time for item in loop.items.values()):
        return None
    _name_apart([made for made in b.created if isinstance(made.op, LinearRecurrence)])
    for state in read:
        finals[state.final] = with_first_shape_if_idle(b, loop.count(b), state.initial, finals[state.final], options)
    return finals | {stack: over_time.sequence(item) for stack, item in loop.items.items()}


def _name_apart(recurrences: list[Node]) -> None:
    """Gives each recurrence of one loop its own name, since `--forms` and `--tune` choose a form by name."""
    for number, node in enumerate(recurrences if len(recurrences) > 1 else (), 1):
        source = node.origin
        node.origin = Origin(f"{source.name}/{number}", source.op_type)
        node.origin.unrolled_steps = source.unrolled_steps


def _is_countable(b: Builder, loop: LoopView) -> bool:
    """Whether the input shapes determine the number of iterations, and it is not fixed at 0."""
    steps = loop.count(b).scalar
    return steps is not None and steps != 0 and dims.follows_from_inputs(steps)


def _keeps_its_shape(state: State) -> bool:
    """Whether the state is a float with one shape in all steps.

    The first step may broadcast it along its first axis or along a free one, as happens to a batch of 1.
    """
    pairs = list(zip(state.initial.shape, state.next.shape))
    is_steady = all(first == later or not isinstance(later, int) for first, later in pairs[len(pairs) > 1 :])
    growing = [axis for axis, (first, later) in enumerate(pairs) if first != later]
    return state.next.dtype.kind == "f" and is_steady and all(_may_start_wide(state, axis) for axis in growing)


def _may_start_wide(state: State, axis: int) -> bool:
    """Whether broadcasting the initial state along `axis` before the loop leaves the first step's result unchanged.

    That holds if every op keeps the axis as it is, up to the ops whose result has the full size in every step.
    """
    if state.initial.shape[axis] != 1 and state.current.node not in ancestors([state.next.node]):
        return False
    narrow = [(state.current, axis)]
    for value, rows in narrow:
        for user, port in value.uses:
            kept = user.kept_axes(port).get(rows) if len(user.outputs) == 1 else None
            if kept is None:
                return False
            size = user.output.shape[kept]
            is_wide = isinstance(size, int) or any(symbol.of_input for symbol in dims.symbols(size))
            if not is_wide and (user.output, kept) not in narrow:
                narrow.append((user.output, kept))
    return True


def _take_out_one(over_time: OverTime) -> dict[Value, Value]:
    """Takes out the first state, or pair of states, that matches a kind. Returns their final values."""
    states = over_time.loop.states
    tries = [(take, [state]) for state in states for take in (take_out_matrix, take_out_sum, take_out_maximum)]
    tries += [(take_out_sum, list(pair)) for pair in itertools.combinations(states, 2)]
    reasons: list[str] = []
    for take, group in tries:
        try:
            return take(over_time, group)
        except NotLinear as refusal:
            reasons += refusal.args
    raise NotLinear(*reasons[:1])
