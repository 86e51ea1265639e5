"""Lets a loop that stops at its longest row, as TensorFlow's `dynamic_rnn` does, run over the whole sequence."""

from __future__ import annotations

from mo_rnn.plugin import (
    Builder,
    LoopView,
    Node,
    RowMask,
    State,
    Value,
    dims,
    hold_of,
    number_in,
    ops,
    replacer,
    under_mask,
    unwrapped,
)


@replacer(ops.Loop, phase="front")
def run_past_longest_row(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Raises the trip count to the sequence's length, if the extra steps are masked and so change nothing.

    The loop's sequences then keep their length, which the layers around it rely on.
    """
    loop = LoopView(node)
    live = [state for state in loop.states if state.final.uses or state.current.users != [state.next.node]]
    holds = [hold for state in live if (hold := hold_of(state.next, state.current))]
    if not loop.is_counted or loop.sequences or loop.items or not holds or loop.trips is None:
        return None
    mask = holds[0].mask
    lengths = _lengths_in(loop, mask)
    steps = lengths and _bound_besides_longest(loop.trips, loop.at_start(b, lengths))
    if steps is None:
        return None

    def is_idle(state: State) -> bool:
        if not state.next.made_by(ops.SetItem):
            return bool((hold := hold_of(state.next, state.current)) and hold.mask == mask)
        items, index, item = state.next.node.inputs
        written = under_mask(item, mask)
        in_place = items is state.current and index.scalar == loop.iteration.scalar and items.shape[0] == steps
        return bool(in_place and written and number_in(written.masked) == 0 == number_in(state.initial))

    reads = [user for user in loop.body if isinstance(user.op, ops.Gather) and loop.stride(user.inputs[1])]
    if not all(map(is_idle, live)) or any(read.inputs[0].shape[read.op.axis] != steps for read in reads):
        return None
    loop.trips = b.scalar(steps, *node.inputs[2:])
    return loop.rebuild(b)


def _lengths_in(loop: LoopView, mask: RowMask) -> Value | None:
    """The lengths, if the mask is `iteration < lengths`."""
    if not mask.flags.made_by(ops.Less if mask.real_when else ops.LessEqual):
        return None
    step, lengths = mask.flags.node.inputs[:: 1 if mask.real_when else -1]
    return lengths if step.scalar == loop.iteration.scalar and loop.is_invariant(lengths) else None


def _bound_besides_longest(trips: Value, lengths: Value) -> dims.Dim | None:
    """Returns T, if `trips` is min(T, n) for an n that is at least the longest of the `lengths`."""
    call = dims.as_atom(trips.scalar or 0)
    longest = [user.output.scalar for user in unwrapped(lengths).users if isinstance(user.op, ops.ReduceMax)]
    if isinstance(call, dims.Call) and call.function == "min":
        for steps, other in (call.args, call.args[::-1]):
            if any(length is not None and dims.at_most(length, other) for length in longest):
                return steps
    return None
