"""Turns a loop's reads at the iteration into sliced inputs, and its writes at the iteration into stacked outputs."""

from __future__ import annotations

from collections.abc import Callable

from mo_rnn.plugin import (
    Builder,
    LoopView,
    Node,
    State,
    Value,
    ancestors,
    control,
    dims,
    only_returned,
    ops,
    replacer,
    unless_idle,
)


@replacer(ops.Loop, phase=("front", "middle"))
def reads_become_slices(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Makes an invariant x a sliced input, if the body reads `x[i]` or `x[i : i + 1]` along any axis, either way."""
    loop = LoopView(node)
    if not loop.is_counted:
        return None
    reads = [read for read in loop.body.ordered() if isinstance(read.op, ops.Gather | ops.Slice)]
    found = {read.output: sequence for read in reads if (sequence := _sequence_for(b, loop, read))}
    loop.sequences |= found
    return loop.rebuild(b) if found else None


def _sequence_for(b: Builder, loop: LoopView, read: Node) -> Value | None:
    """Builds, outside the loop, the stack of what `read` gives in each iteration. None if it is no such read."""
    data, index, *stop = read.inputs
    axis, stride = read.op.axis, loop.stride(index)
    if stride not in (1, -1) or index.scalar is None or not loop.is_invariant(data):
        return None
    if isinstance(read.op, ops.Slice) and (read.op.step != 1 or stop[0].scalar != index.scalar + 1):
        return None
    if isinstance(read.op, ops.Gather) and read.op.batch_dims:
        return None
    source, first, count = loop.at_start(b, data), b.scalar(b.reshape(loop.at_start(b, index), [])), loop.count(b)
    if not stop and dims.at_most(first.scalar or 0, -1) and stride == -1:
        first = first + b.dim(source, axis)
    elif stride == 1 and not dims.at_most(0, first.scalar or 0):
        return None
    start, end = _span(first, stride, count)
    # A Gather past the end is an error in the source, but a Slice there is empty.
    if not dims.at_most(0, start.scalar or 0) or (stop and not dims.at_most(end.scalar or 0, source.shape[axis])):
        return None
    steps = b.slice(source, axis, start, end)
    steps = b.move_axis(b.reverse(steps, axis) if stride == -1 else steps, axis, 0)
    return b.unsqueeze(steps, range(axis + 1, axis + 1 + index.rank))


def _span(first: Value, stride: int, count: Value) -> tuple[Value, Value]:
    """The lowest index, and the one past the highest."""
    return (first, first + count) if stride == 1 else (first + 1 - count, first + 1)


@replacer(ops.Loop, phase=("front", "middle"))
def writes_become_stacks(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Makes a list a stacked output, if the body only writes it at the iteration or appends to it."""
    loop = LoopView(node)
    finishes: dict[Value, Callable[[Value], Value]] = {}
    for state in list(loop.states):
        spellings = (find(b, loop, state) for find in (_set_at_iteration, _appended, _spliced))
        if only_returned(state.next) and (found := next(filter(None, spellings), None)):
            loop.states.remove(state)
            loop.items[state.final], finishes[state.final] = found
    if not finishes:
        return None
    return {old: finishes[old](new) if old in finishes else new for old, new in loop.rebuild(b).items()}


_Stacked = tuple[Value, Callable[[Value], Value]]  # the body's item, and a function from its stack to the final list


def _set_at_iteration(b: Builder, loop: LoopView, state: State) -> _Stacked | None:
    """Matches `items[i] = item`, where i goes up or down by 1 in each iteration."""
    write = state.next.node
    if not isinstance(write.op, ops.SetItem):
        return None
    items, index, item = write.inputs
    stride = loop.stride(index)
    if stride is None or abs(stride) != 1 or _is_read(loop, state, item):
        return None
    first = b.scalar(loop.at_start(b, index))
    grows_from_zero = is_grown_to_fit(items, state.current, index) and (first.scalar, stride) == (0, 1)
    if items is not state.current and not grows_from_zero:
        return None
    lowest = first if stride == 1 else _span(first, -1, loop.count(b))[0] if loop.is_counted else None
    if lowest is None or not dims.at_most(0, lowest.scalar or 0):
        return None

    def finish(stack: Value) -> Value:
        start, end = _span(first, stride, loop.count(b) if loop.is_counted else b.dim(stack, 0))
        before, after = b.slice(state.initial, 0, None, start), b.slice(state.initial, 0, end, None)
        middle = stack if stride == 1 else b.reverse(stack, 0)
        if before.shape[0] == 0 == after.shape[0]:
            return middle
        return _once_written(
            b, state, stack, lambda b: [b.concat([_fitted(b, before, stack), middle, _fitted(b, after, stack)], 0)]
        )

    return item, finish


def is_grown_to_fit(items: Value, current: Value, index: Value) -> bool:
    """Whether `items` is the list `current`, padded at its end just enough to have a place at `index`."""
    pads_the_list = items.made_by(ops.Pad) and items.node.inputs[0] is current
    if not pads_the_list or any(items.node.inputs[1].type.content or [1]):
        return False
    return items.shape == (dims.maximum(current.shape[0], (index.scalar or 0) + 1), *current.shape[1:])


def _is_read(loop: LoopView, state: State, item: Value) -> bool:
    """Whether anything but the write depends on the list."""
    others = [item, *loop.items.values(), *loop.conditions, *(other.next for other in loop.states if other != state)]
    return state.current.node in ancestors(value.node for value in others)


def _appended(b: Builder, loop: LoopView, state: State) -> _Stacked | None:
    """Matches `items = concat(items, piece)`."""
    join = state.next.node
    if not isinstance(join.op, ops.Concat) or len(join.inputs) != 2:
        return None
    so_far, piece = join.inputs
    axis = join.op.axis
    widened = axis == 0 and so_far.made_by(ops.Broadcast) and so_far.shape[0] == state.current.shape[0]
    if (so_far.node.inputs[0] if widened else so_far) is not state.current or piece.shape[axis] != 1:
        return None
    if _is_read(loop, state, piece):
        return None

    def finish(stack: Value) -> Value:
        def joined(b: Builder) -> list[Value]:
            pieces = b.move_axis(b.squeeze(stack, axis + 1), 0, axis)
            return [b.concat([_fitted(b, state.initial, pieces) if widened else state.initial, pieces], axis)]

        return joined(b)[0] if widened and state.initial.shape[0] == 0 else _once_written(b, state, stack, joined)

    return piece, finish


def _spliced(b: Builder, loop: LoopView, state: State) -> _Stacked | None:
    """Matches `items = concat(items[:i], row, items[i + 1 :])`."""
    if state.next.node.op != ops.Concat(0) or len(state.next.node.inputs) != 3:
        return None
    head, row, tail = state.next.node.inputs
    if any(part.node.op != ops.Slice(0) or part.node.inputs[0] is not state.current for part in (head, tail)):
        return None
    *bounds, end = (bound.scalar for part in (head, tail) for bound in part.node.inputs[1:])
    index = loop.iteration.scalar or 0
    if bounds != [0, index, index + 1] or end not in (ops.END, state.current.shape[0]):
        return None
    if row.shape[0] != 1 or _is_read(loop, state, row):
        return None

    def finish(stack: Value) -> Value:
        return b.concat([b.squeeze(stack, 1), b.slice(state.initial, 0, b.dim(stack, 0))], 0)

    return row, finish


def _once_written(b: Builder, state: State, stack: Value, joined: control.Branch) -> Value:
    """Builds the final list with `joined`, or gives the initial list if the loop took no step.

    That test is needed only if the items have data-dependent sizes, which an empty stack would lack.
    """
    if all(map(dims.follows_from_inputs, stack.shape[1:])):
        return joined(b)[0]
    return unless_idle(b, b.dim(stack, 0), state.initial, joined)


def _fitted(b: Builder, items: Value, stack: Value) -> Value:
    """Broadcasts the unwritten `items` to the shape of the written ones."""
    return items if items.shape[0] == 0 else b.broadcast(items, (1, *stack.shape[1:]), stack)


@replacer(ops.SetItem, phase=("front", "middle"))
def set_only_item(b: Builder, node: Node) -> Value | None:
    """Replaces a write to a list of one item by that item. Keras keeps its last output in such a list."""
    items, _, item = node.inputs
    return b.unsqueeze(item, 0) if items.shape[0] == 1 else None
