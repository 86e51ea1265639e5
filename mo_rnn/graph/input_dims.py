"""The last step before writing: each `InputDims` becomes arithmetic on the shapes of the model's inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import ops
from ..types import dims
from .builder import Builder
from .graph import Graph, Node, Origin, Value

_SMALL_FACTOR = 16


class _Verbatim(Builder):
    """A builder that folds only identities. Full folding would turn the arithmetic back into an `InputDims`."""

    def fold(self, op: ops.Op, inputs: Sequence[Value | None], types: Sequence[Any]) -> tuple[Value, ...] | None:
        return tuple(inputs[:1]) if op.is_identity(types[0], *(x.type for x in inputs if x)) else None  # type: ignore[arg-type]

    def add_all(self, op: ops.Op, *operands: Any) -> tuple[Value, ...]:
        if isinstance(op, ops.FloorDivide):  # the runtime's own integer division rounds toward zero
            a, divisor = map(self.const, operands)
            if not all(x.scalar is not None and dims.at_most(0, x.scalar) for x in (a, divisor)):
                a = self.add(ops.Subtract(), a, self.add(ops.FloorMod(), a, divisor))
            return super().add_all(ops.Divide(), a, divisor)
        return super().add_all(op, *operands)

    def spell(self, dim: dims.Dim, like: Sequence[Value]) -> Value:
        ratio = dims.as_ratio(dims.as_atom(dim))
        if ratio and abs(ratio.factor) > _SMALL_FACTOR:
            return self._resampled(ratio, like)
        if ratio and ratio.factor == 1 and (plainer := _plainer(ratio)) != dim:
            return self.spell(plainer, like)
        return super().spell(dim, like)

    def _resampled(self, ratio: dims.Ratio, like: Sequence[Value]) -> Value:
        """A length such as T * 16000 // 44100 divides first, since the product may pass 32 bits."""
        common = math.gcd(ratio.factor, ratio.divisor)
        factor, offset, divisor = ratio.factor // common, ratio.offset // common, ratio.divisor // common
        with self:
            size = self.spell(ratio.size, like)
            whole = self.add(ops.FloorDivide(), size, divisor)
            return whole * factor + self.add(ops.FloorDivide(), (size - whole * divisor) * factor + offset, divisor)


def _plainer(ratio: dims.Ratio) -> dims.Dim:
    """The length behind strided windows in fewer ops: by one division, and of a number that is never negative."""
    inner = dims.as_ratio(dims.as_atom(ratio.size))
    if inner and inner.factor == 1:
        return (inner.size + inner.offset + ratio.offset * inner.divisor) // (inner.divisor * ratio.divisor)
    whole = min(ratio.offset, 0) // ratio.divisor
    return (ratio.size + ratio.offset - whole * ratio.divisor) // ratio.divisor + whole


def spell_input_dims(graph: Graph) -> None:
    _hoist_out_of_bodies(graph)
    _spell(graph, _input_dims(graph))


def _spell(graph: Graph, nodes: Sequence[Node]) -> None:
    b = _Verbatim(graph, Origin("shapes"))
    for node in nodes:
        vector = b.concat([b.spell(dim, graph.inputs) for dim in node.op.dims], 0)
        shaped = b.squeeze(vector, 0) if not node.op.shape else b.reshape(vector, node.op.shape)
        graph.rewire({node.output: b.cast(shaped, node.op.dtype)})
    graph.prune()


def _input_dims(graph: Graph) -> list[Node]:
    return [node for node in graph.ordered() if isinstance(node.op, ops.InputDims)]


def _follows_from(sizes: dims.Shape, inputs: Sequence[Value]) -> bool:
    at_hand = {dims.as_atom(dim) for x in inputs for dim in x.shape}
    return all(symbol in at_hand for size in sizes for symbol in dims.symbols(size))


def _hoist_out_of_bodies(graph: Graph) -> None:
    """Passes each body's `InputDims` in from outside, as further invariants.

    A branch computes those that follow from its own inputs by itself, so they cost nothing when it is not taken.
    """
    for holder in graph.ordered():
        for body in holder.op.bodies:
            _hoist_out_of_bodies(body)
            if isinstance(holder.op, ops.If):
                _spell(body, [node for node in _input_dims(body) if _follows_from(node.op.dims, body.inputs)])
        for op in dict.fromkeys(node.op for body in holder.op.bodies for node in _input_dims(body)):
            graph.set_inputs(holder, (*holder.inputs, Builder(graph, holder.origin).add(op)))
            for body in holder.op.bodies:
                parameter = body.add_input(op.infer())
                if inner := body.find(op, ()):
                    body.rewire({inner.output: parameter})
                    body.prune([inner])
