"""TensorFlow: GraphDefs, meta graphs with their checkpoints, and SavedModels."""

import re
from pathlib import Path

from mo_rnn.plugin import Options, SourceModel, front_end

SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt")

_SUFFIXES = (".pb", ".pbtxt", ".meta", ".index", ".graphdef")
_ONNX_START = rb"\x08[^\x01]"  # a SavedModel starts with the same field, but with version 1
_GRAPH_START = rb"(?s)\n[\x80-\xff]*.\n.[\w./-]+\x12.(Placeholder|Const)"


def recognises(path: Path) -> bool:
    if path.is_dir():
        return any((path / name).is_file() for name in SAVED_MODEL_NAMES)
    with path.open("rb") as file:
        head = file.read(256)
    if path.suffix.lower() in _SUFFIXES:
        return not re.match(_ONNX_START, head)
    return bool(re.match(_GRAPH_START, head))


@front_end("tf", recognises=recognises)
def load(path: Path, options: Options) -> SourceModel:
    from .model import read_model

    return read_model(path, options)
