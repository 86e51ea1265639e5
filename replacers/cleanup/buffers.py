"""Turns the writes by which an unrolled chain fills a buffer, as in `y[:, t] = h`, into one Concat."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mo_rnn.plugin import Builder, Node, Value, dims, number_in, ops, replacer, shaping

from .picks import pick_of

WRITES = (ops.ScatterElements, ops.ScatterND, ops.SetItem)


class _Write(NamedTuple):
    """A write of `item` to one whole `position` along an axis of `buffer`."""

    buffer: Value
    axis: int
    position: int
    item: Value

    def kept(self, b: Builder) -> Value:
        """The item with the written axis, at size 1."""
        return self.item if self.item.rank == self.buffer.rank else b.unsqueeze(self.item, self.axis)


@replacer(*WRITES, phase=("front", "middle"))
def join_writes(b: Builder, node: Node) -> Value | None:
    """Replaces writes that fill every position of a buffer by a Concat of their items."""
    last = _write_of(node.output)
    if last is None or all(isinstance(user.op, WRITES) and port == 0 for user, port in node.output.uses):
        return None
    size, writes = last.buffer.shape[last.axis], {}
    write: _Write | None = last
    while write and write.axis == last.axis and write.position not in writes:
        writes[write.position] = write
        write = _write_of(write.buffer)
    if len(writes) != size:
        return None
    return b.concat([writes[position].kept(b) for position in sorted(writes)], last.axis)


@replacer(ops.Concat, phase=("front", "middle"))
def join_appended_steps(b: Builder, node: Node) -> Value | None:
    """`y = cat([y, h])` in every step nests one Concat in the next. So do PyTorch's writes into a buffer."""

    def is_inner(x: Value) -> bool:
        return x.node.op == node.op and [user.op for user, _ in x.uses] == [node.op]

    if is_inner(node.output) or not any(map(is_inner, node.inputs)):
        return None
    steps, pending = [], list(node.inputs)
    while pending:
        if is_inner(part := pending.pop()):
            pending += part.node.inputs
        else:
            steps.append(part)
    return b.concat(steps[::-1], node.op.axis) if all(x.shape[node.op.axis] == 1 for x in steps) else None


@replacer(ops.Gather, ops.Slice, phase=("front", "middle"))
def read_written_step(b: Builder, node: Node) -> Value | None:
    """Replaces a read of the position that was just written, such as `y[:, t - 1]`, by the written item."""
    pick = pick_of(node.output) if isinstance(node.inputs[0].node.op, WRITES) else None
    write = pick and _write_of(pick.source)
    if not pick or not write or (write.axis, write.position) != (pick.axis, pick.position):
        return None
    return write.kept(b) if pick.keeps_axis else b.squeeze(write.kept(b), pick.axis)


def _write_of(value: Value) -> _Write | None:
    op = value.node.op
    if not isinstance(op, WRITES) or getattr(op, "reduction", "none") != "none":
        return None
    buffer, indices, item = value.node.inputs
    if isinstance(op, ops.ScatterND):
        axis, position = _addressed_step(buffer, indices)
    else:
        axis, position = getattr(op, "axis", 0), number_in(indices)
    size, others = buffer.shape[axis], buffer.shape[:axis] + buffer.shape[axis + 1 :]
    if not isinstance(position, int):
        return None
    position += size if position < 0 and isinstance(size, int) else 0
    if position < 0 or dims.at_most(size, position):
        return None
    if isinstance(op, ops.ScatterElements) and indices.shape != item.shape:
        return None
    is_whole = item.shape in (others, buffer.type.with_dim(axis, 1).shape)
    return _Write(buffer, axis, position, item) if is_whole else None


def _addressed_step(buffer: Value, indices: Value) -> tuple[int, float | None]:
    """The axis and the position that a ScatterND writes, if its indices spell `buffer[:, ..., position]`.

    The position is None if they do not.
    """
    depth = indices.shape[-1]
    if not isinstance(depth, int) or not depth or indices.shape[:-1] not in _index_shapes(buffer, depth - 1):
        return 0, None
    axis = depth - 1
    if indices.constant:
        rows = indices.constant.array().reshape(-1, depth)
        in_order = rows[:, :axis].tolist() == [list(index) for index in np.ndindex(indices.constant.shape[:axis])]
        return axis, rows[0, axis].item() if in_order and len(set(rows[:, axis])) == 1 else None
    *leading, step = indices.node.inputs if indices.node.op == ops.Concat(indices.rank - 1) else [indices]
    in_order = len(leading) == axis and all(_counts_along(x, number, buffer) for number, x in enumerate(leading))
    return axis, number_in(step) if in_order else None


def _index_shapes(buffer: Value, axis: int) -> tuple[object, ...]:
    return buffer.shape[:axis], (*buffer.shape[:axis], 1)


def _counts_along(indices: Value, axis: int, buffer: Value) -> bool:
    counter = indices.behind(ops.Broadcast)
    along_axis = tuple(buffer.shape[axis] if i == axis else 1 for i in range(indices.rank))
    return (1,) * (indices.rank - counter.rank) + counter.shape == along_axis and shaping.counts_up(counter)
