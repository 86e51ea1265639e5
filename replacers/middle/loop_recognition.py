"""Takes out of a loop whatever can be computed for all steps at once, one recurrent layer at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

from mo_rnn.plugin import (
    Builder,
    Choice,
    Declined,
    LoopView,
    Node,
    Options,
    State,
    Value,
    as_matrix,
    dims,
    hold_of,
    masking,
    ops,
    readers,
    real_steps,
    replacer,
    shaped_like,
    unless_idle,
    unwrapped,
)

from .common_rows import with_common_rows, with_first_shape_if_idle
from .masking import is_masked_out, zero_where_masked
from .over_time import OverTime


@replacer(ops.Loop, phase="middle")
def recognise_sequence(b: Builder, node: Node, *, options: Options) -> dict[Value, Value] | Declined:
    """Takes a cell out of a loop as an `RNNSequence`, if it carries its own state and no state reaches its input.

    The rest of the loop reads the layer's output as a sequence, so stacked cells come out one after the other.
    """
    steps = [inner for inner in node.op.body.ordered() if isinstance(inner.op, ops.CellStep)]
    if not LoopView(node).is_counted:
        return Declined("the number of steps depends on what the steps compute")
    answers = []
    for step in steps:
        answers.append(_peel(b, LoopView(node), step, options))
        if not isinstance(answers[-1], Declined):
            return answers[-1]
    return answers[0] if answers else Declined("its body is no LSTM, GRU or RNN cell")


class _Carried(NamedTuple):
    state: State
    hold: Choice | None


def _carried(loop: LoopView, given: Value | None, result: Value) -> _Carried | None:
    """The state that a cell is given, if the cell's result is its next value, in all rows or in the unmasked ones."""
    for state in loop.states:
        if given and unwrapped(given) is state.current and dims.may_equal(state.current.shape[-1], result.shape[-1]):
            hold = hold_of(state.next, state.current)
            return _Carried(state, hold) if (hold.real if hold else unwrapped(state.next)) is result else None
    return None


def _peel(b: Builder, loop: LoopView, step: Node, options: Options) -> dict[Value, Value] | Declined:
    ports, over_time = ops.Ports(*step.inputs), OverTime(b, loop)
    carried = [found for pair in zip((ports.h0, ports.c0), step.outputs) if (found := _carried(loop, *pair))]
    masks = {found.hold and found.hold.mask for found in carried}
    if len(carried) < len(step.outputs) or len(masks) > 1:
        return Declined("the cell's state is changed between steps")
    mask = masks.pop()
    if ports.x not in over_time or (mask and mask.flags not in over_time):
        return Declined("the cell's input depends on what earlier steps computed")
    weights = ports._replace(x=ports.w, h0=None, c0=None)
    if not all(value in over_time.constant for value in weights if value):
        return Declined("the cell's weights change from step to step")

    hidden, raw = carried[0].state, step.outputs[0]
    held = unwrapped(hidden.next)
    zeroed = zero_where_masked(raw, mask) if mask else []
    loop.states = [state for state in loop.states if all(state != found.state for found in carried)]
    needed = loop.needs({raw, held, *zeroed})
    if any(value in needed for found in carried[1:] for value in (found.state.current, step.outputs[1])):
        return Declined("cell states before the last one are read")
    keeps_state = mask is not None and (held in needed or hidden.current in needed)
    if mask and raw in needed and not is_masked_out(raw, mask):
        return Declined("what the cell computes at masked steps is read")

    initial = [as_matrix(b, found.state.initial, result.shape[1]) for found, result in zip(carried, step.outputs)]
    x = over_time.sequence(ports.x)
    outside: ops.Ports[Any] = ops.Ports(*(value and over_time.outside(value) for value in weights))
    outside = outside._replace(
        x=x,
        mask=mask and real_steps(b, over_time.sequence(mask.flags), mask.real_when, x),
        **dict(zip(("h0", "c0"), initial)),
    )
    layer = ops.RNNSequence(step.op.cell, step.op.gate_order, 1, 0, masked_output="state" if keeps_state else "zero")
    y, *finals = b.add_all(layer, *with_common_rows(b, outside, batch_axis=1))
    if hidden.current in needed and initial[0].shape[0] != y.shape[1]:
        return Declined("the state is read, and the first step may give it more rows")
    finals = [with_first_shape_if_idle(b, loop.count(b), *pair, options) for pair in zip(initial, finals)]

    for value in (raw, held, *([] if keeps_state else zeroed)):
        loop.sequences[value] = shaped_like(b, y, value, leading=1)
    if hidden.current in needed:
        loop.sequences[hidden.current] = shaped_like(b, _one_step_earlier(b, y, initial[0]), hidden.current, leading=1)
    return loop.rebuild(b) | {c.state.final: shaped_like(b, new, c.state.final) for c, new in zip(carried, finals)}


def _one_step_earlier(b: Builder, sequence: Value, initial: Value) -> Value:
    return b.slice(_after(b, initial, sequence), 0, None, b.dim(sequence, 0))


def _after(b: Builder, initial: Value, sequence: Value) -> Value:
    return b.concat([b.broadcast(initial, (1, *sequence.shape[1:]), sequence), sequence], 0)


@replacer(ops.Loop, phase="middle")
def solve_states(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Takes out each state that only holds a value of the previous step, or of the last unmasked one.

    Such a state does not depend on itself, so it can be computed for all steps at once.
    """
    loop = LoopView(node)
    if not loop.is_counted:
        return None
    over_time, finals = OverTime(b, loop), {}
    for state in list(loop.states):
        sequence = _next_values(b, over_time, state)
        if sequence is None:
            continue
        keeps_shape = state.initial.shape == sequence.shape[1:]
        holder = None if state.next in over_time else state.next.node
        if not keeps_shape and any(reader is not holder for reader in readers(state.current)):
            continue  # the first step would see another shape than the others
        loop.states.remove(state)
        if keeps_shape:
            loop.sequences[state.current] = _one_step_earlier(b, sequence, state.initial)
        if holder:
            loop.sequences[state.next] = sequence
        finals[state.final] = _last(b, state.initial, sequence)
    return loop.rebuild(b) | finals if finals else None


def _last(b: Builder, initial: Value, sequence: Value) -> Value:
    if initial.shape == sequence.shape[1:] and not dims.at_most(1, sequence.shape[0]):
        return b.gather(_after(b, initial, b.slice(sequence, 0, -1)), -1)
    return unless_idle(b, b.dim(sequence, 0), initial, lambda b: [b.gather(sequence, -1)])


def _next_values(b: Builder, over_time: OverTime, state: State) -> Value | None:
    if state.next in over_time:
        return over_time.sequence(state.next)
    hold = hold_of(state.next, state.current)
    if hold is None or hold.real not in over_time or hold.mask.flags not in over_time:
        return None
    if (
        not state.next.rank == hold.real.rank == 2
        or not hold.real.shape[1] == state.initial.shape[1] == state.next.shape[1]
    ):
        return None
    real = over_time.sequence(hold.real)
    mask = real_steps(b, over_time.sequence(hold.mask.flags), hold.mask.real_when, real)
    ports = with_common_rows(b, ops.Ports(real, real, real, h0=state.initial, mask=mask), batch_axis=1)
    return masking.repeat_last_output(b, ports.x, ports.mask or mask, 0, ports.h0 or state.initial)


@replacer(ops.Loop, phase="middle")
def stack_without_loop(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Computes the stacked outputs that depend on no state outside the loop. A loop with nothing left disappears."""
    loop = LoopView(node)
    if not loop.is_counted:
        return None
    over_time = OverTime(b, loop)
    stacks = {stack: over_time.sequence(item) for stack, item in loop.items.items() if item in over_time}
    loop.items = {stack: item for stack, item in loop.items.items() if stack not in stacks}
    return loop.rebuild(b) | stacks if stacks else None
