"""While, If and Case nodes, cut down to the values that are used.

Exporters thread weights through a loop as variables that never change, and leave in what only gradients need.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from mo_rnn.plugin import ModelError, SourceGraph, SourceNode, UnsupportedError

from .nodes import identity, origin


class Function(NamedTuple):
    graph: SourceGraph
    assigned: Mapping[int, str] = {}  # the last value of each argument that is a variable and gets assigned

    def part(self, arguments: Iterable[int], outputs: Sequence[str]) -> SourceGraph:
        graph = self.graph
        effects = [(output, effect) for _, effect in graph.effects for output in outputs[:1]]
        return SourceGraph(graph.nodes, [graph.inputs[i] for i in arguments], outputs, effects=effects)

    def reads(self, outputs: Iterable[str]) -> set[int]:
        """The positions of the arguments that `outputs` depend on."""
        leaves = set(self.graph.schedule(outputs).leaves)
        return {position for position, x in enumerate(self.graph.inputs) if x.name in leaves}


def while_nodes(node: SourceNode, cond: Function, body: Function, used: Collection[str]) -> list[SourceNode]:
    """A While whose inputs are its `states` and then its invariants, and copies for the outputs that never change."""
    graph = body.graph
    if not len(node.inputs) == len(cond.graph.inputs) == len(graph.inputs) == len(graph.outputs):
        raise ModelError("its condition and its body do not fit its inputs", node=f'node "{node.name}" (While)')
    if cond.assigned:
        raise UnsupportedError("its condition assigns a variable", node=f'node "{node.name}" (While)')
    following = [body.assigned.get(i, output) for i, output in enumerate(graph.outputs)]
    passed = {i for i, x in enumerate(graph.inputs) if origin(graph.producers, following[i]) == x.name}
    outputs = dict(enumerate(node.outputs)) | {i: f"{node.name}:{i}" for i in body.assigned}

    live = cond.reads(cond.graph.outputs) | {i for i, name in outputs.items() if name in used or i in body.assigned}
    pending = live
    while pending := body.reads(following[i] for i in sorted(pending)) - live:
        live |= pending
    states = sorted(live - passed)
    kept = states + sorted(live & passed)

    attributes = {
        "cond": cond.part(kept, cond.graph.outputs),
        "body": body.part(kept, [following[i] for i in states]),
        "_writes": [(place, place) for place, i in enumerate(states) if i in body.assigned],
    }
    done = f"{node.name}:done"  # no tensor, but something for control edges to wait for
    inputs, finals = [node.inputs[i] for i in kept], [*(outputs.get(i) for i in states), done]
    copies = [identity(node.name, node.inputs[i], outputs[i], [done]) for i in sorted(passed) if outputs.get(i)]
    return [node._replace(inputs=inputs, outputs=finals, attributes=attributes), *copies]


def branch_node(node: SourceNode, branches: Sequence[Function], used: Collection[str]) -> SourceNode:
    """An If or a Case. Each variable that a branch assigns is a further output."""
    selector, *arguments = node.inputs
    if any(len(branch.graph.inputs) != len(arguments) for branch in branches):
        raise ModelError("its branches do not fit its inputs", node=f'node "{node.name}" ({node.op_type})')
    count = len(branches[0].graph.outputs)
    ports = [port for port, name in enumerate(node.outputs[:count]) if name in used]
    assigned = sorted({i for branch in branches for i in branch.assigned})
    results = [
        [*(graph.outputs[port] for port in ports), *(last.get(i, graph.inputs[i].name) for i in assigned)]
        for graph, last in branches
    ]
    kept = sorted(set(assigned).union(*(branch.reads(outputs) for branch, outputs in zip(branches, results))))
    attributes = {
        "branches": [branch.part(kept, outputs) for branch, outputs in zip(branches, results)],
        "_writes": [(1 + kept.index(i), len(ports) + place) for place, i in enumerate(assigned)],
    }
    outputs = [*(node.outputs[port] for port in ports), *(f"{node.name}:variable{i}" for i in assigned)]
    inputs = [selector, *(arguments[i] for i in kept)]
    return node._replace(inputs=inputs, outputs=[*outputs, *node.outputs[count:]], attributes=attributes)
