"""Proves that two graphs compute the same numbers, although their tensors differ in axes of size 1."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Hashable, Sequence

from .. import ops
from ..types import dims
from ..types.dims import Dim, Shape
from ..types.tensor import Tensor
from .graph import Graph, Node, Value

_ALONG_AN_AXIS = (ops.Softmax, ops.LogSoftmax, ops.CumSum, ops.Concat, ops.Slice, ops.Reverse, ops.TopK, ops.Gather)


class Likeness:
    """Gives each tensor a number for how it is computed. Equal numbers mean equal elements, in the same order."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def of_outputs(self, graph: Graph, ones: Collection[Dim] = ()) -> tuple[int, ...]:
        """The numbers of the outputs and the variables, where the sizes `ones` are 1."""
        terms, numbers = _Terms(ones), dict[Value | None, int]({None: -1})
        for node in graph.ordered():
            inputs = [numbers[x] for x in node.inputs]
            if terms.keeps_elements(node):
                numbers[node.output] = inputs[0]
                continue
            if isinstance(node.op, ops.Parameter):
                term: Hashable = graph.captures.get(node.output) or graph.parameters.index(node)
            elif node.op.bodies:
                bodies = tuple(self._of_body(body, ones) for body in node.op.bodies)
                settings = tuple(x for x in node.op.as_dict().values() if not isinstance(x, Graph))
                term = settings, bodies, terms.exact_shapes(node), *inputs
            elif isinstance(node.op, ops.Reshape) and (shape := terms.squeezed(node.output.shape)).count("?") <= 1:
                term = shape, inputs[0]
            else:
                term = terms.of_leaf(node) or (terms.of_op(node), *inputs)
            for value in node.outputs:
                numbers[value] = self._numbers.setdefault((term, value.index, value.dtype), len(self._numbers))
        return tuple(numbers[node.inputs[0]] for node in (*graph.results, *graph.assigns.values()))

    def _of_body(self, body: Graph, ones: Collection[Dim]) -> Hashable:
        """Describes a body. Its inputs are known by position alone, since the node that holds it says what they are."""
        captures, body.captures = body.captures, {}
        try:
            return self.of_outputs(body, ones), tuple(_Terms(ones).shape(x.shape) for x in body.outputs)
        finally:
            body.captures = captures


class _Terms:
    """Describes what a node does without mention of its axes of size 1."""

    def __init__(self, ones: Collection[Dim]) -> None:
        self.ones = ones
        self.symbols: dict[dims.Symbol, Dim] = {
            atom: 1 for size in ones if isinstance(atom := dims.as_atom(size), dims.Symbol)
        }

    def size(self, dim: Dim) -> int | str:
        """A number, the name of an input's size, or "?". Names are used since each extraction makes its own symbols."""
        size = 1 if dim in self.ones else dims.substitute(dim, self.symbols)
        return size if isinstance(size, int) else str(size) if dims.follows_from_inputs(size) else "?"

    def shape(self, shape: Shape) -> tuple[int | str, ...]:
        return tuple(map(self.size, shape))

    def long_axes(self, shape: Shape) -> list[int]:
        return [axis for axis, size in enumerate(self.shape(shape)) if size != 1]

    def squeezed(self, shape: Shape) -> tuple[int | str, ...]:
        return tuple(size for size in self.shape(shape) if size != 1)

    def exact_shapes(self, node: Node) -> Hashable:
        return tuple(x and self.shape(x.shape) for x in node.inputs)

    def keeps_elements(self, node: Node) -> bool:
        op = node.op
        if isinstance(op, ops.Transpose):
            order = [axis for axis in op.order if axis in self.long_axes(node.inputs[0].shape)]
            return order == sorted(order)
        if isinstance(op, ops.Reshaping | ops.Broadcast):
            old, new = self.squeezed(node.inputs[0].shape), self.squeezed(node.output.shape)
            most_unknown = len(new) if isinstance(op, ops.Squeeze | ops.Unsqueeze) else int(isinstance(op, ops.Reshape))
            return old == new and new.count("?") <= most_unknown
        return isinstance(op, ops.Require)

    def of_leaf(self, node: Node) -> Hashable | None:
        if isinstance(node.op, ops.InputDims):
            return self.squeezed(node.op.shape), self.shape(node.op.dims)
        if not isinstance(node.op, ops.Const):
            return None
        return self.squeezed(node.output.shape), node.output.type.content or _digest(node.op.tensor)

    def of_op(self, node: Node) -> Hashable:
        op, shapes = node.op, [x.shape for x in node.inputs if x]
        if isinstance(op, ops.Elementwise):
            return op, tuple(self._places(shape, node.output.shape) for shape in shapes)
        if isinstance(op, ops.MatMul) and len(shapes[1]) == 2:
            return op, self.size(shapes[0][-1]), self.shape(shapes[1])
        if isinstance(op, ops.Transpose):
            return op.ir_type, self._among_long(op.order, shapes[0])
        if isinstance(op, ops.Reduce | ops.MVN):
            return op.ir_type, getattr(op, "eps", 0), self._among_long(op.axes, shapes[0])
        if isinstance(op, _ALONG_AN_AXIS) and not getattr(op, "batch_dims", 0):
            place = len(self.long_axes(shapes[0][: op.axis])), self.size(shapes[0][op.axis])
            return op.replace(axis=0), place
        return op, self.exact_shapes(node)

    def _places(self, operand: Shape, result: Shape) -> tuple[int, ...]:
        """Which of the result's axes an operand spans, counting only those whose size is not 1."""
        return self._among_long([axis + len(result) - len(operand) for axis in self.long_axes(operand)], result)

    def _among_long(self, axes: Sequence[int], shape: Shape) -> tuple[int, ...]:
        long = self.long_axes(shape)
        return tuple(long.index(axis) for axis in axes if axis in long)


def _digest(tensor: Tensor) -> bytes:
    digest = hashlib.sha256()
    for block in tensor.blocks():
        digest.update(block.tobytes())
    return digest.digest()
