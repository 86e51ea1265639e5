"""Finds the sizes that a file calls free, although a Reshape in it fits just one of them."""

from __future__ import annotations

import bisect

from .. import ops
from ..graph.graph import Graph
from ..types import dims
from ..types.dims import Dim, Symbol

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
    return pinned


def _fitting(before: Dim, after: Dim, symbol: Symbol, others: dict[Symbol, int]) -> range:
    size, wanted = dims.substitute(before, others), dims.substitute(after, others)
    return range(first_reaching(size, symbol, wanted), first_reaching(size, symbol, wanted + 1))


def first_reaching(size: Dim, symbol: Symbol, least: Dim) -> int:
    """The smallest value of `symbol` at which `size` reaches `least`."""

    def reaches(number: int) -> bool:
        return dims.at_most(least, dims.substitute(size, {symbol: number}))

    return bisect.bisect_left(range(LONGEST), True, key=reaches)
