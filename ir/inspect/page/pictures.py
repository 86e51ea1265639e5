"""The picture of one scope: which layers have a box, where it is, and which edges join the boxes."""

from __future__ import annotations

from collections.abc import Container

from ...model import Model
from ...wiring import Node, Scope
from ..checks import cycles
from ..report import Report
from .arrangement import lay_out
from .states import state_edges


def picture(model: Model, scope: Scope, damaged: Container[int]) -> Report:
    """A constant has a box only if it is `damaged`, or if no layer reads it. The others show in their readers."""
    indices = model.indices
    ordered = dict.fromkeys([*scope.ordered, *scope.nodes])  # the second adds those on a cycle, and behind one
    nodes = [
        node for node in ordered if node.type != "Const" or node.sources or not node.users or indices[node] in damaged
    ]
    numbers = {node: number for number, node in enumerate(nodes)}
    pairs = dict.fromkeys((x, node) for node in nodes for x in node.producers() if x in numbers)
    points, bends = lay_out(len(nodes), [(numbers[a], numbers[b]) for a, b in pairs])
    cycle_of = {node: number for number, cycle in enumerate(cycles(scope)) for node in cycle}

    def edge(start: Node, end: Node, kind: str) -> Report:
        passed = bends.get((numbers[start], numbers[end]), []) if kind != "state" else []
        return {"from": indices[start], "to": indices[end], "kind": kind, "bends": passed}

    edges = [edge(a, b, "cycle" if a in cycle_of and cycle_of[a] == cycle_of.get(b) else "data") for a, b in pairs]
    edges += [edge(a, b, "state") for a, b in state_edges(scope) if a in numbers and b in numbers]
    return {
        "owner": indices[scope.owner] if scope.owner else None,
        "branch": scope.body.branch,
        "size": len(scope.nodes),
        "boxes": [{"layer": indices[node], "at": points[numbers[node]]} for node in nodes],
        "edges": edges,
    }
