"""A small convolution becomes a Gather of its windows and one MatMul.

The runtime's convolution takes microseconds to start, and it reorders its input and its output.
"""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np

from mo_rnn.plugin import F32, I32, Builder, Node, Value, layers, ops, replacer

from . import costs

Places: TypeAlias = np.ndarray  # [positions, taps]: which position of the input a tap reads; -1 for padding

MOST_POSITIONS = 160
_MOST_POSITIONS_OF_FREE_ROWS = 8  # a convolution wastes most on rows this short
_MOST_WEIGHTS = 1 << 20
_START, _START_OF_TRANSPOSED, _START_OF_FREE_ROWS = 3.0, 8.0, 0.0
_SLOWER = 1.3  # than a MatMul of the same work, for so few positions


@replacer(ops.Convolution, ops.GroupConvolution, ops.TransposedConvolution, phase="back", target="cpu")
def convolve_by_product(b: Builder, node: Node) -> Value | None:
    (x, weights), y = node.inputs, node.output
    if x.dtype != F32 or not weights.constant or weights.type.size > _MOST_WEIGHTS:
        return None
    if not all(isinstance(size, int) and size > 0 for size in x.shape[1:] + y.shape[1:]) or x.shape[0] == 0:
        return None
    rows, positions = x.shape[0], math.prod(_space(y))
    if positions * rows > MOST_POSITIONS if isinstance(rows, int) else positions > _MOST_POSITIONS_OF_FREE_ROWS:
        return None

    places = _places(node)
    taps = np.flatnonzero((places >= 0).any(0))  # the others see only padding
    filters = _filters(b, node)
    if not taps.size or not _pays(node, filters, places[:, taps]):
        return None
    windows, filters = _windows(b, x, places[:, taps]), b.gather(filters, taps, axis=2)
    if _is_depthwise(filters):
        product = b.reduce(ops.ReduceSum, windows * b.transpose(b.squeeze(filters, (1, 3))), 2)
    else:
        matrix = _block_diagonal(b, filters)
        product = b.reshape(windows, [-1, positions, matrix.shape[1]]) @ b.transpose(matrix)
    return b.move_axis(b.reshape(product, [-1, *y.shape[2:], y.shape[1]]), -1, 1)


@replacer(ops.Convolution, phase="back", target="cpu")
def convolve_points_by_product(b: Builder, node: Node) -> Value | None:
    """A kernel of one tap, on a tensor whose channels were last, needs no Transpose at any size."""
    op, (x, weights) = node.op, node.inputs
    turned = x.behind(ops.Elementwise, lambda step: len(step.inputs) == 1).made_by(ops.Transpose)
    if not weights.constant or not turned or turned.order[1] != x.rank - 1:
        return None
    if {*weights.shape[2:], *op.strides} != {1} or any(op.pads_begin + op.pads_end):
        return None
    return b.move_axis(layers.linear(b, b.move_axis(x, 1, -1), b.reshape(weights, weights.shape[:2])), -1, 1)


def _space(x: Value) -> tuple[int, ...]:
    return x.type.with_dim(0, 1).static_shape[2:]


def _places(node: Node) -> Places:
    op, (x, weights) = node.op, node.inputs
    space = _space(x)
    kernel = weights.shape[-len(space) :]
    places = np.zeros((1, 1), int)
    for axis, (before, _) in enumerate(op.pads(space, kernel)):
        outputs, taps = np.arange(_space(node.output)[axis])[:, None], np.arange(kernel[axis]) * op.dilations[axis]
        if isinstance(op, ops.TransposedConvolution):
            read, rest = np.divmod(outputs + before - taps, op.strides[axis])
            read[rest != 0] = -1
        else:
            read = outputs * op.strides[axis] + taps - before
        earlier, own = places[:, None, :, None], read[None, :, None, :]
        is_inside = (earlier >= 0) & (own >= 0) & (own < space[axis])
        places = np.where(is_inside, earlier * space[axis] + own, -1).reshape(len(places) * len(read), -1)
    return places


def _filters(b: Builder, node: Node) -> Value:
    """[groups, outputs of a group, taps, inputs of a group]."""
    weights = node.inputs[1]
    grouped = b.unsqueeze(weights, 0) if weights.rank == node.output.rank else weights
    flat = b.reshape(grouped, [*grouped.shape[:3], -1])
    return b.transpose(flat, (0, 2, 3, 1) if isinstance(node.op, ops.TransposedConvolution) else (0, 1, 3, 2))


def _is_depthwise(filters: Value) -> bool:
    return filters.shape[0] != 1 and filters.shape[1] == filters.shape[3] == 1


def _pays(node: Node, filters: Value, places: Places) -> bool:
    """Groups cost more as one matrix, and so does a stride that a transposed convolution skips."""
    (rows, channels, *_), outputs = node.inputs[0].shape, node.output.shape[1]
    is_slow = isinstance(node.op, ops.TransposedConvolution) and max(node.op.strides) > 1
    start = (_START_OF_TRANSPOSED if is_slow else _START) if isinstance(rows, int) else _START_OF_FREE_ROWS
    positions, taps = len(places) * costs.typical(rows, costs.SEVERAL_ROWS), places.shape[1]
    gathering = 0 if taps == 1 else costs.gather(positions * taps, channels)
    if _is_depthwise(filters):
        return gathering + costs.gather(positions * taps, channels) < start
    convolving = start + _SLOWER * costs.product(positions, costs.typical(filters.type.size))
    return gathering + costs.product(positions, outputs * taps * channels) < convolving


def _windows(b: Builder, x: Value, places: Places) -> Value:
    """[rows, positions, taps, channels]."""
    positions = math.prod(_space(x))
    steps = b.reshape(b.move_axis(x, 1, -1), [-1, positions, x.shape[1]])
    if np.array_equal(places.ravel(), np.arange(positions)):
        return b.reshape(steps, [-1, *places.shape, x.shape[1]])
    if (places < 0).any():
        steps = b.pad_axis(steps, 1, 0, 1)
    return b.gather(steps, np.where(places < 0, positions, places).astype(I32), axis=1)


def _block_diagonal(b: Builder, filters: Value) -> Value:
    """[outputs, taps * inputs], with zeros where an output does not read an input."""
    groups, outputs, _, inputs = filters.type.static_shape
    blocks = [
        b.pad_axis(block, 2, index * inputs, (groups - 1 - index) * inputs)
        for index, block in enumerate(b.unstack(filters, 0))
    ]
    return b.reshape(b.concat(blocks, 0), [groups * outputs, -1])
