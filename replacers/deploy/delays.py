"""Gives every delay one spelling: steps are put in front first, and dropped at the end afterwards.

A model may drop the last steps first, as `concat(zeros, x[:-1])` does. In a stream, the next chunk needs those steps.
"""

from __future__ import annotations

from collections.abc import Mapping

from mo_rnn.plugin import Builder, Graph, Node, Place, Value, needs_memory, ops, passage


def delay_to_reorder(graph: Graph, time: Mapping[Value, Place]) -> dict[Value, Value] | None:
    """Finds a delay that drops its steps first, and rebuilds it. Returns the replacement, or None if there is none."""
    for node in graph.ordered():
        for port, x in enumerate(node.inputs):
            if x in time and not node.op.bodies and needs_memory(effect := passage(node, port, time[x]).effect):
                is_padding = isinstance(effect, ops.Shifted) and not effect.reach and effect.after == 0
                if is_padding and (found := _shortened(x, time)):
                    return _reordered(node, *found, time[node.output].axis)
    return None


def _shortened(x: Value, time: Mapping[Value, Place]) -> tuple[list[Node], int] | None:
    """Looks back from `x`, through stepwise ops, for a Slice that drops the last steps.

    Returns that Slice followed by those ops, and the number of steps dropped.
    """
    chain: list[Node] = []
    while len(timed := [port for port, y in enumerate(x.node.inputs) if y in time]) == 1 and not x.node.op.bodies:
        node, source = x.node, x.node.inputs[timed[0]]
        effect, _, along, _ = passage(node, timed[0], time[source])
        chain.insert(0, node)
        if isinstance(node.op, ops.Slice) and isinstance(effect, ops.Shifted) and effect.before == 0:
            return chain, -effect.after
        spells_the_length = isinstance(node.op, ops.Reshape | ops.Broadcast) or len(along) > 1
        if effect is not ops.Effect.KEPT or spells_the_length:
            return None
        x = source
    return None


def _reordered(padding: Node, chain: list[Node], dropped: int, axis: int) -> dict[Value, Value]:
    with Builder(padding.graph, padding.origin) as b:
        cut, *stepwise = chain
        copies = {x: x for node in (*stepwise, padding) for x in node.inputs if x and x.node not in chain}
        copies[cut.output] = cut.inputs[0]
        for node in (*stepwise, padding):
            b.origin = node.origin
            copies.update(zip(node.outputs, b.add_all(node.op, *(x and copies[x] for x in node.inputs))))
        return {padding.output: b.slice(copies[padding.output], axis, 0, -dropped)}
