"""One call of a model with seeded inputs, at the sizes that it is likely to be used with."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Mapping

import numpy as np

from ..graph.graph import Graph
from ..types import dims
from ..types.dims import Dim, Shape, Symbol
from .layers import sequence_axes
from .samples import draw_inputs

USUAL_STEPS = 50  # of a sequence of free length; a stream takes one
_LONGEST = 1 << 20


def seeded_call(graph: Graph, steps: int, usual: Mapping[str, Shape], seed: int) -> dict[str, np.ndarray]:
    """Draws one row of inputs with that many `steps`. The graph's layers must not be lowered yet."""
    sizes = _sizes(graph, steps)
    for node in graph.parameters:
        pairs = zip(node.output.shape, usual.get(node.op.name, ()))
        sizes |= {symbol: _least(size) for dim, size in pairs for symbol in dims.symbols(dim)}
    return {node.op.name: array for node, array in zip(graph.parameters, draw_inputs(graph, sizes, seed))}


def _sizes(graph: Graph, steps: int) -> dict[Symbol, int]:
    """Gives each free size the least value at which the layers take `steps` steps and no tensor is empty."""
    nodes, sizes = graph.all_nodes(), {}
    lengths = [x.shape[axis] for node in nodes for x, axis in sequence_axes(node)]
    shapes = {dim for node in nodes for x in node.outputs for dim in x.shape}
    for symbol in (symbol for x in graph.inputs for dim in x.shape for symbol in dims.symbols(dim)):
        size = max(_first_size(symbol, lengths, steps), _first_size(symbol, shapes, 1))
        sizes[symbol] = int(min(max(size, symbol.low), symbol.high))
    return sizes


def _first_size(symbol: Symbol, sizes: Iterable[Dim], least: int) -> int:
    """The smallest positive value of `symbol` at which all `sizes` that grow with it alone reach `least`."""

    def at(size: int, dim: Dim) -> int:
        return _least(dims.substitute(dim, {symbol: size}))

    sizes = {dims.as_given_by(symbol, dim) for dim in sizes}
    own = [dim for dim in sizes if set(dims.symbols(dim)) == {symbol} and at(2 * _LONGEST, dim) > at(_LONGEST, dim)]
    return bisect.bisect_left(range(_LONGEST), True, lo=1, key=lambda size: all(at(size, x) >= least for x in own))


def _least(size: Dim) -> int:
    return int(dims.bounds(size)[0])
