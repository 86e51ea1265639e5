"""Finds how often a `while` loop runs: its counters become the iteration, and its bounds the trip count."""

from __future__ import annotations

import functools

from mo_rnn.plugin import Builder, LoopView, Node, State, Value, all_of, conjuncts, dims, ops, replacer


@replacer(ops.Loop, phase="front")
def counters_follow_iteration(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Replaces each state that grows by a fixed number with a value that is computed from the iteration."""
    loop = LoopView(node)
    strides = {state: stride for state in loop.states if (stride := _increment(state))}
    if not strides:
        return None

    def counter(state: State, b: Builder, copies: dict[Value, Value]) -> Value:
        return _after(b, state, strides[state], copies[loop.iteration])

    loop.states = [state for state in loop.states if state not in strides]
    loop.rewritten = {state.current: functools.partial(counter, state) for state in strides}
    read_afterwards = [state for state in strides if state.final.uses]
    if read_afterwards and not loop.is_counted:
        loop.items[loop.iteration] = loop.iteration  # the length of this stack counts the iterations
    outputs = loop.rebuild(b)
    if read_afterwards:
        count = loop.count(b) if loop.is_counted else b.dim(outputs.pop(loop.iteration), 0)
        outputs |= {state.final: _after(b, state, strides[state], count) for state in read_afterwards}
    return outputs


def _increment(state: State) -> int | None:
    before, after = state.current.scalar, state.next.scalar
    change = None if before is None or after is None else after - before
    return change if isinstance(change, int) else None


def _after(b: Builder, state: State, stride: int, iterations: Value) -> Value:
    """The counter's value after so many `iterations`."""
    steps = b.cast(iterations, state.current.dtype)
    if stride == 1 and state.initial.scalar == 0:
        return b.reshape(steps, state.current.shape)
    return state.initial + (steps if stride == 1 else steps * stride)


@replacer(ops.Loop, phase="front")
def drop_unreachable_bounds(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Drops a bound of the largest integer, which means "no limit". A trip count made from it would overflow."""
    loop = LoopView(node)
    bounds = [condition for condition in loop.conditions if _bounds_a_counter(loop, condition)]
    endless = [bound for bound in bounds if dims.at_most(ops.END, bound.node.inputs[1].scalar or 0)]
    loop.conditions = [condition for condition in loop.conditions if condition not in endless]
    return loop.rebuild(b) if endless else None


@replacer(ops.Loop, phase="front")
def bounds_become_trips(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Turns a condition such as `i < n` into a trip count."""
    loop = LoopView(node)
    entry_checks = conjuncts(loop.proceed)
    bounds = [condition for condition in loop.conditions if _bounds_a_counter(loop, condition)]
    if loop.sequences or not (bounds or (loop.trips and loop.proceed and not loop.conditions)):
        return None
    for bound in bounds:
        trips = _slack(b, bound, *(loop.at_start(b, side) for side in bound.node.inputs)) + 1
        # The first iteration runs regardless, unless the loop is entered under the same test.
        other_checks = [check for check in entry_checks if not _slack_is(b, check, trips)]
        loop.trips = _fewer(b, loop.trips, trips if other_checks != entry_checks else b.add(ops.Maximum(), trips, 1))
        loop.conditions.remove(bound)
        entry_checks = other_checks
    assert loop.trips is not None
    loop.proceed = all_of(b, [check for check in entry_checks if not _slack_is(b, check, loop.trips)])
    if loop.proceed and not loop.conditions:
        loop.trips, loop.proceed = b.where(loop.proceed, loop.trips, 0), None
    return loop.rebuild(b)


def _bounds_a_counter(loop: LoopView, condition: Value) -> bool:
    """Whether the condition compares two integers whose distance shrinks by 1 in each iteration."""
    if not isinstance(condition.node.op, ops.Less | ops.LessEqual):
        return False
    lower, upper = map(loop.stride, condition.node.inputs)
    return lower is not None and upper is not None and lower - upper == 1


def _slack(b: Builder, comparison: Value, lower: Value, upper: Value) -> Value:
    """How often `lower` can grow by 1 before the comparison fails."""
    difference = b.scalar(b.reshape(upper, [])) - b.scalar(b.reshape(lower, []))
    return difference + 1 if comparison.made_by(ops.LessEqual) else difference


def _slack_is(b: Builder, check: Value, trips: Value) -> bool:
    """Whether `check` is a comparison of integers that holds for exactly `trips` iterations."""
    if not isinstance(check.node.op, ops.Less | ops.LessEqual) or check.node.inputs[0].dtype.kind != "i":
        return False
    return _slack(b, check, *check.node.inputs).scalar == trips.scalar


def _fewer(b: Builder, old: Value | None, new: Value) -> Value:
    """The smaller of two trip counts, of which `old` may be missing."""
    if old is None or old.scalar is None or new.scalar is None:
        return new
    if dims.at_most(new.scalar, old.scalar) or dims.at_most(ops.END, old.scalar):
        return new
    return old if dims.at_most(old.scalar, new.scalar) else b.add(ops.Minimum(), old, new)


@replacer(ops.Loop, phase="front")
def never_goes_on(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Gives at most one trip to a loop whose condition is always false, as it is in a loop over one step."""
    loop = LoopView(node)
    if loop.sequences or all(condition.scalar != 0 for condition in loop.conditions):
        return None
    loop.trips, loop.conditions = _fewer(b, loop.trips, b.const(1)), []
    return loop.rebuild(b)
