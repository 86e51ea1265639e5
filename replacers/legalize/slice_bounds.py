"""Bounds of a Slice that the runtime misreads, spelled otherwise."""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import I64, Builder, Node, Value, ops, replacer

_NO_BOUND = {ops.END: np.iinfo(I64).max, -ops.END: np.iinfo(I64).min}


@replacer(ops.Slice, phase="legalize")
def cut_reversed_tensor_forward(b: Builder, node: Node) -> Value | None:
    """Going backwards, the runtime finds wrong sizes for computed bounds.

    And from a start before the first element it takes that element, where Python takes none.
    """
    op, (x, start, stop) = node.op, node.inputs
    if op.step > 0:
        return None
    size = x.shape[op.axis]
    lowest_start = -max(size, 1) if isinstance(size, int) else -1
    if start.constant and stop.constant and start.constant.array() >= lowest_start:
        return None

    def mirrored(bound: Value) -> Value:
        is_open = isinstance(bound.scalar, int) and abs(bound.scalar) >= ops.END
        return -b.add(ops.Sign(), bound) * ops.END if is_open else -1 - bound

    return b.add(ops.Slice(op.axis, -op.step), b.reverse(x, op.axis), mirrored(start), mirrored(stop))


@replacer(ops.Slice, phase="legalize")
def start_backwards_from_end(b: Builder, node: Node) -> Value | None:
    """For x[-1::-2] the runtime finds a greatest size near 2**62, and overflows as it works out the memory for that."""
    x, start, stop = node.inputs
    is_whole = node.op.step < 0 and (start.scalar, stop.scalar) == (-1, -ops.END)
    return b.add(node.op, x, [ops.END], stop) if is_whole and not isinstance(x.shape[node.op.axis], int) else None


@replacer(ops.Slice, phase="legalize")
def leave_ends_open(b: Builder, node: Node) -> Value | None:
    """The runtime takes a bound as the result's greatest size. Sums of such a size overflow, and fold wrongly.

    The ends of int64 are the bounds that it takes for none.
    """
    x, *bounds = node.inputs
    if x.type.is_static or not any(bound.scalar in _NO_BOUND for bound in bounds):
        return None
    return b.add(node.op, x, *([_NO_BOUND[bound.scalar]] if bound.scalar in _NO_BOUND else bound for bound in bounds))


@replacer(ops.Slice, phase="legalize")
def count_bounds_from_front(b: Builder, node: Node) -> Value | None:
    """x[-2:99] shrinks as a free axis grows. The runtime takes it to grow, and so finds impossible sizes for it."""
    x, *bounds = node.inputs
    lower = 0 if node.op.step > 0 else 1
    low, high = bounds[lower].scalar, bounds[1 - lower].scalar
    if isinstance(x.shape[node.op.axis], int):
        return None
    if not (isinstance(low, int) and isinstance(high, int) and -ops.END < low < 0 <= high < ops.END):
        return None
    position = b.vector(b.dim(x, node.op.axis)) + low
    bounds[lower] = b.where(b.add(ops.Less(), position, 0), -ops.END if lower else 0, position)
    return b.add(node.op, x, *bounds)


@replacer(ops.Slice, phase="legalize")
def cut_channels_forward(b: Builder, node: Node) -> Value | None:
    """Going backwards between multiples of 8, OpenVINO 2026 takes whole blocks of a pooling's channels."""
    x = node.inputs[0]
    span = node.op.span(*(value.type for value in node.inputs))
    if node.op != ops.Slice(axis=1, step=-1) or x.rank < 3 or span is None or span == (x.shape[1] - 1, -1):
        return None
    first, end = span
    if not all(isinstance(number, int) for number in (x.shape[1], first, end)):
        return None
    return b.reverse(b.slice(x, 1, end + 1, first + 1), 1)
