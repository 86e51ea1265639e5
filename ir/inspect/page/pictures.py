"""The picture of one scope: which layers have a box, where it is, and which edges join the boxes."""

from __future__ import annotations

from collections.abc import Container

from ...model import Model
from ...wiring import Node, Scope
from ..checks import cycles
from ..report import Report
from .arrangement import lay_out
from .states import state_edges


def picture(model: Model, scope: Scope, damaged: Container[Node]) -> Report:
    indices = model.indices
    ordered = dict.fromkeys([*scope.ordered, *scope.nodes])  # the second adds those on a cycle, and behind one
    nodes = [node for node in ordered if not _shows_in_readers(node, damaged)]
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


def _shows_in_readers(node: Node, damaged: Container[Node]) -> bool:
    """Whether it is a sound constant that some layer reads, or the Convert that unpacks one. These have no box."""
    is_unpacking = node.type == "Convert" and len(node.sources) == 1
    constant = node.producer(0) if is_unpacking else node
    if constant is None or constant.type != "Const" or constant.sources or constant.bodies or node.bodies:
        return False
    return bool(node.users) and node not in damaged and constant not in damaged
