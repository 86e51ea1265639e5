"""Spellings of ordinary ops that convert, load or run faster."""

from __future__ import annotations

from mo_rnn.dims import Shape
from mo_rnn.plugin import Builder, Node, Stored, Tensor, Value, ops, replacer
from mo_rnn.tensor import Derived


@replacer(ops.Reshape, phase="legalize")
def reshape_by_constant(b: Builder, node: Node) -> Value | None:
    """With 0 to copy a dimension and -1 for what is left, most targets need no arithmetic on shapes."""
    (x, target), shape = node.inputs, node.output.shape
    if target.constant or 0 in shape:
        return None
    pattern = _pattern(x.shape, shape)
    return None if pattern.count(-1) > 1 else b.add(ops.Reshape(special_zero=True), x, b.vector(pattern))


def _pattern(old: Shape, new: Shape) -> list[int]:
    return [
        dim if isinstance(dim, int) else 0 if old[axis : axis + 1] == (dim,) else -1 for axis, dim in enumerate(new)
    ]


@replacer(ops.MatMul, phase="legalize")
def keep_weights_as_stored(b: Builder, node: Node) -> Value | None:
    """The runtime repacks either form, so weights that the source holds as [out, in] are copied as they lie."""
    x, weights = node.inputs
    if node.op.transpose_b or weights.rank != 2 or not weights.constant or not _lies_by_column(weights.constant):
        return None
    return b.add(ops.MatMul(transpose_b=True), x, b.transpose(weights))


def _lies_by_column(matrix: Tensor) -> bool:
    flipped = False
    while isinstance(matrix, Derived) and len(matrix.inputs[0].shape) == 2:
        flipped ^= isinstance(matrix.op, ops.Transpose)
        matrix = matrix.inputs[0]
    if isinstance(matrix, Stored):
        row_stride, column_stride = matrix.view.strides
        flipped ^= abs(row_stride) < abs(column_stride)
    return flipped
