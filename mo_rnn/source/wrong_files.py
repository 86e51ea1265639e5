"""Says what a file really is when it is not a model: a web page, an archive, a Git LFS pointer and so on."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import ModelError
from ..types.mapped_file import LFS_HINT, LFS_POINTER

_UNPACK = "Unpack it, and convert the model inside."
_EXPORT = "Load it in PyTorch, and save the model with torch.export.save."
_PYTORCH = rb"(?s)PK\x03\x04.{26}([^\0]*/(data\.pkl|\.?data/|code/|extra/)|serialized_exp)|\x80\x02\x8a\x0al\xfc\x9c"
_TEXT_START = rb"(?is)(\xef\xbb\xbf)?\s*"

# A pattern for the file's first bytes, what it then is, and what to do. The first that fits counts.
_KINDS = (
    (rb"\Z", "empty", "Download or export it again."),
    (LFS_POINTER, "a Git LFS pointer, not the data", LFS_HINT),
    (_TEXT_START + rb"<(!doctype html|html)", "an HTML page, not a model", "Download the raw file, not its web page."),
    (_PYTORCH, "a PyTorch file", "Name it .pt, or give --framework torch."),
    (rb"(?s).{8}\{\s*\".*\"data_offsets\"", "a safetensors file, which holds weights but no graph", _EXPORT),
    (rb"\x80[\x02-\x05][\x95c}\](]", "a Python pickle, which holds code", "Export the model from its framework."),
    (rb"\x93NUMPY|(?s:PK\x03\x04.{26})[^\0]*\.npy", "NumPy data, not a model", ""),
    (rb"\x1f\x8b", "gzip-compressed", _UNPACK),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|(?s:.{257})ustar", "an archive", _UNPACK),
    (rb"\0{64}", "all zeros at its start, so it is damaged", "Download or copy it again."),
)


def wrong_file(path: Path, taken_for: str = "") -> ModelError | None:
    """An error that names the file's kind, if its first bytes show that it is not of the format `taken_for`."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(1024)
    if taken_for == "torch" and re.match(_PYTORCH, head):
        return None
    for pattern, kind, hint in _KINDS:
        if re.match(pattern, head):
            return ModelError(f"the file is {kind}", hint=hint)
    if head.startswith(b"PK\x03\x04") and path.suffix.lower() != ".keras":
        return ModelError("the file is a zip archive", hint=_UNPACK)
    return None


def unrecognised(path: Path, formats: list[str]) -> ModelError:
    """The error for a path that no front end recognises."""
    if path.is_dir():
        return ModelError("it is a folder with no saved_model.pb", hint="Give the path of the model's file.")
    return wrong_file(path) or ModelError(
        "neither its extension nor its content is that of a known format",
        hint=f"If it is a model, name its format with --framework: {', '.join(formats)}.",
    )
