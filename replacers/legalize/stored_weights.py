"""Which way round a product reads its weights. The runtime repacks them either way."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from mo_rnn.plugin import Builder, Derived, Graph, Node, Options, Stored, Tensor, Value, ops, replacer

from ..back.reach import respell

_SAMPLED_ROWS = 8


class _ByRows(ops.Op):
    """The same matrix. It is written out as it is, however the source has stored or compressed it."""

    def evaluate(self, matrix: np.ndarray) -> np.ndarray:
        return matrix


@replacer(Graph, phase="legalize")
def untie_square_weights(graph: Graph, options: Options) -> None:
    """OpenVINO 2024 and 2026 cache repacked weights by address and shape, across all bodies.

    A square matrix and its transpose would get the same ones. So each is written out by rows, as a constant of its own.
    """
    by_diagonal: dict[bytes, list[tuple[Node, int]]] = {}
    for node in graph.all_nodes():
        for port, x in enumerate(node.inputs if node.op == ops.MatMul() else ()):
            if type(x.node.op) is ops.Const and x.rank >= 2 and x.shape[-1] == x.shape[-2]:
                diagonal = np.diagonal(_corner(x.node.op.tensor), axis1=-2, axis2=-1)
                by_diagonal.setdefault(diagonal.tobytes(), []).append((x.node, port))
    for uses in by_diagonal.values():
        if len({_orientation(constant.op.tensor, port) for constant, port in uses}) > 1:
            respell(dict.fromkeys(constant for constant, _ in uses), _by_rows)


def _orientation(matrix: Tensor, port: int) -> Hashable:
    """Tells a matrix from its transpose. OpenVINO 2024 also transposes one that multiplies from the left."""
    return port, _lies_by_column(matrix), _corner(matrix).tobytes()


def _corner(matrix: Tensor) -> np.ndarray:
    """Its first few rows and columns."""
    counts = [1] * (len(matrix.shape) - 2) + [_SAMPLED_ROWS] * 2
    return matrix.read(tuple(slice(0, min(size, count)) for size, count in zip(matrix.shape, counts)))


def _by_rows(b: Builder, constant: Node) -> Value:
    tensor = constant.op.tensor
    return b.const(Derived(_ByRows(), (tensor,), tensor.dtype, tensor.shape))


@replacer(ops.MatMul, phase="legalize")
def keep_weights_as_stored(b: Builder, node: Node) -> Value | None:
    """Weights that the source holds as [out, in] are copied as they lie."""
    x, weights = node.inputs
    if node.op.transpose_b or weights.rank != 2 or not weights.constant or not _lies_by_column(weights.constant):
        return None
    return b.add(ops.MatMul(transpose_b=True), x, b.transpose(weights))


def _lies_by_column(matrix: Tensor) -> bool:
    if len(matrix.shape) != 2:
        return False
    flipped = False
    while isinstance(matrix, Derived) and len(matrix.inputs[0].shape) == 2:
        if isinstance(matrix.op, _ByRows):
            return flipped
        flipped ^= isinstance(matrix.op, ops.Transpose)
        matrix = matrix.inputs[0]
    if isinstance(matrix, Stored):
        row_stride, column_stride = matrix.view.strides
        flipped ^= abs(row_stride) < abs(column_stride)
    return flipped
