"""One self-contained HTML page with a picture of the graph. The layout is made here; page.js only draws it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import TypeAlias

from fast_sugiyama import from_edges

from mo_rnn.errors import UnsupportedError

from .model import Model
from .recurrence import CELLS, LOOPS, SEQUENCES
from .report import Report, outline
from .screens import summary_screen
from .wiring import Node, Scope, show_type

Point: TypeAlias = tuple[int, int]
Pair: TypeAlias = tuple[int, int]

MOST_BOXES = 20_000  # in one picture
_COLUMN, _ROW = 190, 78
_MOST_BENDS = 4000
_SHORT_SPAN = 12
_MOST_BOXES_RANKED_BEST = 3000  # the best ranking takes quadratic time
_SUMMARY_WIDTH = 58


def to_html(model: Model, summary: Report) -> str:
    scopes = {scope: index for index, scope in enumerate(model.top.with_bodies())}
    data = {
        "name": summary["name"],
        "summary": summary_screen(summary, _SUMMARY_WIDTH),
        "problems": summary["problems"],
        "scopes": [_picture(scope, scopes) for scope in scopes],
    }
    page, style, script = (Path(__file__).with_suffix(x).read_text("utf-8") for x in (".html", ".css", ".js"))
    # With no "<" left in the data, no name can end its <script> element.
    return Template(page).substitute(style=style, script=script, data=json.dumps(data).replace("<", "\\u003c"))


def _picture(scope: Scope, scope_numbers: dict[Scope, int]) -> Report:
    """Constants get no box of their own. Layers on a cycle, which only a damaged file has, are left out."""
    nodes = [node for node in scope.ordered if node.type != "Const"]
    if len(nodes) > MOST_BOXES:
        raise UnsupportedError(f"the graph has {len(nodes):,} layers to draw; the limit is {MOST_BOXES:,}")
    numbers = {node: index for index, node in enumerate(nodes)}
    edges = list(dict.fromkeys((numbers[x], numbers[node]) for node in nodes for x in node.producers() if x in numbers))
    routed = _to_route(edges, len(nodes))
    points, bends = _lay_out(routed, len(nodes))
    boxes = [_box(node, points[index], scope_numbers) for index, node in enumerate(nodes)]
    return {
        "title": f"{scope.owner.name} {scope.body.branch}".strip() if scope.owner else "",
        "parent": scope_numbers[scope.owner.scope] if scope.owner else None,
        "boxes": boxes,
        "edges": [{"from": a, "to": b, "bends": bends.get((a, b))} for a, b in edges],
        "stateEdges": [
            {"from": numbers[a], "to": numbers[b]} for a, b in _state_edges(scope) if {a, b} <= numbers.keys()
        ],
    }


def _box(node: Node, point: Point, scope_numbers: dict[Scope, int]) -> Report:
    is_state = node.type in ("ReadValue", "Assign") or node.layer.id in node.scope.carried
    role = "recurrent" if node.type in (*SEQUENCES, *CELLS, *LOOPS) else "state" if is_state else "plain"
    return outline(node) | {
        "at": point,
        "role": "boundary" if role == "plain" and node.type in ("Parameter", "Result") else role,
        "tensor": show_type(node.layer.outputs[0]) if node.layer.outputs else "",
        "bodies": [{"scope": scope_numbers[body], "label": body.body.branch or "body"} for body in node.bodies],
    }


def _state_edges(scope: Scope) -> Iterable[tuple[Node, Node]]:
    reads = {node.attributes.get("variable_id"): node for node in scope.of_type("ReadValue")}
    pairs = [(node, reads.get(node.attributes.get("variable_id"))) for node in scope.of_type("Assign")]
    back = [(scope.by_id.get(result), scope.by_id.get(parameter)) for result, parameter in scope.body.back_edges]
    return [(a, b) for a, b in (*pairs, *back) if a and b]


def _to_route(edges: list[Pair], count: int) -> list[Pair]:
    """An edge costs a bend in each row that it passes, so in an unrolled network the long ones are left to fly."""
    heights = [0] * count
    for a, b in reversed(edges):
        heights[a] = max(heights[a], heights[b] + 1)
    spans = {(a, b): heights[a] - heights[b] - 1 for a, b in edges}
    return edges if sum(spans.values()) <= _MOST_BENDS else [edge for edge in edges if spans[edge] <= _SHORT_SPAN]


def _lay_out(edges: list[Pair], count: int) -> tuple[dict[int, Point], dict[Pair, list[Point]]]:
    """Where each box is, and the points that each edge passes. Parts that no edge joins lie side by side."""
    # The library numbers the bends from the count of the boxes that it knows, so it must be given no higher number.
    joined = list(dict.fromkeys(end for edge in edges for end in edge))
    given = {box: number for number, box in enumerate(joined)}
    parts = from_edges(
        [(given[a], given[b]) for a, b in edges],
        vertex_spacing=_COLUMN,
        dummy_vertices=True,
        dummy_size=0.15,
        ranking_type="minimize" if count <= _MOST_BOXES_RANKED_BEST else "down",
    )
    points: dict[int, Point] = {}
    bends: dict[Pair, list[Point]] = {}
    left = 0
    for positions, width, height, segments in parts:
        at = {number: (left + round(x), round((height - y) * _ROW / _COLUMN)) for number, (x, y) in positions}
        points |= {joined[number]: point for number, point in at.items() if number < len(joined)}
        following = dict(segments or ())
        for start, end in (segment for segment in segments or () if segment[0] < len(joined)):
            passed = []
            while end >= len(joined):
                passed.append(at[end])
                end = following[end]
            bends[joined[start], joined[end]] = passed
        left += round(width) + _COLUMN
    alone = [box for box in range(count) if box not in points]
    return points | {box: (left, row * _ROW) for row, box in enumerate(alone)}, bends
