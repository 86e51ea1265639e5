"""A node's attributes as Python values."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mo_rnn.plugin import DType, MappedFile, UnsupportedError

from .schema import DATA_TYPES, REFERENCE

ElementType: TypeAlias = DType | str  # a name, such as "string", where NumPy has no such numbers
StaticShape: TypeAlias = tuple[int | None, ...] | None

_NUMPY_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
_NOT_NUMBERS = ("invalid", "string", "resource", "variant", "bfloat16", "q")
_ELEMENT_TYPES: dict[int, ElementType] = {
    number: name if name.startswith(_NOT_NUMBERS) else np.dtype(_NUMPY_NAMES.get(name, name))
    for number, name in enumerate(DATA_TYPES)
}

# These repeat what the inputs' types and number say, or choose among kernels that compute the same.
_IMPLIED = re.compile(
    r"_.*|T(?!out$|runcate$).*|[NU]|Index|SrcT|shape_type|grad_[abxy]|use_cudnn_on_gpu|use_locking|"
    r"validate_indices|validate_shape|parallel_iterations"
)


class Literal(NamedTuple):
    """A TensorProto, which is decoded only if its node is needed."""

    proto: Any
    file: MappedFile


def read_attributes(node: Any, file: MappedFile) -> dict[str, Any]:
    """Those that say what a NodeDef computes. A leading underscore marks a note for TensorFlow's runtime."""
    return {key: attribute_value(entry.value, file) for entry in node.attr if not _IMPLIED.fullmatch(key := entry.key)}


def attribute_value(value: Any, file: MappedFile) -> Any:
    kind = value.WhichOneof("value")
    if kind == "list":
        return [_item(field.name, item, file) for field, items in value.list.ListFields() for item in items]
    return kind and _item(kind, getattr(value, kind), file)


def _item(kind: str, item: Any, file: MappedFile) -> Any:
    match kind:
        case "type":
            return element_type(item)
        case "tensor":
            return Literal(item, file)
        case "s":
            return item.decode("utf-8", "replace")
        case "shape":
            return shape_of(item)
        case "func":
            return item.name
    return item


def element_type(number: int) -> ElementType:
    return _ELEMENT_TYPES.get(number % REFERENCE, f"type {number}")


def numeric(dtype: ElementType) -> DType:
    if isinstance(dtype, str):
        hint = "Cut the model with --input at the first tensor of numbers." if dtype == "string" else ""
        raise UnsupportedError(f"{dtype} tensors are not supported", hint=hint)
    return dtype


def shape_of(shape: Any) -> StaticShape:
    return None if shape.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in shape.dim)
