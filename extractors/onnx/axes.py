"""Axes and other settings that are inputs of an op, and so may be known only while the model runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mo_rnn.plugin import Builder, Value, control, known, ops


def integers(b: Builder, given: Value | Sequence[int] | None) -> Value:
    """An int64 vector, from what is an attribute in old opsets and an optional input in new ones."""
    return b.vector([] if given is None else given)


def constant_list(vector: Value) -> list[int]:
    return known(vector, "its setting")


def elements(b: Builder, vector: Value) -> tuple[Value, ...]:
    return b.unstack(b.reshape(vector, [-1]), 0)


def along(
    b: Builder, axis: Value, rank: int, compute: Callable[[Builder, int], Value], last: int | None = None
) -> Value:
    """`compute(b, axis)`. An axis that is known only while the model runs gets a branch for each one up to `last`."""
    if isinstance(axis.scalar, int):
        return compute(b, axis.scalar)
    tried = rank - 1 if last is None else last
    if tried <= 0:
        return compute(b, 0)
    chosen = b.add(ops.Equal(), from_front(b, axis, rank), tried)

    def earlier(b: Builder) -> list[Value]:
        return [along(b, axis, rank, compute, tried - 1)]

    return control.branch(b, chosen, lambda b: [compute(b, tried)], earlier)[0]


def from_front(b: Builder, indices: Value, size: Value | int) -> Value:
    """Indices or axes, with the negative ones counted from the end."""
    return b.where(b.add(ops.Less(), indices, 0), indices + b.cast(size, indices.dtype), indices)


def is_listed(b: Builder, axes: Value, rank: int) -> Value:
    """For each of `rank` axes, whether it is among `axes`."""
    matches = b.add(ops.Equal(), b.unsqueeze(b.arange(rank), 1), from_front(b, axes, rank))
    return b.reduce(ops.ReduceLogicalOr, matches, 1)


def without_axes(b: Builder, x: Value, axes: Value) -> Value:
    """Squeezes `axes`, which need not be constant."""
    if axes.constant:
        return b.squeeze(x, constant_list(axes))
    rank = x.rank - axes.type.static_shape[0]
    if not rank:
        return b.reshape(x, [])
    squeezed_last = b.arange(x.rank) + b.where(is_listed(b, axes, x.rank), x.rank, 0)
    _, kept = b.add_all(ops.TopK(0, "min"), squeezed_last, rank)
    return b.reshape(x, b.gather(b.shape(x), kept))


def for_all_axes(b: Builder, settings: Value, axes: Value | None, defaults: Value) -> Value:
    """The vector `defaults`, with `settings` in place at `axes`."""
    if axes is None:
        return settings
    rank = defaults.type.static_shape[0]
    chosen = from_front(b, b.vector(axes), rank)
    places = b.add(ops.ScatterElements(0), b.arange(rank), chosen, rank + b.arange(axes.shape[0]))
    return b.gather(b.concat([defaults, settings], 0), places)
