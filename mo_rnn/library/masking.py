"""Masks over the steps of a batch of sequences, and the lengths that stand for them."""

from __future__ import annotations

from .. import ops
from ..graph.builder import Builder, Operand
from ..graph.graph import Value
from ..types.tensor_type import I64


def select_rows(b: Builder, mask: Value, then: Value, otherwise: Operand) -> Value:
    """As `b.where`, but the mask lines up with the first axes of `then`, and not with the last ones."""
    if mask.rank:
        mask = b.unsqueeze(mask, range(mask.rank, then.rank))
    return b.where(mask, then, otherwise)


def length_mask(b: Builder, lengths: Value, x: Value, time_axis: int) -> Value:
    """Builds the mask of the steps that lie within their row's length. It has the first two axes of `x`."""
    steps = b.unsqueeze(b.arange(b.dim(x, time_axis)), 1 - time_axis)
    return b.add(ops.Less(), steps, b.unsqueeze(b.cast(lengths, I64), time_axis))


def repeat_last_output(
    b: Builder, y: Value, mask: Value, time_axis: int, initial: Operand = 0, reverse: bool = False
) -> Value:
    """Fills each masked step of `y` with the last real step before it, or with `initial` if there is none.

    `initial` is [N, ...] or a scalar. `mask` has the first two axes of `y`. With `reverse`, time runs backwards.
    """
    if reverse:
        forward = repeat_last_output(b, b.reverse(y, time_axis), b.reverse(mask, time_axis), time_axis, initial)
        return b.reverse(forward, time_axis)
    y, mask = b.move_axis(y, time_axis, 1), b.move_axis(mask, time_axis, 1)
    order, seen = real_steps_first(b, mask)
    latest = b.gather(order, b.add(ops.Maximum(), seen - 1, 0), axis=1, batch_dims=1)
    started = b.unsqueeze(b.add(ops.Less(), 0, seen), range(2, y.rank))
    before = b.const(initial, y.dtype)
    if before.rank:
        before = b.unsqueeze(before, 1)
    filled = b.where(started, b.gather(y, latest, axis=1, batch_dims=1), before)
    return b.move_axis(filled, 1, time_axis)


def real_steps_first(b: Builder, mask: Value) -> tuple[Value, Value]:
    """For a mask of [N, T], returns each row's step indices with the real ones first, and their running count."""
    seen = b.add(ops.CumSum(1), b.cast(mask, I64))
    steps = b.broadcast(b.arange(b.dim(mask, 1)), b.shape(mask))
    place = b.where(mask, seen - 1, b.dim(mask, 1) - 1 - (steps - seen))
    return b.add(ops.ScatterElements(1), steps, place, steps), seen
