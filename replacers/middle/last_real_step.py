"""Finds the lengths of an unrolled LSTM that runs all steps, and then picks each row's last real state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mo_rnn.plugin import Builder, Node, Value, masking, ops, readers, unwrapped


class Picked(NamedTuple):
    lengths: Value
    cell_states: list[Value]  # the picks of c


def starts_a_stack(state: Value) -> bool:
    """Whether `state` is the first input of a Concat, or the second, which follows a folded first step."""
    return any(isinstance(join.op, ops.Concat) and state in map(unwrapped, join.inputs[:2]) for join in readers(state))


def read_at_lengths(b: Builder, states: Sequence[Sequence[Value]], chain: set[Node]) -> Picked | None:
    """Finds the lengths at which the rows' last states are picked. `states` holds each step's h and c.

    Returns None if any node outside the `chain` can see a step past a row's length.
    """
    hidden, cells = ([*_stack_readers(column, chain)] for column in zip(*states))
    indices = {reader.inputs[1] if _is_pick(reader, time) else None for reader, time in cells}
    index = indices.pop() if len(indices) == 1 else None
    if index is None or not index.made_by(ops.Subtract) or index.node.inputs[1].scalar != 1:
        return None
    lengths = index.node.inputs[0]

    def sees_real_steps_only(reader: Node, time: int) -> bool:
        if isinstance(reader.op, ops.Select) and time in (0, 1) and reader.inputs[2].constant:
            return unwrapped(reader.inputs[0]) is masking.length_mask(b, lengths, reader.inputs[1], time)
        return _is_pick(reader, time) and reader.inputs[1] is index

    if not all(sees_real_steps_only(*read) for read in hidden):
        return None
    # A length of 0 gave the index -1, which is the last step.
    wrapped = b.where(b.add(ops.Less(), index, 0), lengths + len(states), lengths)
    return Picked(wrapped, [reader.output for reader, _ in cells])


def _is_pick(reader: Node, time: int) -> bool:
    return reader.op == ops.Gather(1, batch_dims=1) and time == 1 and reader.inputs[1].rank == 1


def _stack_readers(steps: Sequence[Value], chain: set[Node]) -> Iterator[tuple[Node, int]]:
    """Yields each reader of the stacked steps, with the time axis that it sees. Any other outside reader gets -1."""
    own = chain | {unwrapped(x).node for node in chain for x in node.inputs if x}
    for join in dict.fromkeys(reader for step in steps for reader in readers(step) if reader not in own):
        if not isinstance(join.op, ops.Concat) or join.output.rank != 3 or [*map(unwrapped, join.inputs)] != [*steps]:
            yield join, -1
            continue
        for reader in join.output.users:
            if reader.op == ops.Transpose((1, 0, 2)):
                yield from ((user, 1 - join.op.axis) for user in reader.output.users)
            else:
                yield reader, join.op.axis
