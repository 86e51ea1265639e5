"""Pairs the layer that writes a state with the one that reads it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...wiring import Node, Scope


def state_edges(scope: Scope) -> list[tuple[Node, Node]]:
    """From each write to its read: those of the scope's variables, and then the back edges of a loop."""
    return variable_edges(scope.nodes) + back_edges(scope)


def variable_edges(nodes: Sequence[Node]) -> list[tuple[Node, Node]]:
    reads = defaultdict(list)
    for node in nodes:
        if node.type == "ReadValue":
            reads[node.attributes.get("variable_id")].append(node)
    return [
        (node, read) for node in nodes if node.type == "Assign" for read in reads[node.attributes.get("variable_id")]
    ]


def back_edges(scope: Scope) -> list[tuple[Node, Node]]:
    pairs = [(scope.by_id.get(result), scope.by_id.get(parameter)) for result, parameter in scope.body.back_edges]
    return [(result, parameter) for result, parameter in pairs if result and parameter]
