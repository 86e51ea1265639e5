"""Lengths and masks, which the runtime's kernels ignore whenever a dimension is free.

Each row's real steps are moved to the front, in the order in which they are taken. One forward pass with no mask then
serves, and it stops after the longest row. Its outputs are gathered back to where their steps came from.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from mo_rnn.plugin import I64, Builder, Value, cells, layers, ops

# Gives a batch-major layer's outputs. It takes no mask, and lengths only forward: then they settle the last c alone.
Run: TypeAlias = Callable[[Builder, ops.RNNSequence, ops.Ports[Value]], Sequence[Value]]


class _Steps(NamedTuple):
    real: Value  # [N, T]: whether the step counts
    counts: Value  # [N]: how many do
    taken: Value  # [N, T]: how many have been taken once the layer has passed this step
    order: Value | None  # [N, T]: the step to take first, second and so on; None if they are in order


def run_real_steps(
    b: Builder, run: Run, layer: ops.RNNSequence, ports: ops.Ports[Value], needs_cell_state: bool
) -> list[Value]:
    backwards = layer.direction == "reverse"
    if ports.lengths:
        steps = _within_lengths(b, ports.x, ports.lengths, backwards)
    else:
        assert ports.mask
        steps = _under_mask(b, ports.mask, backwards)
    longest = None if ports.x.type.is_static else b.reduce(ops.ReduceMax, steps.counts, 0)  # fixed shapes stay fixed
    if steps.order:
        x = b.gather(ports.x, b.slice(steps.order, 1, 0, longest), axis=1, batch_dims=1)
    else:
        x = b.slice(ports.x, 1, 0, longest)

    packed = ports._replace(x=x, lengths=steps.counts if needs_cell_state else None, mask=None)
    hidden, _, *cell_state = run(b, layer.replace(direction="forward"), packed)

    h0 = cells.initial_states(b, layer, ports, b.dim(ports.x, 0))[0]
    if layer.masked_output == "state":
        y = state_after(b, steps.taken, h0, hidden)
    else:
        y = state_after(b, b.where(steps.real, steps.taken, 0), b.full(b.shape(h0), 0, h0.dtype), hidden)
    return [y, state_after(b, steps.counts, h0, hidden), *cell_state]


def state_after(b: Builder, counts: Value, initial: Value, history: Value) -> Value:
    """The state after `counts` steps (a scalar, or any number for each row), from a `history` of [N, T, H]."""
    states = b.concat([b.unsqueeze(initial, 1), history], 1)
    return b.gather(states, counts, axis=1, batch_dims=min(counts.rank, 1))


def _within_lengths(b: Builder, x: Value, lengths: Value, backwards: bool) -> _Steps:
    counts = _at_most_all(b, b.cast(lengths, I64), x)
    time, ends = b.unsqueeze(b.arange(b.dim(x, 1)), 0), b.unsqueeze(counts, 1)
    real = layers.length_mask(b, counts, x, 1)
    if not backwards:
        return _Steps(real, counts, b.add(ops.Minimum(), time + 1, ends), None)
    taken = b.add(ops.Maximum(), ends - time, 0)
    return _Steps(real, counts, taken, b.add(ops.Maximum(), taken - 1, 0))


def _under_mask(b: Builder, mask: Value, backwards: bool) -> _Steps:
    order, taken = layers.real_steps_first(b, b.reverse(mask, 1) if backwards else mask)
    if backwards:
        order, taken = b.dim(mask, 1) - 1 - order, b.reverse(taken, 1)
    return _Steps(mask, _at_most_all(b, b.reduce(ops.ReduceSum, b.cast(mask, I64), 1), mask), taken, order)


def _at_most_all(b: Builder, counts: Value, x: Value) -> Value:
    """Also for a sum over no steps, which the runtime may leave unset."""
    return b.add(ops.Minimum(), b.add(ops.Maximum(), counts, 0), b.dim(x, 1))
