"""Finds the sizes that a file calls free, although a Reshape or a table in it fits just one of them."""

from __future__ import annotations

import bisect
from collections.abc import Collection

from .. import ops
from ..errors import ShapeError
from ..graph.graph import Graph, Node
from ..types import dims
from ..types.dims import Dim, Symbol
from .axes import Flow
from .layers import recurrences, steps_along

LONGEST = 1 << 30


def pinned_sizes(graph: Graph) -> dict[Dim, range]:
    """For each such size of an input, the values that fit. Behind a strided window there are several.

    Tracing leaves such a Reshape wherever the model's code takes its length as a plain number.
    """
    pinned: dict[Dim, range] = {}
    free = {dims.as_atom(size): size for x in graph.inputs for size in x.shape if not isinstance(size, int)}
    for node in graph:
        if isinstance(node.op, ops.Reshape):
            before, after = node.inputs[0].type.size, node.output.type.size
            kept = set(dims.symbols(after))
            lost = set(dims.symbols(before)) - kept
            if len(lost) == 1 and (lost | kept) <= free.keys():
                (symbol,) = lost
                # The sizes that the Reshape keeps, such as the batch, must not matter.
                first, second = (_fitting(before, after, symbol, dict.fromkeys(kept, n)) for n in (1009, 2003))
                if first and first == second and first.stop < LONGEST:
                    pinned[free[symbol]] = first
        elif isinstance(node.op, ops.Elementwise):
            pinned |= _pinned_by_table(node, free.values())
    return pinned


def _pinned_by_table(node: Node, free: Collection[Dim]) -> dict[Dim, range]:
    """The length of a layer's sequence, if the node combines that with a constant for each step, such as positions."""
    pinned = {}
    for x in node.inputs if any(x.constant for x in node.inputs) else ():
        for axis, size in enumerate(x.shape):
            steps = node.output.shape[axis - x.rank]
            if isinstance(steps, int) and size in free:
                places = Flow(x, axis).places
                if any(steps_along(layer, places) for layer in recurrences(node.graph)):
                    pinned[size] = range(steps, steps + 1)
    return pinned


def _fitting(before: Dim, after: Dim, symbol: Symbol, others: dict[Symbol, int]) -> range:
    try:
        size, wanted = dims.substitute(before, others), dims.substitute(after, others)
        return range(first_reaching(size, symbol, wanted), first_reaching(size, symbol, wanted + 1))
    except ShapeError:  # a broadcast ties the sizes together, so they cannot be tried one by one
        return range(0)


def first_reaching(size: Dim, symbol: Symbol, least: Dim) -> int:
    """The smallest value of `symbol` at which `size` reaches `least`."""

    def reaches(number: int) -> bool:
        return dims.at_most(least, dims.substitute(size, {symbol: number}))

    return bisect.bisect_left(range(LONGEST), True, key=reaches)
