"""Reads a .params file: a list of arrays, and then their names."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any

from mo_rnn.plugin import MappedFile, ModelError, Stored, UnsupportedError

DTYPES = ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")  # by MXNet's type flag

_LIST_MAGIC = 0x112
_LONG_SHAPE_MAGIC, _STORAGE_TYPE_MAGIC, _NUMPY_SHAPE_MAGIC = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DENSE, _ROW_SPARSE = 0, 1
_MOST_RANK = 32


def read_params(path: Path) -> dict[str, Stored]:
    reader = _Reader(MappedFile(path))
    magic, _, count = reader.unpack("3Q")
    if magic != _LIST_MAGIC:
        raise ModelError(f"{path.name} is not an MXNet parameter file")
    arrays = [reader.array() for _ in range(count)]
    if reader.number("Q") != count:
        raise ModelError(f"{path.name} does not name its arrays", hint="Use save_checkpoint or HybridBlock.export.")
    names = [reader.name().removeprefix("arg:").removeprefix("aux:") for _ in arrays]
    return {name: array for name, array in zip(names, arrays) if array}


class _Reader:
    def __init__(self, file: MappedFile) -> None:
        self.file, self.position = file, 0

    def damaged(self) -> ModelError:
        return ModelError(f"{self.file.path.name} is truncated or damaged at byte {self.position:,}")

    def unpack(self, layout: str) -> tuple[Any, ...]:
        try:
            values = struct.unpack_from(f"<{layout}", self.file.data, self.position)
        except struct.error:
            raise self.damaged() from None
        self.position += struct.calcsize(f"<{layout}")
        return values

    def number(self, layout: str) -> int:
        return self.unpack(layout)[0]

    def name(self) -> str:
        return self.unpack(f"{self.number('Q')}s")[0].decode(errors="replace")

    def shape(self, rank: int, element: str = "q") -> tuple[int, ...]:
        if not 0 <= rank <= _MOST_RANK or min(shape := self.unpack(f"{rank}{element}"), default=1) < 1:
            raise self.damaged()
        return shape

    def array(self) -> Stored | None:
        """None for an array that was never given a shape."""
        magic = self.number("I")
        storage = self.number("i") if magic in (_STORAGE_TYPE_MAGIC, _NUMPY_SHAPE_MAGIC) else _DENSE
        stored_shape = None if storage == _DENSE else self.shape(self.number("i"))
        # In the oldest files the rank stands in place of the magic number.
        shape = self.shape(magic, "I") if magic < _LONG_SHAPE_MAGIC else self.shape(self.number("i"))
        if not shape and magic != _NUMPY_SHAPE_MAGIC:
            return None
        _device, _device_number, type_flag = self.unpack("3i")
        if not 0 <= type_flag < len(DTYPES):
            raise UnsupportedError(f"{self.file.path.name} holds an array of the unsupported type {type_flag}")
        if storage == _DENSE:
            return self.data(DTYPES[type_flag], shape)
        if storage != _ROW_SPARSE or stored_shape != shape:
            raise UnsupportedError(
                f"{self.file.path.name} holds a sparse array", hint="Save it again after tostype('default')."
            )
        self.unpack("iiq")  # the type and shape of the row numbers, which are all there and in order
        rows = self.data(DTYPES[type_flag], shape)
        self.data("int64", shape[:1])
        return rows

    def data(self, dtype: str, shape: tuple[int, ...]) -> Stored:
        tensor = self.file.tensor(self.position, dtype, shape)
        self.position += tensor.nbytes
        return tensor
