"""A requirement that is not met spoils every output, so that nobody takes them for an answer.

Making the call fail would not do. On one thread, OpenVINO 2026 hides the error and returns the last call's outputs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mo_rnn.plugin import (
    BOOL,
    I32,
    Builder,
    Graph,
    Node,
    Options,
    Origin,
    UnsupportedError,
    Value,
    all_of,
    only_returned,
    ops,
    replacer,
)

from ..back.reach import respell


@replacer(Graph, phase="legalize")
def spoil_outputs_unless_met(graph: Graph, options: Options) -> None:
    first = next((node for node in graph.all_nodes() if isinstance(node.op, ops.Require)), None)
    if first is None:
        return
    if all(x.dtype == BOOL for x in graph.outputs):
        raise UnsupportedError(
            "it holds only for some inputs, and outputs of bool cannot show that they are others",
            hint="Give the inputs' sizes and types with --input.",
            node=str(first.origin),
        )
    _spoil(graph, graph.results, first.origin)


def _spoil(graph: Graph, results: Sequence[Node], origin: Origin) -> None:
    """Where one If gives all the `results`, each branch spoils its own. One with no requirement pays nothing."""
    holders = [node for node in graph.ordered() if _has_requirement(node)]
    if not holders:
        return
    outputs = [result.inputs[0] for result in results]
    if isinstance(holders[0].op, ops.If) and all(holders == [x.node] and only_returned(x) for x in outputs):
        for body in holders[0].op.bodies:
            _spoil(body, [body.results[x.index] for x in outputs], origin)
        return
    with Builder(graph, origin) as b:
        is_met = _take_conditions(b)
        for result in results:
            x = result.inputs[0]
            if x.dtype != BOOL and 0 not in x.shape:  # the runtime may crash as it computes on an empty one
                marked = b.where(is_met, x, b.const(_mark(x), x.dtype))
                marked.names, x.names = marked.names + x.names, []
                graph.set_inputs(result, (marked,))
    graph.prune()


def _has_requirement(node: Node) -> bool:
    inside = (inner for body in node.op.bodies for inner in body.all_nodes())
    return any(isinstance(own.op, ops.Require) for own in (node, *inside))


def _mark(x: Value) -> float:
    if x.dtype.kind == "f":
        return math.nan
    limits = np.iinfo(x.dtype)
    return max(limits.min, np.iinfo(I32).min) or min(limits.max, np.iinfo(I32).max)


def _take_conditions(b: Builder) -> Value:
    """Removes the requirements of a graph and its bodies. Returns whether all are met."""
    conditions = []
    for node in b.graph.ordered():
        if isinstance(node.op, ops.Require):
            x, condition = node.inputs
            conditions.append(condition)
            respell(_squeezes_after(node), _first_elements)
            b.graph.rewire({node.output: x})
        elif _has_requirement(node):
            conditions.append(_met_in_bodies(b, node))
    return all_of(b, list(dict.fromkeys(conditions))) or b.const(True)


def _squeezes_after(requirement: Node) -> list[Node]:
    return [user for user in requirement.output.users if isinstance(user.op, ops.Squeeze)]


def _first_elements(b: Builder, squeeze: Node) -> Value:
    """Unlike a Squeeze, this does not fail on an axis of another size, so the call reaches its outputs."""
    x = squeeze.inputs[0]
    for axis in reversed(squeeze.op.axes):
        x = b.squeeze(x, axis) if x.shape[axis] == 1 else b.gather(x, 0, axis)
    return x


def _met_in_bodies(b: Builder, holder: Node) -> Value:
    """Each body returns one more tensor, which counts its failures."""
    for body in holder.op.bodies:
        with Builder(body, holder.origin) as inner:
            body.add_output(inner.where(inner.reshape(_take_conditions(inner), [1]), 0.0, 1.0))
        body.prune()
    types = holder.op.infer(*(x and x.type for x in holder.inputs))
    *outputs, failures = b.graph.insert(
        holder.op, holder.inputs, [*(x.type for x in holder.outputs), types[-1]], holder.origin
    ).outputs
    b.graph.rewire(dict(zip(holder.outputs, outputs)))
    counts = b.concat([b.reshape(failures, [-1]), b.const([0.0])], 0)  # a loop may have taken no step
    return b.add(ops.Equal(), b.reduce(ops.ReduceSum, counts, 0), 0)
