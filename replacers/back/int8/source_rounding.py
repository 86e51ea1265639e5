"""Tells where and how a quantised source rounds the operands of a product."""

from __future__ import annotations

from mo_rnn.plugin import F32, I32, Graph, Node, Value, ops, quantized

from ..byte_products import stays_integer
from ..reach import Reach


def rounding_products(graph: Graph) -> list[Node]:
    """The products whose operands the source rounds, and that may therefore take an integer form.

    A product whose sums the model goes on to use as integers is left out. It must be exact, and an integer form may
    round its weights again.
    """
    nodes = [node for node in graph.all_nodes() if _rounds_both_operands(node)]
    if not nodes:
        return []
    reach = Reach(graph)
    casts = [cast for cast in reach.of_kind(ops.Convert) if cast.output.dtype == I32]
    exact = {cast.inputs[0].behind(ops.Movement).node for cast in casts if stays_integer(reach, cast.output)}
    return [node for node in nodes if node not in exact]


def _rounds_both_operands(node: Node) -> bool:
    """Whether the source quantises both the weights and the input. With a float input, it computes in floats."""
    if not isinstance(node.op, ops.RNNSequence | ops.MatMul | ops.Convolution) or not quantized.weights_of(node):
        return False
    x, weights = node.inputs[:2]
    is_between_roundings = not isinstance(node.op, ops.RNNSequence) and _is_dequantized(x.behind(ops.Movement))
    return bool(node.origin.rounding or (is_between_roundings and quantized.has_8_bits(weights.constant)))


def _is_dequantized(x: Value) -> bool:
    """Whether x is dequantised from 8-bit integers, with one scale and one zero point."""
    if not x.made_by(ops.Dequantize):
        return False
    integers, *settings = x.node.inputs
    return integers.dtype.itemsize == 1 and all(y.type.size == 1 for y in settings)


def is_on_fixed_steps(x: Value) -> bool:
    """Whether the source has quantised x with constant parameters. Its range then reproduces the source's levels."""
    x = x.behind(ops.Movement)
    if not x.made_by(ops.Multiply) and not _is_dequantized(x):
        return False
    steps, *settings = x.node.inputs
    steps = steps.behind(ops.Subtract, lambda node: node.inputs[1].constant)
    steps = steps.behind(ops.Convert, lambda node: node.output.dtype == F32)
    is_rounded = steps.dtype.itemsize == 1 or (steps.made_by(ops.Clamp) and steps.node.inputs[0].made_by(ops.Round))
    return bool(is_rounded) and all(y.constant for y in settings)


def has_moving_steps(node: Node) -> bool:
    """Whether the scale or the zero point of a product's input is computed anew at each call."""
    x = node.inputs[0]
    is_padded_by_size = isinstance(node.op, ops.Convolution) and node.op.auto_pad != "explicit"
    if isinstance(node.op, ops.RNNSequence) or is_padded_by_size or not _is_dequantized(x):
        return False
    return not all(y.constant for y in x.node.inputs[1:])
