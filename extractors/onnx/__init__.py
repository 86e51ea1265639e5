"""The ONNX front end."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from mo_rnn.plugin import Options, SourceModel, front_end

if TYPE_CHECKING:
    from onnx import ModelProto


_MODEL_START = rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]"  # the IR version, then the producer or a later field


def recognises(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(3)
    is_graph_def = head.startswith(b"\n")
    return bool(re.match(_MODEL_START, head)) or (path.suffix.lower() == ".onnx" and not is_graph_def)


@front_end("onnx", recognises=recognises)
def load(source: Path | ModelProto, options: Options) -> SourceModel:
    from .loader import load_file, load_message

    return load_file(source) if isinstance(source, Path) else load_message(source)
