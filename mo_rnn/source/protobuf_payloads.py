"""Parses a protobuf file without copying its large tensors.

The parser copies every bytes field, and reading the field copies it again. So the wire format is walked first, and
each large payload is swapped for a short note of where it lies in the file.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..errors import ModelError
from ..types.mapped_file import MappedFile
from ..types.tensor import Stored

if TYPE_CHECKING:
    from google.protobuf.message import Message

AnyMessage = TypeVar("AnyMessage", bound="Message")

_LARGE = 1 << 16
_DEEPEST = 100  # the protobuf parser's own limit
# A note is printable, so that it survives in a packed float field. Its mark is random, so that no file can hold one.
_MARK = os.urandom(8).hex().encode()


def parse(kind: type[AnyMessage], file: MappedFile, payload_fields: Collection[str]) -> AnyMessage:
    """Parses `file` as a message of this `kind`, and leaves its large payloads in the file.

    `payload_fields` are full names, such as "onnx.TensorProto.raw_data". Read those fields with `payload_tensor`.
    """
    from google.protobuf.message import DecodeError  # formats without protobuf need not load it

    try:
        stripped = _strip(file.data, 0, len(file.data), kind.DESCRIPTOR, payload_fields, 0)
        file.release()
        return kind.FromString(stripped)
    except (DecodeError, IndexError) as error:
        if "MaxDepth" in str(error):
            raise ModelError("its graphs are nested too deep for protobuf, whose limit is about 30") from None
        raise ModelError(
            f"it is not a valid {kind.__name__}: the file is truncated, damaged or of another format"
        ) from None


def payload_tensor(payload: bytes, file: MappedFile | None, dtype: DTypeLike, shape: Sequence[int]) -> Stored:
    """The tensor in a payload field, whether it was left in the file or not."""
    noted = payload.startswith(_MARK)
    offset, size = (int(payload[16:32], 16), int(payload[32:], 16)) if noted else (0, len(payload))
    if min(shape, default=0) < 0 or size != np.prod(shape, dtype=object) * np.dtype(dtype).itemsize:
        raise ModelError(f"a {np.dtype(dtype)} tensor of shape {list(shape)} holds {size} bytes of data")
    return file.tensor(offset, dtype, shape) if noted and file else Stored(np.frombuffer(payload, dtype).reshape(shape))


def read_varint(data: Any, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    number = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise IndexError("a number is too long")


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _strip(data: Any, position: int, end: int, descriptor: Any, payload_fields: Collection[str], depth: int) -> bytes:
    """Copies one message's bytes, with a note in place of each large payload in it or in its submessages."""
    pieces, kept_from = [], position
    while end - position >= _LARGE and depth < _DEEPEST:
        tag, length_at = read_varint(data, position)
        if tag & 7 in (1, 5):
            position = length_at + (8 if tag & 7 == 1 else 4)
            continue
        number, position = read_varint(data, length_at)
        if tag & 7 == 0 and tag:
            continue
        start, position = position, position + number
        if tag & 7 != 2 or position > end:
            raise IndexError("a field runs past its message")
        field = descriptor.fields_by_number.get(tag >> 3) if number >= _LARGE else None
        if field is None or not (field.message_type or field.full_name in payload_fields):
            continue
        if field.message_type:
            content = _strip(data, start, position, field.message_type, payload_fields, depth + 1)
        else:
            content = b"%s%016x%016x" % (_MARK, start, number)
        pieces += [data[kept_from:length_at], _varint(len(content)), content]
        kept_from = position
    return b"".join([*pieces, data[kept_from:end]])
