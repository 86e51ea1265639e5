"""Collapses TensorFlow's BlockLSTM, and the ops that mask it and pick its last state, into one `RNNSequence`."""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import (
    BlockLSTM,
    BlockOutputs,
    Builder,
    Declined,
    Node,
    Value,
    all_equal,
    dims,
    number_in,
    ops,
    replacer,
    shaping,
)

# Each value that picks one step a row out of a sequence of states, and after how many steps. None means the last step.
Picks = dict[Value, Value | None]


@replacer(BlockLSTM, phase="middle")
def collapse_block_lstm(b: Builder, node: Node) -> dict[Value, Value] | Declined:
    """A BlockLSTM read only through its hidden states and each row's last cell state is one LSTM layer."""
    out, (steps, x, c0, h0, *_) = BlockOutputs(*node.outputs), node.inputs
    if any(value.uses for value in (out.i, out.f, out.o, out.ci, out.co)):
        return Declined("a gate's own values are read")
    last_cells, other_readers = _picks(b, out.cs, c0, x)
    lengths, *other_lengths = dict.fromkeys(last_cells.values()) or [_longest_of(steps)]
    if other_readers or other_lengths or (last_cells and not _reaches(steps, lengths, x)):
        return Declined("cell states other than the last one are read")

    last_hidden, other_readers = _picks(b, out.h, h0, x)
    masked = [reader.output for reader in other_readers if _masks(reader, out.h, lengths)]
    if lengths and (len(masked) < len(other_readers) or any(count is not lengths for count in last_hidden.values())):
        if last_cells:
            return Declined("the cell state is read at one step, and hidden states after it")
        lengths, masked = None, []
    for product in masked:
        last_hidden |= _picks(b, product, h0, x)[0]

    step, ports = node.op.as_cell(b, *node.inputs[1:])
    layer = ops.RNNSequence(step.cell, step.gate_order, batch_dim=1, sequence_dim=0)
    y, h, c = b.add_all(layer, *ports._replace(lengths=lengths))
    hidden = y if lengths else node.op.zero_past(b, steps, y)
    ends = [pick for pick, count in last_hidden.items() if count is lengths and _reaches(steps, lengths, x)]
    return dict.fromkeys([out.h, *masked], hidden) | dict.fromkeys(ends, h) | dict.fromkeys(last_cells, c)


@replacer(BlockLSTM, phase="middle")
def expand_block_lstm(b: Builder, node: Node) -> list[Value]:
    """A BlockLSTM that `collapse_block_lstm` declined becomes a loop."""
    return node.op.as_loop(b, *node.inputs)


def _picks(b: Builder, states: Value, initial: Value, x: Value) -> tuple[Picks, list[Node]]:
    """Sorts the readers of `states` [T, N, H] into those that pick one step for each row, and all others."""
    picks: Picks = {}
    others = []
    for user in states.users:
        if user.op == ops.Gather(0) and not user.inputs[1].rank and user.inputs[1].scalar in (-1, states.shape[0] - 1):
            picks[user.output] = None
        elif user.op == ops.Concat(0) and user.inputs[1:] == (states,) and _is_step(b, user.inputs[0], initial):
            counts = {reader: _steps_before(b, reader, x.shape[1]) for reader in _history_readers(user.output)}
            others += [user] * (None in counts.values())
            picks |= {r.output: None if _is_last(n, states) else n for r, n in counts.items() if n}
        else:
            others.append(user)
    return picks, others


def _is_step(b: Builder, step: Value, state: Value) -> bool:
    """Whether `step` is `state` with a time axis added. A constant of zeros in that shape counts too."""
    return step is b.unsqueeze(state, 0) or (step.shape[0] == 1 and number_in(step) == number_in(state) == 0)


def _is_last(count: Value, states: Value) -> bool:
    return all_equal(count, states.shape[0]) or all_equal(count, -1)


def _history_readers(history: Value) -> list[Node]:
    """The readers of `history`, also behind a Reshape: older graphs flatten time and batch before they pick."""
    flattened = [user for user in history.users if isinstance(user.op, ops.Reshape)]
    rows = [user for user in flattened if user.output.shape[1:] == history.shape[2:]]
    return [reader for user in history.users for reader in (user.output.users if user in rows else [user])]


def _steps_before(b: Builder, reader: Node, batch: dims.Dim) -> Value | None:
    """If `reader` picks one state for each row out of the history, the number of steps before it. Else None."""
    if reader.op == ops.GatherND() and reader.inputs[0].rank == 3 and reader.inputs[1].shape[1:] == (2,):
        count, rows = (_column(b, reader.inputs[1], column) for column in (0, 1))
        return count if _numbers_rows(rows, batch) else None
    if reader.op != ops.Gather(0) or (reader.inputs[0].rank, reader.inputs[1].rank) != (2, 1):
        return None
    index = reader.inputs[1]  # count * batch + row
    if index.constant and index.shape == (batch,):
        counts, row_numbers = np.divmod(index.constant.array(), index.constant.size)
        return b.const(counts) if shaping.counts_up(b.const(row_numbers)) else None
    if index.made_by(ops.Add) and _numbers_rows(index.node.inputs[1], batch):
        index = index.node.inputs[0]
    elif batch != 1:
        return None
    if index.made_by(ops.Multiply) and _is_batch(index.node.inputs[1].scalar, batch):
        return index.node.inputs[0]
    return index if batch == 1 and index.shape == (1,) else None


def _numbers_rows(rows: Value, batch: dims.Dim) -> bool:
    return rows.rank == 1 and _is_batch(rows.shape[0], batch) and shaping.counts_up(rows)


def _is_batch(size: dims.Dim | None, batch: dims.Dim) -> bool:
    """Whether `size` is the batch. Behind an earlier layer's mask, it may be broadcast with the number of lengths."""
    if isinstance(size, dims.Expr) and isinstance(batch, dims.Expr):
        return dims.broadcast(size, batch) in (size, batch)
    return size == batch


def _column(b: Builder, pairs: Value, column: int) -> Value:
    if not pairs.made_by(ops.Concat) or pairs.node.op.axis != 1:
        return b.gather(pairs, column, 1)
    part = pairs.node.inputs[column]
    return part.node.inputs[0] if part.node.op == ops.Unsqueeze((1,)) else b.squeeze(part, 1)


def _longest_of(steps: Value) -> Value | None:
    """If `steps` is computed as the maximum of a vector of lengths, that vector."""
    steps = steps.node.inputs[0] if steps.made_by(ops.Convert) else steps
    return steps.node.inputs[0] if steps.node.op == ops.ReduceMax((0,)) else None


def _reaches(steps: Value, lengths: Value | None, x: Value) -> bool:
    """Whether the block runs as far as each row's length."""
    if steps.constant and lengths and lengths.constant:
        return bool(steps.constant.array() >= lengths.constant.array().max())
    return steps.scalar == x.shape[0] or (lengths is not None and _longest_of(steps) is lengths)


def _masks(user: Node, hidden: Value, lengths: Value | None) -> bool:
    """Whether `user` only zeroes the steps of `hidden` past each row's length."""
    if not isinstance(user.op, ops.Multiply) or user.inputs[0] is not hidden or user.output.rank != 3:
        return False
    mask = user.inputs[1]
    if lengths is None:
        return number_in(mask) == 1 and user.output.shape == hidden.shape
    if mask.constant and lengths.constant and mask.shape == hidden.shape:
        real = np.arange(mask.constant.shape[0])[:, None] < lengths.constant.array()
        return bool((mask.constant.array() == real[..., None]).all())
    spelling = []
    while isinstance(mask.node.op, ops.Tile | ops.Unsqueeze | ops.Transpose | ops.Convert):
        if isinstance(mask.node.op, ops.Tile) and mask.shape[:2] != mask.node.inputs[0].shape[:2]:
            return False
        spelling += [mask.node.op] * isinstance(mask.node.op, ops.Unsqueeze | ops.Transpose)
        mask = mask.node.inputs[0]
    if spelling != [ops.Unsqueeze((2,)), ops.Transpose((1, 0))] or not mask.made_by(ops.Less):
        return False
    positions, limits = mask.node.inputs
    is_column = limits.node.op == ops.Unsqueeze((1,)) and limits.node.inputs[0] is lengths
    return is_column and positions.shape == hidden.shape[:1] and shaping.counts_up(positions)
