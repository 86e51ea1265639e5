"""Treats one step's tensor as a matrix of [rows, features], whatever axes of size 1 a framework adds to it."""

from __future__ import annotations

from collections.abc import Iterator

from .. import ops
from ..graph.builder import Builder
from ..graph.graph import Node, Value
from ..types import dims


def row_count(value: Value, width: dims.Dim) -> dims.Dim | None:
    """The number of rows, if `value` has at most one batch axis and then `width` features; else None."""
    if len(value.shape) == 2 and value.shape[1] == width:
        return value.shape[0]
    shape = [dim for dim in value.shape if dim != 1]
    if dims.product(shape) == width:
        return 1
    return shape[0] if shape and dims.product(shape[1:]) == width and (width != 1 or value.shape[-1] == 1) else None


def is_view(node: Node) -> bool:
    """Whether the node is a reshape that leaves the rows as they are, such as one that adds axes of size 1."""
    if not isinstance(node.op, ops.Reshaping):
        return False
    before, after = ([dim for dim in value.shape if dim != 1] for value in (node.inputs[0], node.output))
    if before == after:
        return True
    source, result = node.inputs[0], node.output
    width = result.shape[-1] if result.rank else 1
    return source.shape[-1:] == (width,) and None not in (row_count(source, width), row_count(result, width))


def unwrapped(value: Value) -> Value:
    """Looks back through views, and returns the tensor behind them."""
    return value.behind(ops.Reshaping, is_view)


def readers(value: Value) -> Iterator[Node]:
    """The nodes that read the value or a view of it."""
    for user in value.users:
        if is_view(user) and user.inputs[0] is value:
            yield from readers(user.output)
        else:
            yield user


def as_matrix(b: Builder, value: Value, width: dims.Dim) -> Value:
    """Reshapes `value` to [rows, width]."""
    return value if value.shape[1:] == (width,) else b.reshape(value, [-1, width])


def shaped_like(b: Builder, rows: Value, like: Value, leading: int = 0) -> Value:
    """Undoes `as_matrix`: gives `rows` the axes of size 1 that `like` has. The first `leading` axes are left alone."""
    if like.rank == 2:
        return rows
    batch_axes = [axis for axis, dim in enumerate(like.shape[:-1]) if dim != 1]
    if not batch_axes:
        return b.unsqueeze(b.squeeze(rows, leading), range(leading, leading + like.rank - 1))
    return b.unsqueeze(rows, [leading + axis for axis in range(like.rank - 1) if axis != batch_axes[0]])
