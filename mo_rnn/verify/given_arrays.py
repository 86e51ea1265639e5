"""The user's own inputs and answers, from the .npz file or the dict of `--verify_with`."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import OptionError
from ..options import NamedArrays
from ..types.mapped_file import refuse_lfs_pointer
from .compiled import Arrays, Compiled
from .file_model import FileModel
from .report import Remarks


def read_given(
    path: Path | NamedArrays, file: FileModel, compiled: Compiled, remarks: Remarks
) -> tuple[Arrays, Arrays]:
    """The IR's inputs, and those expected tensors that the IR has."""
    arrays = {_tensor_named(name, file, compiled): array for name, array in read_arrays(path).items()}
    call = {}
    for port in dict.fromkeys(compiled.inputs.values()):
        name = next((name for name in arrays if name in port.names), None)
        if name is None and compiled.is_exposed_state(port.any_name):
            continue
        if name is None:
            raise OptionError(f"{path.name} has no array for the input {port.any_name!r}, only {list(arrays)}")
        call[name] = arrays.pop(name).astype(port.element_type.to_dtype())
        if not port.partial_shape.compatible(type(port.partial_shape)(call[name].shape)):
            raise OptionError(f"{path.name}: {name!r} is {list(call[name].shape)}, but must be {port.partial_shape}")
    if merged := [name for name in arrays if name not in compiled.tensors]:
        remarks.note(f"Not compared, since the IR has no such tensor: {', '.join(merged)}.")
    return call, {name: array for name, array in arrays.items() if name in compiled.tensors}


def _tensor_named(name: str, file: FileModel, compiled: Compiled) -> str:
    try:
        return file.model.tensor_named(name)
    except OptionError:
        if name in compiled.tensors:
            return name
        raise


def read_arrays(given: Path | NamedArrays) -> Arrays:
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


def _read_file(path: Path) -> Arrays:
    refuse_lfs_pointer(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise OptionError(f"cannot read {path} as an .npz file: {error}", hint="Write it with numpy.savez.") from None
