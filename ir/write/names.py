"""Chooses the names of layers and tensors."""

from __future__ import annotations

from mo_rnn.plugin import Graph, Node, Value, ops


class LayerNames:
    """Names the layers. Of those from one source node, the chief one takes its name and the others add their type."""

    def __init__(self, graph: Graph) -> None:
        self._chiefs = {node.origin.name: node for node in sorted(graph.all_nodes(), key=_importance)}
        self._last_suffix: dict[str, int] = {}

    def wanted_by(self, node: Node) -> str:
        name = node.origin.name
        return f"{name}/{node.op.ir_type}" if name and (self._chiefs[name] is not node or not node.outputs) else name

    def unique(self, wanted: str) -> str:
        name = wanted
        while name in self._last_suffix:
            self._last_suffix[wanted] += 1
            name = f"{wanted}_{self._last_suffix[wanted]}"
        self._last_suffix[name] = 0
        return name


def _importance(node: Node) -> int:
    """The highest is the chief of its source node. Among equals, the last one is."""
    if isinstance(node.op, ops.Parameter):
        return 4
    if isinstance(node.op, ops.Loop | ops.NativeSequence):
        return 3
    if node.op.bodies:
        return 2
    return 1 if node.inputs and node.outputs else 0


def interface_names(node: Node) -> tuple[str, ...]:
    """The names of a Parameter or a Result."""
    return tuple(dict.fromkeys(name for name in (node.op.name, *node.op.aliases) if name))


def tensor_names(graph: Graph) -> dict[Value, tuple[str, ...]]:
    """The names of each value. An input or an output has only its own. Other values keep the names not yet taken."""
    names: dict[Value, tuple[str, ...]] = {}
    taken: set[str] = set()
    for node, value in zip([*graph.parameters, *graph.results], [*graph.inputs, *graph.outputs]):
        names.setdefault(value, interface_names(node))
        taken.update(interface_names(node))
    for node in graph.ordered():
        for value in node.outputs:
            if value.names and value not in names:
                names[value] = tuple(name for name in dict.fromkeys(value.names) if name and name not in taken)
                taken.update(names[value])
    return names
