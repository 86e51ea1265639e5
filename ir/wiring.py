"""Layers that know their neighbours. What a damaged file leaves dangling is simply not wired."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .document import Body, Layer, Link, Network, Port
from .element_types import BY_PRECISION


class Source(NamedTuple):
    """The output that an input reads."""

    node: Node
    port: Port


class Node:
    """A `layer` in its `scope`. `sources` follows the layer's inputs, and `bodies` its bodies."""

    def __init__(self, layer: Layer, scope: Scope) -> None:
        self.layer, self.scope = layer, scope
        self.name, self.type, self.attributes = layer.name, layer.type, layer.attributes
        self.sources: list[Source | None] = [None] * len(layer.inputs)
        self.users: list[Node] = []
        self.bodies = [Scope(body.network, self, body) for body in layer.bodies]

    def producer(self, index: int) -> Node | None:
        source = self.sources[index] if index < len(self.sources) else None
        return source.node if source else None

    def producers(self) -> list[Node]:
        return [source.node for source in self.sources if source]

    def __repr__(self) -> str:
        return f'layer "{self.name}" ({self.type})'


class Scope:
    """The wired layers of the model, or of one `body` of the layer `owner`."""

    def __init__(self, network: Network, owner: Node | None = None, body: Body | None = None) -> None:
        self.owner, self.body = owner, body or Body("", network, (), ())
        self.nodes = [Node(layer, self) for layer in network.layers]
        self.by_id = {node.layer.id: node for node in self.nodes}
        self.type_counts = Counter(node.type for node in self.nodes)
        self.links: dict[int, Link] = {link.layer: link for link in self.body.inputs}
        self.carried = {parameter: result for result, parameter in self.body.back_edges}
        outputs = {(node.layer.id, port.id): Source(node, port) for node in self.nodes for port in node.layer.outputs}
        inputs = {
            (node.layer.id, port.id): i for node in self.by_id.values() for i, port in enumerate(node.layer.inputs)
        }
        self.loose_edges = []  # those that lack an end, or lead to an input that has an edge already
        for edge in network.edges:
            source, index = outputs.get(edge[:2]), inputs.get(edge[2:])
            if source is None or index is None or self.by_id[edge.to_layer].sources[index]:
                self.loose_edges.append(edge)
            else:
                self.by_id[edge.to_layer].sources[index] = source
                source.node.users.append(self.by_id[edge.to_layer])
        self.ordered = _in_order(self.nodes)

    def of_type(self, *types: str) -> list[Node]:
        return [node for node in self.nodes if node.type in types]

    def with_bodies(self) -> Iterator[Scope]:
        """Itself, and then the scopes within it."""
        yield self
        for node in self.nodes:
            for body in node.bodies:
                yield from body.with_bodies()

    def varies(self, parameter: Node) -> bool:
        """Whether a body's Parameter is a state, a slice or the counter, and so changes from step to step."""
        link = self.links.get(parameter.layer.id)
        return link is None or link.port < 0 or "axis" in link.attributes or link.layer in self.carried

    def argument(self, parameter: Node) -> Node | None:
        """The outer layer whose output a body's Parameter always holds."""
        if self.owner is None or self.varies(parameter):
            return None
        return self.owner.producer(self.links[parameter.layer.id].port)


def _in_order(nodes: list[Node]) -> list[Node]:
    """Each node after its producers. Those on a cycle, or behind one, are left out."""
    waiting = {node: len(node.producers()) for node in nodes}
    ordered = [node for node in nodes if not waiting[node]]
    for node in ordered:
        for user in node.users:
            waiting[user] -= 1
            if not waiting[user]:
                ordered.append(user)
    return ordered


def element_type(port: Port) -> str:
    return BY_PRECISION[port.precision].name if port.precision in BY_PRECISION else port.precision.lower()


def show_type(port: Port) -> str:
    return f"{element_type(port)}[{','.join('?' if dim < 0 else str(dim) for dim in port.dims)}]"
