"""Makes up inputs for an IR: one row, at the sizes that it is likely to be used with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from mo_rnn.plugin import USUAL_STEPS, ConversionError, Graph, convert_source, dims, seeded_call, sequence_axes

from ...model import Model
from ...wiring import Node

Shapes: TypeAlias = Mapping[int, tuple[int, ...]]  # by the position of their input

_EQUAL_SIZE = 8


def made_up_calls(model: Model, parameters: list[Node], given: Shapes) -> Iterator[list[np.ndarray]]:
    """The likeliest call first. Some free sizes may have to agree, so the second call makes them all equal."""
    equal = {**_with_free_sizes(parameters, _EQUAL_SIZE), **given}
    try:
        # mo_rnn's own reading of the IR tells which axes are time, and which integers are ids or lengths.
        graph = convert_source(model.path, "deploy")
    except ConversionError:  # the runtime has ops that mo_rnn lacks
        for shapes in ({**_with_free_sizes(parameters, 1), **given}, equal):
            yield [np.ones(shapes[position]) for position in range(len(parameters))]
        return
    steps = 1 if model.top.of_type("ReadValue") else USUAL_STEPS
    likeliest = _seeded(graph, steps, given)
    if hidden := _shapes_with_hidden_time(graph, likeliest, steps):
        likeliest = _seeded(graph, steps, {**hidden, **given})
    yield likeliest
    yield _seeded(graph, steps, equal)


def _with_free_sizes(parameters: list[Node], size: int) -> Shapes:
    return dict(enumerate(tuple(size if dim < 0 else dim for dim in x.layer.outputs[0].dims) for x in parameters))


def _seeded(graph: Graph, steps: int, shapes: Shapes) -> list[np.ndarray]:
    named = {node.op.name: shapes[position] for position, node in enumerate(graph.parameters) if position in shapes}
    return list(seeded_call(graph, steps, named, seed=0).values())


def _shapes_with_hidden_time(graph: Graph, call: list[np.ndarray], steps: int) -> Shapes:
    """A layer that stops after the longest row has a number of steps that no shape tells.

    Its batch still shows. So where an input has two free axes and one of them is that batch, the other is time.
    """
    sequences = [sequence for node in graph.all_nodes() for sequence in sequence_axes(node)]
    beside_time = [dim for x, time in sequences for axis, dim in enumerate(x.shape) if axis != time]
    batches = {symbol for dim in beside_time for symbol in dims.symbols(dim)}
    shapes = {}
    for position, (x, array) in enumerate(zip(graph.inputs, call)):
        free = [axis for axis, dim in enumerate(x.shape) if not isinstance(dim, int)]
        others = [axis for axis in free if batches.isdisjoint(dims.symbols(x.shape[axis]))]
        if len(free) == 2 and len(others) == 1 and array.shape[others[0]] == 1:
            length = int(min(steps, dims.bounds(x.shape[others[0]])[1]))
            shapes[position] = tuple(length if axis in others else size for axis, size in enumerate(array.shape))
    return shapes
