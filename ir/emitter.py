"""Writes a finished graph as IR v11."""

from __future__ import annotations

from pathlib import Path

from mo_rnn.graph import Graph
from mo_rnn.options import Options
from mo_rnn.registry import emitter

from .translation import translate
from .weights import Progress
from .writer import to_xml


@emitter("ir")
def emit(graph: Graph, xml_path: Path, options: Options, progress: Progress | None = None) -> None:
    """Writes `xml_path` and the .bin beside it."""
    document, weights = translate(graph, options.model_name)
    xml_path.parent.mkdir(parents=True, exist_ok=True)
    with xml_path.with_suffix(".bin").open("wb") as file:
        weights.write(file, progress)
    xml_path.write_bytes(to_xml(document))
