"""Drops the clamps that a loop's index never reaches, so that its reads and writes can become slices and stacks."""

from __future__ import annotations

import functools

from mo_rnn.plugin import Builder, LoopView, Node, Value, ancestors, control, dims, ops, replacer


@replacer(ops.Loop, phase="front")
def drop_idle_bounds(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Replaces `min(i, n - 1)` by i in a loop of at most n steps, and likewise a maximum."""
    loop = LoopView(node)
    bounded = [inner for inner in loop.body.ordered() if isinstance(inner.op, ops.Minimum | ops.Maximum)]
    for inner in bounded if loop.trips else ():
        for index, bound in (inner.inputs, inner.inputs[::-1]):
            low, high = (index, bound) if isinstance(inner.op, ops.Minimum) else (bound, index)
            if loop.stride(index) and index.shape == inner.output.shape and _stay_in_order(b, loop, low, high):
                loop.rewritten[inner.output] = functools.partial(_copy, index)
                return loop.rebuild(b)
    return None


def _stay_in_order(b: Builder, loop: LoopView, low: Value, high: Value) -> bool:
    """Whether low <= high in every iteration."""
    strides = loop.stride(low), loop.stride(high)
    if strides[0] is None or strides[1] is None or loop.trips is None or loop.trips.scalar is None:
        return False
    first, second = loop.at_start(b, low).scalar, loop.at_start(b, high).scalar
    gain = max(strides[0] - strides[1], 0)
    return first is not None and second is not None and dims.at_most(first + gain * (loop.trips.scalar - 1), second)


def _copy(index: Value, b: Builder, copies: dict[Value, Value]) -> Value:
    """Returns the new body's copy of `index`. It is built here if only the dropped clamp read it."""
    return control.copy_nodes(b, ancestors([] if index in copies else [index.node], copies), copies)[index]
