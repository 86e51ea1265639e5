"""Puts a model that is given as bytes into a temporary file, since front ends and runtimes read files."""

from __future__ import annotations

import io
import re
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import IO

from ..errors import ConversionError, OptionError

# Front ends tell these files by their suffix, so the copy gets the one that fits its first bytes.
_SUFFIXES = (
    (rb"(?s).{4}TFL3", ".tflite"),
    (rb"\x89HDF", ".h5"),
    (rb"(?s)PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights)", ".keras"),
    (rb"\x12\x01\0{6}", ".params"),
    (rb"\s*\{", ".json"),
    (rb"\x08[^\x01]", ".onnx"),
    (rb"\n|\x08\x01|(\s|#.*\n)*(node|library|versions|meta_info_def|graph_def)\s*[:{<]", ".pb"),
)


class ModelCopy:
    """The file at `path` lasts as long as this object. `name` is what an error calls the model."""

    def __init__(self, model: bytes | bytearray | memoryview | IO[bytes]) -> None:
        file = io.BytesIO(model) if isinstance(model, bytes | bytearray | memoryview) else model
        own_name = getattr(file, "name", None)
        named_like = Path(own_name if isinstance(own_name, str) and Path(own_name).suffix else "model")
        self.name = str(named_like) if named_like.suffix else "<bytes>"

        head = _first_bytes(file)
        suffix = next((suffix for pattern, suffix in _SUFFIXES if re.match(pattern, head)), named_like.suffix)
        folder = tempfile.mkdtemp(prefix="mo_rnn_")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder, named_like.stem + suffix)
        with self.path.open("wb") as copy:
            copy.write(head)
            shutil.copyfileobj(file, copy)

    def reword(self, error: ConversionError) -> None:
        """Makes an error speak of the user's bytes, and not of their copy."""
        if error.file == str(self.path):
            error.file = self.name
        if "is missing" in error.cause and not error.hint:
            error.hint = "Bytes hold one file. If the model has several, give its path."


def _first_bytes(file: IO[bytes]) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise OptionError("the model's file is open in text mode", hint='Open it with the mode "rb".')
    return file.read(1024)
