"""Products of 8-bit matrices whose integer sums may pass 2**24, from where the runtime's floats round."""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import (
    I32,
    Builder,
    Dim,
    Graph,
    Node,
    Options,
    UnsupportedError,
    Value,
    dims,
    formulas,
    ops,
    replacer,
)

from .reach import Reach, moves, respell

_PRODUCTS = ops.MatMul | ops.Convolution | ops.GroupConvolution
_LARGEST_FACTOR = 255
_MOST_TERMS = 2**24 // _LARGEST_FACTOR**2


@replacer(Graph, phase="back")
def sum_long_products_in_parts(graph: Graph, options: Options) -> None:
    """A quantised layer casts its sums to floats, which round in the source too. It keeps its one product."""
    reach = Reach(graph)
    casts = [node for node in reach.of_kind(ops.Convert) if node.output.dtype == I32 and _is_long(node.inputs[0])]
    casts = [node for node in casts if stays_integer(reach, node.output)]
    respell([node for node in casts if all(map(_holds_bytes, node.inputs[0].node.inputs))], _in_parts)


def _is_long(sums: Value) -> bool:
    if not isinstance(sums.node.op, _PRODUCTS):
        return False
    terms = _summed_size(sums.node) * _taps(sums.node)
    return not dims.at_most(terms, _MOST_TERMS)


def _summed_size(product: Node) -> Dim:
    """Of the axis that can be cut: a MatMul's inner one, or the channels that a convolution's filter reads."""
    x, weights = product.inputs
    if isinstance(product.op, ops.MatMul):
        return max(x.shape[-1], weights.shape[-2:][0], key=dims.knowledge)
    return weights.shape[1 - x.rank]


def _taps(product: Node) -> Dim:
    x, weights = product.inputs
    return 1 if isinstance(product.op, ops.MatMul) else dims.product(weights.shape[2 - x.rank :])


def stays_integer(reach: Reach, sums: Value) -> bool:
    readers = reach.readers(sums, lambda node, port: moves(node, port) or isinstance(node.op, ops.Add))
    return not all(
        isinstance(node.op, ops.Dequantize | ops.ShapeOf)
        or (isinstance(node.op, ops.Convert) and node.output.dtype.kind == "f")
        for node, _ in readers
    )


def _holds_bytes(x: Value) -> bool:
    """Whether these floats are differences of two bytes."""
    if x.constant:
        return all(np.isin(block, range(-_LARGEST_FACTOR, _LARGEST_FACTOR + 1)).all() for block in x.constant.blocks())
    x = x.behind(ops.Reshaping | ops.Transpose)
    if not x.made_by(ops.Dequantize):
        return False
    steps, scale, _ = x.node.inputs
    return steps.dtype.itemsize == 1 and bool(scale.constant and scale.constant.is_all(1))


def _in_parts(b: Builder, cast: Node) -> Value:
    product = cast.inputs[0].node
    size, taps = _summed_size(product), _taps(product)
    if not (isinstance(size, int) and isinstance(taps, int)):
        raise UnsupportedError(
            "its integer sums have any number of terms, but OpenVINO's are exact only up to 2**24",
            hint="Give the size of the summed axis with --input.",
            node=str(cast.origin),
        )
    if taps > _MOST_TERMS:
        raise UnsupportedError(
            f"its window has {taps} taps, but OpenVINO's sums of bytes are exact only up to {_MOST_TERMS} terms",
            node=str(cast.origin),
        )
    step = _MOST_TERMS // taps
    parts = [_part(b, product, start, min(start + step, size)) for start in range(0, size, step)]
    return formulas.chain(b, ops.Add(), [b.add(cast.op, part) for part in parts])


def _part(b: Builder, product: Node, start: int, stop: int) -> Value:
    """The product over that span of the summed axis."""
    x, weights = product.inputs
    if isinstance(product.op, ops.MatMul):
        return b.slice(x, -1, start, stop) @ b.slice(weights, max(weights.rank - 2, 0), start, stop)
    groups = weights.shape[0] if isinstance(product.op, ops.GroupConvolution) else 1
    channels = b.unsqueeze(b.arange(groups, weights) * b.dim(weights, 1 - x.rank), 1) + np.arange(start, stop)
    return b.add(product.op, b.gather(x, b.reshape(channels, [-1]), 1), b.slice(weights, 1 - x.rank, start, stop))
