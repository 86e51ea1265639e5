"""The ONNX front end."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mo_rnn.plugin import Options, SourceModel, front_end

if TYPE_CHECKING:
    from onnx import ModelProto


@front_end("onnx", recognises=lambda path: path.suffix.lower() == ".onnx")
def load(source: Path | ModelProto, options: Options) -> SourceModel:
    from .loader import load_file, load_message

    return load_file(source) if isinstance(source, Path) else load_message(source)
