"""What the IR's files are called."""

from __future__ import annotations

import os
from pathlib import Path


def default_name(model: Path) -> str:
    """The model's name when none is given: a folder's name, or a file's without its last extension."""
    return (os.path.basename(os.path.abspath(model)) if os.path.isdir(model) else model.stem) or "model"


def folder_and_name(destination: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Splits a destination such as "ir/asr.xml" or "ir/asr". For "ir/" or an existing folder, the name is None."""
    path = Path(destination)
    if os.fspath(destination).endswith(("/", os.sep)) or os.path.isdir(path):
        return path, None
    return path.parent, path.stem if path.suffix.lower() == ".xml" else path.name
