"""Finds the tensors whose steps are read one by one, as a traced Python loop reads them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from .. import ops
from ..graph.graph import Graph, Node, Value
from ..types.dims import Dim

FEWEST_STEPS = 3  # of a chain


class Picks(NamedTuple):
    """`nodes` each read one step of `x` along `axis`. They start at one end, and leave no gap."""

    x: Value
    axis: int
    nodes: list[Node]


def step_picks(graph: Graph, from_end: bool = False) -> Iterator[Picks]:
    taken: dict[tuple[Value, int], dict[Dim | None, Node]] = {}
    for node in graph.all_nodes():
        if isinstance(node.op, ops.Gather) or takes_one_step(node):
            taken.setdefault((node.inputs[0], node.op.axis), {})[node.inputs[1].scalar] = node
    for (x, axis), nodes in taken.items():
        positions = itertools.count(-1, -1) if from_end else itertools.count()
        if len(steps := list(itertools.takewhile(nodes.__contains__, positions))) >= FEWEST_STEPS:
            yield Picks(x, axis, [nodes[step] for step in steps])


def takes_one_step(node: Node) -> bool:
    """Whether the node is a Slice such as `x[t : t + 1]`, at a fixed t."""
    if not isinstance(node.op, ops.Slice):
        return False
    start, stop = (x.scalar for x in node.inputs[1:])
    return isinstance(start, int) and isinstance(stop, int) and (stop >= 1 << 30 if start == -1 else stop == start + 1)
