"""Tiny layers that do not depend on each other become one, with block-diagonal weights.

A step of such a layer costs a kernel little more than its overhead, so the wider layer is almost free.
"""

from __future__ import annotations

import itertools
from collections.abc import Container, Hashable, Iterator, Sequence

from mo_rnn.plugin import Builder, Graph, Node, Options, Origin, Value, cells, ops, replacer

from . import native

_MOST_UNITS = 32
_MOST_FEATURES = 64


@replacer(Graph, phase="back", target="cpu")
def merge_sibling_layers(graph: Graph, options: Options) -> None:
    for siblings in _siblings(graph, named=dict(options.forms)):
        for team in _teams(siblings):
            name = " + ".join(dict.fromkeys(node.origin.name for node in team))
            with Builder(graph, Origin(name, team[0].origin.op_type)) as b:
                graph.rewire(_merged(b, team))
            graph.prune(team)
    for body in (body for node in graph.ordered() if isinstance(node.op, ops.If) for body in node.op.bodies):
        merge_sibling_layers(body, options)


def _siblings(graph: Graph, named: Container[str]) -> list[list[Node]]:
    """Layers of one kind, batch and length. Of two with equally many layers before them, neither needs the other.

    A layer that is `named` in `--forms` must keep its name, so it joins only its own other direction.
    """
    depths: dict[Node, int] = {}
    groups: dict[Hashable, list[Node]] = {}
    for node in graph.ordered():
        is_layer = isinstance(node.op, ops.RNNSequence)
        depths[node] = max((depths[x.node] for x in node.inputs if x), default=0) + is_layer
        if is_layer and _is_tiny_and_plain(node):
            x, cell = node.inputs[0], node.op.cell.replace(hidden_size=0)
            name = node.origin.name if node.origin.name in named else ""
            groups.setdefault((name, depths[node], cell, node.op.gate_order, x.dtype, x.shape[:2]), []).append(node)
    return list(groups.values())


def _is_tiny_and_plain(node: Node) -> bool:
    ports = ops.Ports(*node.inputs)
    if ports.lengths or ports.mask or ports.projection or native.obstacles(node.op, ports):
        return False
    has_fixed_shapes = all(x.type.is_static for x in ports if x) and 0 not in ports.x.shape
    return has_fixed_shapes and ports.x.shape[2] <= _MOST_FEATURES


def _teams(siblings: Sequence[Node]) -> Iterator[list[Node]]:
    teams: list[list[Node]] = [[]]
    for node in siblings:
        if sum(member.op.cell.hidden_size for member in (*teams[-1], node)) > _MOST_UNITS:
            teams.append([])
        teams[-1].append(node)
    return (team for team in teams if len(team) > 1)


def _merged(b: Builder, team: Sequence[Node]) -> dict[Value, Value]:
    """The merged layer runs forward. A reverse member reads and writes its steps backwards."""
    members = [ops.Ports(*node.inputs) for node in team]
    units = [node.op.cell.hidden_size for node in team]

    def in_own_direction(node: Node, steps: Value) -> Value:
        return b.reverse(steps, 1) if node.op.direction == "reverse" else steps

    def by_gate(stacked: Sequence[Value]) -> Value:
        rows = [cells.gate_rows(b, node.op, x) for node, x in zip(team, stacked)]
        return b.concat([own[gate] for gate in team[0].op.gate_order for own in rows], 0)

    def bias(name: str) -> Value:
        return by_gate([getattr(ports, name) or b.full(ports.w.shape[:1], 0, ports.w.dtype) for ports in members])

    states = [cells.initial_states(b, node.op, ports, b.dim(ports.x, 0)) for node, ports in zip(team, members)]
    outputs = b.add_all(
        team[0].op.replace(cell=team[0].op.cell.replace(hidden_size=sum(units)), direction="forward"),
        *ops.Ports(
            b.concat([in_own_direction(node, ports.x) for node, ports in zip(team, members)], 2),
            by_gate(_side_by_side(b, [ports.w for ports in members])),
            by_gate(_side_by_side(b, [ports.r for ports in members])),
            bias("bias"),
            bias("recurrent_bias"),
            *(b.concat(parts, 1) for parts in zip(*states)),
        ),
    )
    replacements: dict[Value, Value] = {}
    for node, (y, *finals) in zip(team, zip(*(b.split(output, units, -1) for output in outputs))):
        replacements.update(zip(node.outputs, [in_own_direction(node, y), *finals]))
    return replacements


def _side_by_side(b: Builder, matrices: Sequence[Value]) -> list[Value]:
    """Each with zero columns in the places of the others."""
    ends = list(itertools.accumulate(matrix.type.static_shape[1] for matrix in matrices))
    return [b.pad_axis(matrix, 1, start, ends[-1] - end) for matrix, start, end in zip(matrices, [0, *ends], ends)]
