"""A loop's state whose size changes from step to step."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import I64, Builder, Dim, Node, Value, ancestors, control, dims, ops, replacer

from .initial_values import unprovably_false
from .kernels import StatedSizes


@replacer(ops.Loop, phase="legalize")
def end_in_another_shape(b: Builder, node: Node) -> Sequence[Value] | None:
    """If each state is back at its first shape in the last step, OpenVINO 2026 starts the next call on freed buffers.

    So where sizes may go up and down, one more state goes from one element to two.
    """
    loop: ops.Loop = node.op
    initial, sequences, invariants = loop.group(node.inputs[2:])
    states = zip(initial, loop.body.feedback)
    sizes = [axis for first, (now, then) in states for axis in zip(first.shape, now.shape, then.shape)]
    if not loop.block or all(_goes_one_way(*axis) for axis in sizes) or any(_never_returns(*axis) for axis in sizes):
        return None

    def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        goes_on, *results = control.inline(b, loop.body, [iteration, *states[:-1], *slices, *invariants])
        pair = b.concat([b.reduce(ops.ReduceSum, states[-1], 0, keep_dims=True)] * 2, 0)
        return control.Step([*results[: loop.states], pair], results[loop.states :], goes_on)

    trips, proceed = node.inputs[:2]
    result = control.loop(
        b, step, [*initial, b.const([0.0])], sequences, trips=trips, proceed=proceed, block=loop.block
    )
    return result.states[:-1] + result.stacks


def _goes_one_way(first: Dim, current: Dim, following: Dim) -> bool:
    if dims.follows_from_inputs(following) or dims.broadcast(current, following) == following:
        return True
    return dims.at_most(current, following) or dims.at_most(following, current)


def _never_returns(first: Dim, current: Dim, following: Dim) -> bool:
    return dims.at_most(current + 1, following) or not dims.may_equal(first, following)


@replacer(ops.Loop, phase="legalize")
def hide_first_shapes(b: Builder, node: Node) -> Sequence[Value] | None:
    """OpenVINO 2026 takes what it knows of the first size to hold in all steps: its value, and which sizes equal it.

    So the first shape is computed at run time, and for each state in a way of its own.
    """
    loop: ops.Loop = node.op
    inputs = list(node.inputs)
    computed = [x for x in inputs if x and not x.constant and 0 not in x.shape]
    if not loop.block or not computed:
        return None
    for port, (state, following) in enumerate(loop.body.feedback, 2):
        first = inputs[port]
        if not first.shape == state.shape == following.shape and not first.made_by(StatedSizes):
            zero = b.cast(unprovably_false(b, min(computed, key=_follows_from_shapes)), I64) * port
            hidden = _in_computed_shape(b, first, zero)
            inputs[port] = b.add(StatedSizes(), hidden, [size if isinstance(size, int) else 0 for size in state.shape])
    return b.add_all(loop, *inputs) if inputs != list(node.inputs) else None


def _in_computed_shape(b: Builder, x: Value, zero: Value) -> Value:
    """The runtime would work out a vector's one size from its number of elements, so a vector passes as a row."""
    if x.rank == 1 and x.shape != (0,):
        return b.add(ops.Gather(0), _in_computed_shape(b, b.unsqueeze(x, 0), zero), 0)
    return b.add(StatedSizes(special_zero=False), x, b.shape(x) + zero)


def _follows_from_shapes(x: Value) -> bool:
    """Then it becomes a constant when a user fixes the IR's shapes."""
    return not any(isinstance(node.op, ops.Parameter) for node in ancestors([x.node]))
