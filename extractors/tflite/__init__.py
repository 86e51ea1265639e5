"""TensorFlow Lite (LiteRT) flatbuffers."""

from __future__ import annotations

from pathlib import Path

from mo_rnn.plugin import Options, SourceModel, front_end

IDENTIFIER = b"TFL3"


def recognises(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(8)[4:] == IDENTIFIER or path.suffix.lower() in (".tflite", ".lite")


@front_end("tflite", recognises=recognises)
def load(path: Path, options: Options) -> SourceModel:
    from .loader import load_model

    return load_model(path, options.signature)
