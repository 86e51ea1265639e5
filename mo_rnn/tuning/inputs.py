"""Chooses the inputs to time: the user's own, or else one row of seeded values."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Mapping
from typing import Any

from .. import pipeline
from ..analysis.layers import sequence_axes
from ..analysis.samples import draw_inputs
from ..graph.graph import Graph
from ..options import Options
from ..registration.registry import Registry
from ..types import dims
from ..types.dims import Dim, Shape, Symbol
from ..verify.compiled import Arrays, Compiled
from ..verify.file_model import FileModel
from ..verify.given_arrays import read_given
from ..verify.report import Remarks

_STEPS = 50  # of a sequence of free length; a stream takes one
_LONGEST = 1 << 20


def timed_call(
    source: Any, options: Options, registry: Registry, compiled: Compiled, usual: Mapping[str, Shape]
) -> Arrays:
    """The inputs of the timed call. `usual` holds the shapes for which the IR has a special body, if any."""
    if options.tune_with:
        return read_given(options.tune_with, FileModel(source, options, registry), compiled, Remarks())[0]
    # Stop before the layers are lowered, while they still show which axes are time and which inputs are lengths.
    graph = pipeline.convert(pipeline.load(source, options, registry), options, registry, lambda _: None, "deploy")
    return seeded_call(graph, 1 if compiled.states else _STEPS, usual, seed=0)


def seeded_call(graph: Graph, steps: int, usual: Mapping[str, Shape], seed: int) -> Arrays:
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

    own = [dim for dim in sizes if set(dims.symbols(dim)) == {symbol} and at(2 * _LONGEST, dim) > at(_LONGEST, dim)]
    return bisect.bisect_left(range(_LONGEST), True, lo=1, key=lambda size: all(at(size, x) >= least for x in own))


def _least(size: Dim) -> int:
    return int(dims.bounds(size)[0])
