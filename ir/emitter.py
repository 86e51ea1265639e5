"""Writes a finished graph as IR v11."""

from __future__ import annotations

import os
from pathlib import Path

from mo_rnn.plugin import Graph, OptionError, Options, emitter

from .replacement import replacing
from .translation import translate
from .weights import Progress
from .writer import to_xml


@emitter("ir")
def emit(graph: Graph, xml_path: Path, options: Options, progress: Progress | None = None) -> None:
    """Writes `xml_path` and the .bin beside it."""
    document, weights = translate(graph, options.model_name)
    bin_path = xml_path.with_suffix(".bin")
    if os.path.isfile(bin_path) and any(map(bin_path.samefile, weights.source_files())):
        raise OptionError(
            f"the IR would overwrite {bin_path}, which holds the source model's weights",
            hint="Give another --output_dir or --model_name.",
        )
    with replacing(xml_path) as (new_xml, new_bin):
        new_xml.write_bytes(to_xml(document))
        with new_bin.open("wb") as file:
            weights.write(file, progress)
