"""Copies a graph with other dimensions in place of some of its inputs' symbols."""

from __future__ import annotations

from collections.abc import Mapping

from .. import ops
from ..types import dims
from ..types.dims import Dim, Symbol
from ..types.tensor_type import TensorType
from . import control, folding
from .builder import Builder, Operand
from .graph import Graph, Origin, Value


class Substituting(Builder):
    """A builder that replaces symbols by `sizes` in each `InputDims` that it adds."""

    def __init__(self, graph: Graph, origin: Origin | None = None, parent: Substituting | None = None) -> None:
        super().__init__(graph, origin, parent)
        self.sizes: Mapping[Symbol, Dim] = parent.sizes if parent else {}

    @classmethod
    def like(cls, b: Builder, sizes: Mapping[Symbol, Dim]) -> Substituting:
        """A builder that adds to the same graph as `b`, and shares its parent and its captured values."""
        twin = cls(b.graph, b.origin)
        twin.parent, twin.captured, twin.nesting, twin.sizes = b.parent, b.captured, b.nesting, sizes
        return twin

    def add_all(self, op: ops.Op, *operands: Operand | None) -> tuple[Value, ...]:
        if isinstance(op, ops.InputDims):
            op = folding.dims_op(with_sizes(op.infer(), self.sizes))
        return super().add_all(op, *operands)


def substituted(graph: Graph, sizes: Mapping[Symbol, Dim]) -> Graph:
    copy = Graph()
    with Substituting(copy) as b:
        b.sizes = sizes
        inputs = [copy.add_input(with_sizes(x.output.type, sizes), x.op.name, x.op.aliases) for x in graph.parameters]
        for result, value in zip(graph.results, control.inline(b, graph, inputs)):
            copy.add_output(value, result.op.name, result.op.aliases)
    copy.prune()
    return copy


def with_sizes(x: TensorType, sizes: Mapping[Symbol, Dim]) -> TensorType:
    content = x.content and tuple(dims.substitute(dim, sizes) for dim in x.content)
    return x._replace(shape=tuple(dims.substitute(dim, sizes) for dim in x.shape), content=content)
