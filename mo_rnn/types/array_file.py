"""Reads the arrays that a user gives in an .npz file or in a dict."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import OptionError
from ..options import NamedArrays
from .mapped_file import refuse_lfs_pointer


def read_arrays(given: Path | NamedArrays) -> dict[str, np.ndarray]:
    arrays = (
        _read_file(given) if isinstance(given, Path) else {name: _array(name, x) for name, x in given.arrays.items()}
    )
    if odd := [name for name, array in arrays.items() if array.dtype.kind not in "biuf"]:
        raise OptionError(f"{given.name}: {odd[0]!r} holds no numbers")
    return arrays


def _array(name: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:  # PyTorch raises the last for a tensor with gradients
        raise OptionError(f"cannot read {name!r} as an array: {error}") from None


def _read_file(path: Path) -> dict[str, np.ndarray]:
    refuse_lfs_pointer(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise OptionError(f"cannot read {path} as an .npz file: {error}", hint="Write it with numpy.savez.") from None
