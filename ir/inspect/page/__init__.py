"""One self-contained HTML page with a picture of the graph. Python lays it out and words it; the scripts draw it."""

from __future__ import annotations

import json
from pathlib import Path
from string import Template

from ...model import Model
from ..report import Report
from .layers import describe_layers
from .overview import overview
from .pictures import picture

# They become one script, in this order.
_SCRIPTS = (
    "elements",
    "model",
    "picture",
    "viewport",
    "details",
    "summary",
    "search",
    "navigation",
    "keyboard",
    "main",
)


def to_html(model: Model, summary: Report) -> str:
    """In the page's data, a layer is known by its index in `model.layers`, and a scope by its index in "scopes"."""
    scopes = {scope: index for index, scope in enumerate(model.top.with_bodies())}
    damaged = {model.layers[x["layer_index"]] for x in summary["problems"] if x["layer_index"] is not None}
    data = {
        "summary": overview(model, summary),
        "layers": describe_layers(model, scopes, summary),
        "scopes": [picture(model, scope, damaged) for scope in scopes],
    }
    return Template(_text("page.html")).substitute(
        style=_text("page.css"),
        script="\n".join(_text(f"{name}.js") for name in _SCRIPTS),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # so that no name can end the element
    )


def _text(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
