"""Fixed-point rounding, and finding the weights that are quantised or could be."""

from __future__ import annotations

from typing import NamedTuple

from .. import ops
from ..graph.builder import Builder
from ..graph.graph import Graph, Node, Value
from ..types.tensor import Derived, Tensor
from ..types.tensor_type import F32

_FEWEST_WEIGHTS = 1 << 12


def count_steps(b: Builder, x: Value, steps: ops.Steps) -> Value:
    """Quantises `x`: divides it by the step size, rounds, and saturates. The result is still a float.

    After a product, halves go to the even step, as in LiteRT's default kernels. The runtime can fuse only that.
    """
    source = x.behind(ops.Add | ops.Relu | ops.Clamp | ops.Reshaping | ops.Transpose).node.op
    is_product = isinstance(source, ops.MatMul | ops.Convolution | ops.GroupConvolution)
    mode = "half_to_even" if is_product else "half_away_from_zero"
    rounded = b.add(ops.Round(mode), x / steps.size if steps.size else x * 0)
    return b.add(ops.Clamp(float(steps.low), float(steps.high)), rounded)


def has_8_bits(weights: Tensor | None) -> bool:
    """Whether the weights are dequantised from 8-bit integers, and at most rearranged afterwards."""
    if not isinstance(weights, Derived):
        return False
    if isinstance(weights.op, ops.Dequantize):
        return weights.inputs[0].dtype.itemsize == 1
    return isinstance(weights.op, ops.Movement) and all(map(has_8_bits, weights.inputs[: weights.op.data_inputs]))


def weights_of(node: Node) -> list[Tensor]:
    """The constant float matrices or filters of a recurrent layer, a dense layer, a convolution or a lookup."""
    match node.op:
        case ops.RNNSequence():
            weights = node.inputs[1:3]
        case ops.Convolution() | ops.GroupConvolution() | ops.TransposedConvolution():
            weights = node.inputs[1:]
        case ops.MatMul() if node.inputs[1].rank == 2:
            weights = node.inputs[1:]
        case ops.Gather(axis=0, batch_dims=0) if node.inputs[0].rank == 2:
            weights = node.inputs[:1]
        case _:
            return []
    return [x.constant for x in weights] if all(x.constant and x.dtype == F32 for x in weights) else []


class Layer(NamedTuple):
    """The nodes that are compressed together, and their weights as an ordered set."""

    nodes: list[Node]
    weights: dict[Tensor, None]


def layers_with_weights(graph: Graph) -> dict[str, Layer]:
    """The layers with enough weights to compress, by source node name. Nodes that share weights are one layer."""
    layers: dict[str, Layer] = {}
    names: dict[Tensor, str] = {}
    for node in graph.all_nodes():
        weights = weights_of(node)
        if sum(matrix.size for matrix in weights) >= _FEWEST_WEIGHTS:
            layer = layers.setdefault(names.setdefault(weights[-1], node.origin.name), Layer([], {}))
            layer.nodes.append(node)
            layer.weights.update(dict.fromkeys(weights))
    return layers
