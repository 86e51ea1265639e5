"""Lengths and masks, which the kernels of OpenVINO 2024 and 2026 ignore whenever a dimension is free.

Each row's real steps are moved to the front, in the order in which they are taken. One forward pass with no mask then
serves, and it stops after the longest row. Its outputs are gathered back to where their steps came from.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from mo_rnn.plugin import I64, Builder, Value, cells, masking, ops

# Gives a batch-major layer's outputs. It takes no mask, and lengths only forward: then they settle the last c alone.
Run: TypeAlias = Callable[[Builder, ops.RNNSequence, ops.Ports[Value]], Sequence[Value]]


class _Steps(NamedTuple):
    counts: Value  # [N]: how many steps are real
    order: Value | None  # [N, T]: the step to take first, second and so on; None if they are in order
    shown: Value  # [N, T]: after how many steps the state is this step's output; 0 for zeros, or for h0


def run_real_steps(
    b: Builder, run: Run, layer: ops.RNNSequence, ports: ops.Ports[Value], needs_cell_state: bool
) -> list[Value]:
    shows_zeros = layer.masked_output == "zero"
    is_trimmed = not ports.x.type.is_static  # fixed shapes stay fixed
    is_padded = not is_trimmed or ports.x.shape[0] != 1
    if ports.lengths and shows_zeros and not is_padded:
        return _run_one_row(b, run, layer, ports, ports.lengths)

    steps = _within_lengths(b, layer, ports.x, ports.lengths) if ports.lengths else _under_mask(b, layer, ports.mask)
    longest = b.reduce(ops.ReduceMax, steps.counts, 0, keep_dims=True) if is_trimmed else None
    if steps.order:
        x = b.gather(ports.x, b.slice(steps.order, 1, 0, longest), axis=1, batch_dims=1)
    else:
        x = b.slice(ports.x, 1, 0, longest)
    packed = ports._replace(x=x, lengths=steps.counts if needs_cell_state and is_padded else None, mask=None)
    hidden, _, *cell_state = run(b, layer.replace(direction="forward"), packed)

    h0 = cells.initial_states(b, layer, ports, b.dim(ports.x, 0))[0]
    y = state_after(b, steps.shown, b.full(b.shape(h0), 0, h0.dtype) if shows_zeros else h0, hidden)
    return [y, state_after(b, steps.counts, h0, hidden), *cell_state]


def state_after(b: Builder, counts: Value, initial: Value, history: Value) -> Value:
    """The state after `counts` steps (a scalar, or any number for each row), from a `history` of [N, T, H]."""
    states = b.concat([b.unsqueeze(initial, 1), history], 1)
    return b.gather(states, counts, axis=1, batch_dims=min(counts.rank, 1))


def _run_one_row(b: Builder, run: Run, layer: ops.RNNSequence, ports: ops.Ports[Value], length: Value) -> list[Value]:
    """A lone row is just cut to its length."""
    count = _at_most_all(b, b.reshape(length, [1]), ports.x)
    y, *finals = run(b, layer, ports._replace(x=b.slice(ports.x, 1, 0, count), lengths=None))
    return [b.pad_axis(y, 1, 0, b.dim(ports.x, 1) - count), *finals]


def _within_lengths(b: Builder, layer: ops.RNNSequence, x: Value, lengths: Value) -> _Steps:
    counts = _at_most_all(b, lengths, x)
    time, ends = b.arange(b.dim(x, 1)), b.unsqueeze(counts, 1)
    if layer.direction == "reverse":
        taken = b.add(ops.Maximum(), ends - time, 0)
        return _Steps(counts, taken - 1, taken)
    past_the_end = ends if layer.masked_output == "state" else 0
    return _Steps(counts, None, b.where(b.add(ops.Less(), time, ends), time + 1, past_the_end))


def _under_mask(b: Builder, layer: ops.RNNSequence, mask: Value | None) -> _Steps:
    assert mask
    if layer.direction == "reverse":
        order, taken = masking.real_steps_first(b, b.reverse(mask, 1))
        order, taken = b.dim(mask, 1) - 1 - order, b.reverse(taken, 1)
    else:
        order, taken = masking.real_steps_first(b, mask)
    counts = _at_most_all(b, b.reduce(ops.ReduceSum, b.cast(mask, I64), 1), mask)
    return _Steps(counts, order, taken if layer.masked_output == "state" else b.where(mask, taken, 0))


def _at_most_all(b: Builder, counts: Value, x: Value) -> Value:
    """Also for a sum over no steps, which the runtime may leave unset."""
    return b.add(ops.Minimum(), b.add(ops.Maximum(), b.cast(counts, I64), 0), b.vector(b.dim(x, 1)))
