"""OpenVINO 2024 compares integers, chooses among them and takes their absolute values in float32.

That rounds from 2**24 on. Sums, products and maxima are exact, so they stand in where the numbers may be that large.
"""

from __future__ import annotations

from collections.abc import Mapping

from mo_rnn.plugin import Builder, Graph, Node, Options, Value, ops, replacer

from ..back.reach import Reach, respell
from ..back.wide_inputs import size_by_use
from ..back.wide_integers import POSSIBLE, magnitudes
from .copies import copy_of
from .integer_arithmetic import EXACT_IN_FLOAT, has_32_bits

_BOUNDING = ops.Minimum | ops.Maximum


@replacer(Graph, phase="legalize", at_end=True)
def choose_large_integers_exactly(graph: Graph, options: Options) -> None:
    """It runs last, since checks and other workarounds add such ops too."""
    reach = Reach(graph)
    nodes = reach.of_kind(ops.Select, ops.Abs, ops.Equal, ops.Less, ops.LessEqual)
    nodes += filter(_may_become_clamp, reach.of_kind(ops.Minimum, ops.Maximum))
    nodes = [node for node in nodes if has_32_bits(node.inputs[-1].dtype)]
    sizes = magnitudes(reach, POSSIBLE) if nodes else {}
    respell([node for node in nodes if _may_round(reach, node, sizes)], _by_arithmetic)


def _may_become_clamp(node: Node) -> bool:
    """The runtime fuses two constant bounds into one op, which computes in float32 too."""
    bounds = [node, *(x.node for x in node.inputs if x.made_by(_BOUNDING))]
    return sum(any(x.constant for x in bound.inputs) for bound in bounds) > 1


def _may_round(reach: Reach, node: Node, sizes: Mapping[Value, float]) -> bool:
    """Rounding keeps the order of a large number and a small one."""
    if isinstance(node.op, ops.Predicate):
        return all(sizes[x] >= EXACT_IN_FLOAT and not size_by_use(reach, x) for x in node.inputs)
    return sizes[node.output] >= EXACT_IN_FLOAT and not size_by_use(reach, node.output)


def _by_arithmetic(b: Builder, node: Node) -> Value:
    if isinstance(node.op, ops.Select):
        # The runtime would move a Broadcast behind the product, and lose a size of 0.
        condition, then, otherwise = (copy_of(b, x) if x.made_by(ops.Broadcast) else x for x in node.inputs)
        # From `1 - condition` the runtime would make a negated constant, which may not fit.
        return then * b.cast(condition, then.dtype) + otherwise * b.cast(b.add(ops.LogicalNot(), condition), then.dtype)
    if isinstance(node.op, _BOUNDING):
        return b.add(node.op, *(copy_of(b, x) if x.made_by(_BOUNDING) else x for x in node.inputs))
    if isinstance(node.op, ops.Abs):
        (x,) = node.inputs
        return x if x.dtype.kind == "u" else b.add(ops.Maximum(), x, -x)
    x, y = node.inputs
    if isinstance(node.op, ops.Equal):
        return _are_equal(b, x, y)
    larger = b.add(ops.Maximum(), x, y)
    return (
        b.add(ops.LogicalNot(), _are_equal(b, larger, x)) if isinstance(node.op, ops.Less) else _are_equal(b, larger, y)
    )


def _are_equal(b: Builder, x: Value, y: Value) -> Value:
    """A difference may wrap round, but never to 0."""
    return b.add(ops.Equal(), x - y, 0)
