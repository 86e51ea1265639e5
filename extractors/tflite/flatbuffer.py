"""FlatBuffers tables, read in place by slot, with checks that the file's offsets stay inside it."""

from __future__ import annotations

from collections.abc import Sequence
from mmap import mmap
from typing import Any, TypeVar

import flatbuffers
import numpy as np
from flatbuffers import number_types

from mo_rnn.plugin import ModelError

Item = TypeVar("Item")

_NUMBERS = {
    "bool": number_types.BoolFlags,
    "int8": number_types.Int8Flags,
    "int32": number_types.Int32Flags,
    "uint32": number_types.Uint32Flags,
    "uint64": number_types.Uint64Flags,
    "float32": number_types.Float32Flags,
}
_OFFSET_BYTES = 4


class Table:
    """A slot is a field's place in the schema's table, and a kind the NumPy name of its type."""

    def __init__(self, data: mmap, reference: int) -> None:
        """The table that the offset at `reference` points to."""
        self.data, self._table = data, flatbuffers.table.Table(data, 0)
        self._table.Pos = self._follow(reference)
        vtable = self._within(self._table.Pos - self._table.Get(number_types.SOffsetTFlags, self._table.Pos))
        vtable_bytes = self._table.Get(number_types.VOffsetTFlags, vtable)
        self._within(vtable, vtable_bytes + vtable_bytes % 2)
        self.slots = vtable_bytes // 2 - 2

    def has(self, slot: int) -> bool:
        return self._position(slot) is not None

    def number(self, slot: int, kind: str) -> Any:
        """0 where the field is left out."""
        position, flags = self._position(slot), _NUMBERS[kind]
        return 0 if position is None else self._table.Get(flags, self._within(position, flags.bytewidth))

    def span(self, slot: int, item_bytes: int = 1) -> tuple[int, int]:
        """Where a vector's items start in the file, and how many there are."""
        position = self._position(slot)
        if position is None:
            return 0, 0
        vector = self._follow(position)
        count = self._table.Get(number_types.UOffsetTFlags, vector)
        return self._within(vector + _OFFSET_BYTES, count * item_bytes), count

    def numbers(self, slot: int, kind: str) -> tuple[Any, ...]:
        start, count = self.span(slot, np.dtype(kind).itemsize)
        return tuple(np.frombuffer(self.data, kind, count, start).tolist())

    def raw(self, slot: int) -> bytes:
        start, count = self.span(slot)
        return self.data[start : start + count]

    def text(self, slot: int) -> str:
        return self.raw(slot).decode(errors="replace")

    def table(self, slot: int) -> Table | None:
        position = self._position(slot)
        return None if position is None else Table(self.data, position)

    def tables(self, slot: int) -> list[Table]:
        start, count = self.span(slot, _OFFSET_BYTES)
        return [Table(self.data, start + _OFFSET_BYTES * index) for index in range(count)]

    def _position(self, slot: int) -> int | None:
        offset = slot < self.slots and self._table.Offset(2 * slot + 4)
        return self._table.Pos + offset if offset else None

    def _follow(self, reference: int) -> int:
        return self._within(self._table.Indirect(self._within(reference)))

    def _within(self, position: int, size: int = _OFFSET_BYTES) -> int:
        if not 0 <= position <= len(self.data) - size:
            raise ModelError("it is not a valid TFLite model: the file is truncated or damaged")
        return position


def item(items: Sequence[Item], index: int, what: str) -> Item:
    """`items[index]`, for an index that the file gives."""
    if not 0 <= index < len(items):
        raise ModelError(f"it refers to {what} {index}, but has only {len(items)}: the file is damaged")
    return items[index]
