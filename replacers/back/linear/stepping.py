"""Runs a linear recurrence step by step, several steps an iteration."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mo_rnn.plugin import Builder, Value, control, ops

from .. import costs
from .op import Kind, LinearRecurrence, Parts, Ports

# Takes the states and one piece of each sequence. Returns the next states, and the outputs to be stacked.
Advance: TypeAlias = Callable[[Builder, Sequence[Value], Sequence[Value]], tuple[Sequence[Value], Sequence[Value]]]


def chunk_count(b: Builder, steps: Value, length: int) -> Value:
    """How many chunks of `length` cover the steps. At least 1, since the runtime's loops must iterate."""
    return b.add(ops.Maximum(), (steps + (length - 1)) / length, 1)


def padded(b: Builder, x: Value, length: Value, fill: float = 0) -> Value:
    """Pads the time axis of `x` to `length` steps. It uses a Concat, which is faster than a Pad."""
    rows, steps, *others = (b.dim(x, axis) for axis in range(x.rank))
    return b.concat([x, b.full([rows, b.add(ops.Maximum(), length - steps, 0), *others], fill, x.dtype)], 1)


def in_chunks(b: Builder, x: Value, length: int, fill: float = 0) -> Value:
    """Pads [N, T, ...] to whole chunks, and rearranges it as [chunks, length, N, ...]."""
    rows, steps, *others = (b.dim(x, axis) for axis in range(x.rank))
    count = chunk_count(b, steps, length)
    return b.move_axis(b.reshape(padded(b, x, count * length, fill), [rows, count, length, *others]), 0, 2)


def unchunked(b: Builder, chunks: Value, steps: Value) -> Value:
    count, length, rows, *others = (b.dim(chunks, axis) for axis in range(chunks.rank))
    return b.slice(b.reshape(b.move_axis(chunks, 2, 0), [rows, count * length, *others]), 1, 0, steps)


def over_chunks(
    b: Builder, advance: Advance, states: Sequence[Value], chunks: Sequence[Value]
) -> tuple[Sequence[Value], Sequence[Value]]:
    """Loops `advance` over the first axis of `chunks`, and returns the last states and the stacked outputs.

    Every tensor in the body keeps that axis with size 1, because the runtime miscomputes a body that reshapes its
    inputs.
    """
    if chunks[0].shape[0] == 1:
        return advance(b, states, chunks)

    def iterate(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        return control.Step(*advance(b, states, slices))

    return control.loop(b, iterate, states, chunks, block=1)


def _step_by_step(
    b: Builder, step: Advance, initial: Sequence[Value], chunks: Sequence[Value], steps: Value
) -> tuple[list[Value], list[Value]]:
    def advance(b: Builder, states: Sequence[Value], pieces: Sequence[Value]) -> tuple[Sequence[Value], list[Value]]:
        history = []
        for inputs in zip(*(b.split(x, costs.typical(x.shape[1]), 1) for x in pieces)):
            states, items = step(b, states, inputs)
            history.append(items)
        return states, [b.concat(items, 1) for items in zip(*history)]

    finals, stacks = over_chunks(b, advance, [b.unsqueeze(x, (0, 1)) for x in initial], chunks)
    return [b.squeeze(x, (0, 1)) for x in finals], [unchunked(b, x, steps) for x in stacks]


def run_matrix(b: Builder, op: LinearRecurrence, ports: Ports[Value], length: int) -> list[Value]:
    """Runs a matrix state, `length` steps an iteration. The steps that pad time leave the state unchanged."""
    names = [name for name in Ports._fields if name not in ("initial", "rates") and getattr(ports, name)]

    def step(b: Builder, states: Sequence[Value], inputs: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        now: Ports[Any] = ports._replace(**dict(zip(names, inputs)))
        (before,), values = states, now.values
        kept = before * (b.add(ops.Exp(), now.decays * now.rates) if now.rates else now.decays)
        if now.erasers:
            values = (values - now.erasers @ kept) * now.strengths
        after = kept + now.keys * values
        return [after], [now.queries @ (before if op.reads_before else after)]

    chunks = [in_chunks(b, getattr(ports, name), length, name == "decays" and not ports.rates) for name in names]
    finals, stacks = _step_by_step(b, step, [ports.initial], chunks, b.dim(ports.values, 1))
    return [*stacks, *finals]


def run_elementwise(b: Builder, kind: Kind, parts: Parts[Value], length: int, read: Sequence[int]) -> list[Value]:
    """Runs an elementwise recurrence, `length` steps an iteration. Returns only the outputs that are `read`."""
    changing = list(dict.fromkeys([*parts.values, *(x for x in parts.decays if x.shape[1] != 1)]))
    steady = {x: b.move_axis(b.unsqueeze(x, 1), 0, 2) for x in parts.decays if x not in changing}

    def step(b: Builder, states: Sequence[Value], inputs: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        now = steady | dict(zip(changing, inputs))
        after = advanced(b, kind, [now[x] for x in parts.decays], states, [now[x] for x in parts.values])
        return after, [(*after, *states)[index] for index in read]

    chunks = [in_chunks(b, x, length) for x in changing]
    return _step_by_step(b, step, parts.initial, chunks, b.dim(parts.values[0], 1))[1]


def advanced(
    b: Builder, kind: Kind, decays: Sequence[Value], states: Sequence[Value], values: Sequence[Value | None]
) -> list[Value]:
    """One step of an elementwise recurrence."""
    times, plus = (ops.Add(), ops.Maximum()) if kind is Kind.MAXIMUM else (ops.Multiply(), ops.Add())
    results = []
    for row, total in enumerate(values):
        for decay, state in zip(decays[row * len(states) :], states):
            kept = b.add(times, decay, state)
            total = b.add(plus, kept, total) if total else kept
        assert total
        results.append(total)
    return results
