"""Traces a tensor's elements back through the ops that only move them, to the nodes that computed them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..errors import UnsupportedError
from ..graph.builder import known
from ..graph.graph import Graph, Node, Value, ancestors
from ..types import dims
from ..types.dims import Shape


class Sources:
    """Tells where a tensor's elements were computed. It sees into branches, but not into loops."""

    def __init__(self, graph: Graph) -> None:
        branches = (node for node in graph.all_nodes() if isinstance(node.op, ops.If))
        self._outside = {
            inner: outer
            for node in branches
            for body in node.op.bodies
            for inner, outer in zip(body.inputs, node.inputs[1:])
        }

    def of(self, *values: Value) -> set[Value]:
        """The tensors in which the elements of `values` were first computed."""
        return {value for value in self.on_the_way_to(*values) if not self._moved_from(value)}

    def on_the_way_to(self, *values: Value) -> set[Value]:
        """The values, their sources, and every tensor in between."""
        seen, pending = set(values), list(values)
        while pending:
            earlier = self._moved_from(pending.pop())
            pending += [x for x in earlier if x not in seen]
            seen.update(earlier)
        return seen

    def of_initial(self, layer: Node, port: int) -> set[Value]:
        """The sources of a layer's initial state. It also looks through a reset, which masks whole rows by a flag."""
        sources = self.of(*filter(None, layer.inputs[port : port + 1]))
        gates = [x.node for x in sources if isinstance(x.node.op, ops.Multiply | ops.Select)]
        resets = [node for node in gates if any(x.shape[-1:] in ((), (1,)) and not x.constant for x in node.inputs)]
        return sources | self.of(*(x for node in resets for x in node.inputs))

    def _moved_from(self, value: Value) -> Sequence[Value]:
        if isinstance(value.node.op, ops.If):
            return [body.outputs[value.index] for body in value.node.op.bodies]
        return [self._outside[value]] if value in self._outside else moved_inputs(value.node)


def moved_inputs(node: Node) -> Sequence[Value]:
    """The inputs whose elements the node passes on unchanged; none if it computes."""
    op = node.op
    if isinstance(op, ops.Scatter | ops.SetItem):
        return node.inputs[::2]
    return node.inputs[: op.data_inputs] if isinstance(op, ops.Movement | ops.Pad | ops.Convert | ops.Require) else ()


def sizes_at_one(shape: Shape) -> list[Any]:
    """The sizes when every free dimension is 1."""
    return [dims.substitute(dim, dict.fromkeys(dims.symbols(dim), 1)) for dim in shape]


def origins_of_elements(result: Value, source: Value) -> np.ndarray | None:
    """Numbers the elements of `source` from 1, and returns the number that lands in each element of `result`.

    An element that comes from elsewhere gets 0. Every free dimension is taken to be 1. Returns None if the moves depend
    on data, or do not fit that size.
    """

    def setting(x: Value) -> np.ndarray:
        if x.made_by(ops.InputDims):
            return np.reshape(sizes_at_one(x.node.op.dims), x.type.static_shape)
        return np.array(known(x, "a setting"), x.dtype)

    earlier = ancestors([result.node])
    leaves = {x for node in earlier if not moved_inputs(node) for x in node.outputs}
    shape = sizes_at_one(source.shape)
    numbered = {source: np.arange(1.0, 1 + math.prod(shape)).reshape(shape)}
    try:
        for node in ancestors([result.node], leaves) if result not in leaves else ():
            data = moved_inputs(node)
            if not any(x in numbered for x in data):
                continue
            inputs = [
                (numbered[x] if x in numbered else np.zeros(sizes_at_one(x.shape))) if x in data else setting(x)
                for x in node.inputs
            ]
            passes = isinstance(node.op, ops.Convert | ops.Require)
            numbered[node.output] = inputs[0] if passes else node.op.evaluate(*inputs)
    except (UnsupportedError, ValueError, IndexError):
        return None
    return numbered.get(result)
