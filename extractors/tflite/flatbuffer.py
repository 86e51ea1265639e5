"""Reads FlatBuffers tables in place. Unlike generated readers, it checks that every offset stays inside the file."""

from __future__ import annotations

import struct
from mmap import mmap
from typing import Any

from mo_rnn.plugin import ModelError

DAMAGED = "it is not a valid TFLite model: the file is truncated or damaged"


class Table:
    """Fields are addressed by slot: their place in the schema's table. Kinds are `struct` format characters."""

    def __init__(self, data: mmap, reference: int) -> None:
        """The table that the offset at `reference` points to."""
        self.data = data
        self.start = self._follow(reference)
        vtable = self.start - self._read("i", self.start)[0]
        slots = self._read("H", vtable)[0] // 2 - 2
        self.offsets = self._read("H", vtable + 4, slots)

    def has(self, slot: int) -> bool:
        return slot < len(self.offsets) and self.offsets[slot] != 0

    def number(self, slot: int, kind: str) -> Any:
        """0 where the field is left out."""
        return self._read(kind, self.start + self.offsets[slot])[0] if self.has(slot) else 0

    def span(self, slot: int) -> tuple[int, int]:
        """Where a vector's items start in the file, and how many there are."""
        if not self.has(slot):
            return 0, 0
        vector = self._follow(self.start + self.offsets[slot])
        (count,) = self._read("I", vector)
        self._check(vector + 4, count)
        return vector + 4, count

    def numbers(self, slot: int, kind: str) -> tuple[Any, ...]:
        return self._read(kind, *self.span(slot))

    def raw(self, slot: int) -> bytes:
        start, count = self.span(slot)
        return self.data[start : start + count]

    def text(self, slot: int) -> str:
        return self.raw(slot).decode(errors="replace")

    def table(self, slot: int) -> Table | None:
        return Table(self.data, self.start + self.offsets[slot]) if self.has(slot) else None

    def tables(self, slot: int) -> list[Table]:
        start, count = self.span(slot)
        return [Table(self.data, start + 4 * index) for index in range(count)]

    def _follow(self, reference: int) -> int:
        return reference + self._read("I", reference)[0]

    def _read(self, kind: str, position: int, count: int = 1) -> tuple[Any, ...]:
        self._check(position, count * struct.calcsize(kind))
        return struct.unpack_from(f"<{count}{kind}", self.data, position)

    def _check(self, position: int, size: int) -> None:
        if not 0 <= position <= position + size <= len(self.data):
            raise ModelError(DAMAGED)


def item(items: Any, index: int, what: str) -> Any:
    """`items[index]`, for an index that the file gives."""
    if not 0 <= index < len(items):
        raise ModelError(f"it refers to {what} {index}, but has only {len(items)}: the file is damaged")
    return items[index]
