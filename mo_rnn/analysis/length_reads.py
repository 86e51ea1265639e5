"""Refuses a stream that computes with its length or with a step's position. Both would restart at each chunk."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum

from .. import ops
from ..graph.graph import Graph, Node, Value
from ..graph.substitution import substituted
from ..library import shaping
from ..types import dims
from ..types.dims import Dim
from .constants import all_equal
from .stream_refusals import COUNTS, refusal


class _Holds(Enum):
    """What a tensor holds, if it is computed from the length and from no data."""

    LENGTH = "numbers that follow from the length"
    POSITIONS = "0, 1, 2 and so on, one for each step"


def check_length_unread(graph: Graph, time_axes: Iterable[tuple[str, int]]) -> None:
    """Refuses the first node at which the length or a position meets the data.

    The length may still shape tensors and bound loops, and positions may be compared with lengths that a call gives.
    """
    shapes = {node.op.name: node.output.shape for node in graph.parameters}
    symbols = [symbol for name, axis in time_axes for symbol in dims.symbols(shapes[name][axis])]
    with_steps = {symbol: dims.unknown(symbol.name, low=1, of_input=True) for symbol in symbols}
    graph = substituted(graph, with_steps)  # tests for an empty sequence fold away, and so do not count
    lengths = {symbol for dim in with_steps.values() for symbol in dims.symbols(dim)}
    _Reads(lengths).visit(graph, {}, {*graph.inputs, *(node.output for node in graph.reads.values())})


class _Reads:
    def __init__(self, lengths: set[dims.Symbol]) -> None:
        self.lengths = lengths

    def _mentions(self, sizes: Iterable[Dim] | None) -> bool:
        return any(symbol in self.lengths for size in sizes or () for symbol in dims.symbols(size))

    def visit(self, graph: Graph, holds: dict[Value, _Holds], data: set[Value]) -> None:
        """Extends `holds` through the graph, and likewise `data`, the tensors that depend on the inputs' values."""
        for node in graph.ordered():
            reading = [
                port for port, x in enumerate(node.inputs) if x in holds and not self._is_harmless(node, port, holds)
            ]
            has_data = any(x in data for x in node.inputs) and not isinstance(node.op, ops.ShapeOf)
            if node.op.bodies:
                self._visit_bodies(node, holds, data)
                reading = [port for port in reading if port < node.op.control_inputs]
            moved_sizes = node.output.type.content if isinstance(node.op, ops.Movement) else None
            if moved_sizes and not self._mentions(moved_sizes):
                reading = []  # it picks other sizes out of a shape
            if reading and (has_data or not node.outputs):
                raise refusal(node if node.outputs else node.inputs[0].node, COUNTS)
            for output in node.outputs:
                if has_data:
                    data.add(output)
                elif reading or self._mentions(output.type.content):
                    is_range = shaping.counts_up(output) or (
                        isinstance(node.op, ops.Convert | ops.Reshaping | ops.Transpose | ops.Broadcast | ops.Tile)
                        and holds.get(node.inputs[0]) is _Holds.POSITIONS
                    )
                    holds[output] = _Holds.POSITIONS if is_range else _Holds.LENGTH

    def _is_harmless(self, node: Node, port: int, holds: Mapping[Value, _Holds]) -> bool:
        """Whether the node uses the input at `port` in a way that gives the same result in chunks."""
        op, inputs = node.op, node.inputs
        match op:
            case ops.Reshape() | ops.Broadcast() | ops.Tile() | ops.Require():
                return port == 1
            case ops.Slice() | ops.Gather():  # the proof of causality checks which steps these take
                return port > 0 and self._mentions([inputs[0].shape[op.axis]])
            case ops.Loop():
                return port == 0 and op.sequences > 0
            case ops.RNNSequence():
                return ops.Ports._fields[port] == "lengths" and all_equal(
                    inputs[port], inputs[0].shape[op.sequence_dim]
                )
            case ops.Less() | ops.LessEqual() | ops.Minimum():
                other = inputs[1 - port]
                expected = _Holds.LENGTH if isinstance(op, ops.Minimum) else _Holds.POSITIONS
                return other not in holds and holds[inputs[port]] is expected and _is_lengths(other)
        return isinstance(op, ops.ShapeOf)

    def _visit_bodies(self, node: Node, holds: dict[Value, _Holds], data: set[Value]) -> None:
        is_loop = isinstance(node.op, ops.Loop)
        for body in node.op.bodies:
            pairs = list(zip(body.inputs[is_loop:], node.inputs[node.op.control_inputs :]))
            inner = {own: holds[outer] for own, outer in pairs if outer in holds}
            if is_loop and node.inputs[0] in holds:
                inner[body.inputs[0]] = _Holds.POSITIONS
            self.visit(body, inner, {own for own, outer in pairs if outer not in holds})


def _is_lengths(x: Value) -> bool:
    """Whether `x` may be lengths that the caller gives: an input, perhaps moved, cast or clamped."""
    x = x.behind(ops.Movement | ops.Convert)
    return isinstance(x.node.op, ops.Parameter | ops.Minimum | ops.Maximum)
