"""The user's own inputs and answers, from the .npz file or the dict of `--verify_with`."""

from __future__ import annotations

from pathlib import Path

from ..errors import OptionError
from ..options import NamedArrays
from ..types.array_file import read_arrays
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
