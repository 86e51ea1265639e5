"""Runs an elementwise recurrence on all chunks of time at once.

The first pass composes the steps of each chunk into one step. A short loop over those composed steps gives each chunk
its first state. The second pass runs all chunks side by side from there. Nothing is divided, so a decay may be 0, 1 or
negative.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mo_rnn.plugin import Builder, Dim, Node, TensorType, Value, ops, replacer

from .. import costs
from .op import Kind, Parts
from .stepping import advanced, chunk_count, over_chunks

_WIDE_STATE = 512
_MOST_REPEATED_OPS = 4  # in a row behind a recurrence; each is written once for every position in a chunk


class InOrder(ops.Op):
    """Joins the first steps of all chunks, the second steps and so on into one sequence of `steps`."""

    time: Dim

    def infer(self, steps: TensorType, first: TensorType, *others: TensorType) -> TensorType:
        return first.with_shape((first.shape[0], self.time, *first.shape[3:]))


def chunk_length(parts: Parts[Value]) -> int:
    """Longer chunks take more ops and fewer iterations. An iteration matters less, the wider the state is."""
    return 8 if len(parts.initial) * costs.typical(parts.initial[0].type.with_dim(0, 1).size) >= _WIDE_STATE else 16


def run(b: Builder, kind: Kind, parts: Parts[Value]) -> list[Value]:
    steps, count, length = b.dim(parts.values[0], 1), len(parts.initial), chunk_length(parts)
    values = list(zip(*(_by_position(b, x, steps, length) for x in parts.values)))
    decays = list(zip(*(_by_position(b, x, steps, length) for x in parts.decays)))
    added, kept = values[0], decays[0]
    for decay, value in zip(decays[1:], values[1:]):
        added = tuple(advanced(b, kind, decay, added, value))
        columns = [advanced(b, kind, decay, kept[column::count], [None] * count) for column in range(count)]
        kept = tuple(x for row in zip(*columns) for x in row)
    states, history = _first_states(b, kind, parts.initial, kept, added), []
    for decay, value in zip(decays, values):
        before, states = states, advanced(b, kind, decay, states, value)
        history.append([*states, *before])
    return [b.add(InOrder(parts.values[0].shape[1]), steps, *positions) for positions in zip(*history)]


@replacer(ops.Elementwise, phase="back")
def combine_in_chunks(b: Builder, node: Node) -> Value | None:
    """Applies an op on several recurrences' results position by position, so that only its own result is joined."""
    joins = _joins_behind(node.output)
    if len(joins) < 2:
        return None
    steps, *positions = joins[0].inputs
    return b.add(joins[0].op, steps, *_by_position(b, node.output, steps, len(positions)))


def _by_position(b: Builder, x: Value, steps: Value, length: int) -> list[Value]:
    """Splits `x` by position in the chunk: item i is step i of every chunk, as [N, chunks, 1, ...].

    The last chunk is filled up with steps that nothing reads.
    """
    if x.shape[1] == 1:
        return [b.unsqueeze(x, 2)] * length
    if x.made_by(InOrder):
        if len(positions := x.node.inputs[1:]) == length:
            return list(positions)
    elif _joins_behind(x):
        operands = [b.reshape(y, [*[1] * (x.rank - y.rank), *y.shape]) if y.constant else y for y in x.node.inputs]
        return [b.add(x.node.op, *own) for own in zip(*(_by_position(b, y, steps, length) for y in operands))]
    starts = b.unsqueeze(b.arange(chunk_count(b, steps, length)) * length, 1)
    table = b.add(ops.Minimum(), starts + np.arange(length), steps - 1)
    return [b.gather(x, column, 1) for column in b.split(table, length, 1)]


def _joins_behind(x: Value, depth: int = _MOST_REPEATED_OPS) -> list[Node]:
    """The `InOrder` nodes from which `x` is computed element by element."""
    if x.made_by(InOrder):
        return [x.node]
    if not depth or x.rank < 2 or not isinstance(x.node.op, ops.Elementwise):
        return []
    sequences = [y for y in x.node.inputs if not y.constant]
    if any(y.shape != x.shape for y in sequences):
        return []
    return list(dict.fromkeys(node for y in sequences for node in _joins_behind(y, depth - 1)))


def _first_states(
    b: Builder, kind: Kind, initial: Sequence[Value], kept: Sequence[Value], added: Sequence[Value]
) -> list[Value]:
    """The state at the start of each chunk. `kept` and `added` are each chunk's composed decays and values."""
    chunks_first = {x: b.move_axis(x, 1, 0) for x in (*added, *kept)}
    changing = [x for x in chunks_first if x in added or x.shape[1] != 1]

    def advance(b: Builder, states: Sequence[Value], pieces: Sequence[Value]) -> tuple[list[Value], Sequence[Value]]:
        now = chunks_first | dict(zip(changing, pieces))
        return advanced(b, kind, [now[x] for x in kept], states, [now[x] for x in added]), states

    _, stacks = over_chunks(b, advance, [b.unsqueeze(x, (0, 2)) for x in initial], [chunks_first[x] for x in changing])
    return [b.move_axis(x, 0, 1) for x in stacks]
