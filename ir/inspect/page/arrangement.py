"""Lays a graph out in rows, top to bottom."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import networkx as nx
from fast_sugiyama import from_edges

Point: TypeAlias = tuple[int, int]
Pair: TypeAlias = tuple[int, int]

_COLUMN, _ROW = 222, 92
# Layered layout takes far more than linear time, so a large graph is cut into bands, one below the other.
_BAND_BOXES = 300
_BAND_EDGES = 600


class Arrangement(NamedTuple):
    """Where each box is, and the points that each routed edge passes."""

    points: dict[int, Point]
    bends: dict[Pair, list[Point]]


def lay_out(count: int, edges: list[Pair]) -> Arrangement:
    """The boxes are the numbers below `count`. An edge that closes a cycle gets no route."""
    needs: nx.DiGraph[int] = nx.DiGraph()
    needs.add_nodes_from(reversed(range(count)))
    needs.add_edges_from((b, a) for a, b in edges)
    order = list(nx.dfs_postorder_nodes(needs))  # each box shortly before the first that needs it

    whole, top = Arrangement({}, {}), 0
    for start in range(0, count, _BAND_BOXES):
        band = {box: place for place, box in enumerate(order[start : start + _BAND_BOXES])}
        inner = [(a, b) for b in band for a in needs[b] if a in band and band[a] < band[b]]
        left = _add_joined(whole, inner[:_BAND_EDGES], top)
        for row, box in enumerate([box for box in band if box not in whole.points]):
            whole.points[box] = (left, top + row * _ROW)
        top = max(whole.points[box][1] for box in band) + _ROW
    return whole


def _add_joined(whole: Arrangement, edges: list[Pair], top: int) -> int:
    """Adds the boxes that `edges` join, with unconnected parts side by side. Returns the width that they take."""
    # The library numbers bends on from the count of the boxes that it knows, so it must be given no higher number.
    boxes = list(dict.fromkeys(end for edge in edges for end in edge))
    numbers = {box: number for number, box in enumerate(boxes)}
    parts = from_edges(
        [(numbers[a], numbers[b]) for a, b in edges],
        vertex_spacing=_COLUMN,
        dummy_vertices=True,
        dummy_size=0.15,
        ranking_type="minimize",
    )
    left = 0
    for positions, width, height, segments in parts:
        at = {
            int(number): (left + round(x), top + round((height - y) * _ROW / _COLUMN)) for number, (x, y) in positions
        }
        whole.points.update((boxes[number], point) for number, point in at.items() if number < len(boxes))
        steps = [(int(start), int(end)) for start, end in segments or ()]
        following = dict(steps)
        for start, end in (step for step in steps if step[0] < len(boxes)):
            passed = []
            while end >= len(boxes):
                passed.append(at[end])
                end = following[end]
            whole.bends[boxes[start], boxes[end]] = passed
        left += round(width) + _COLUMN
    return left
