"""Tells what number a tensor holds, looking through the ops that only repeat or reshape it."""

from __future__ import annotations

from .. import ops
from ..graph.graph import Value
from ..types import dims

_SAME_ELEMENTS = (ops.Broadcast, ops.Tile, ops.Reshaping)


def elements_of(value: Value) -> Value:
    """Looks back through ops that only move the elements of one tensor, and returns that tensor."""
    return value.behind(ops.Movement, lambda node: node.op.data_inputs == 1)


def number_in(value: Value) -> float | None:
    """The number that every element of `value` is, or None if it is not such a constant."""
    while isinstance(value.node.op, _SAME_ELEMENTS) or value in value.node.graph.captures:
        value = value.node.graph.captures.get(value) or value.node.inputs[0]
    tensor = value.constant
    if tensor is None or not tensor.size:
        return None
    first = tensor.read(tuple(slice(0, 1) for _ in tensor.shape)).item()
    return first if tensor.size == 1 or tensor.is_all(first) else None


def all_equal(integers: Value, size: dims.Dim) -> bool:
    """Whether every element of `integers` is provably `size`."""
    integers = integers.behind((*_SAME_ELEMENTS, ops.Convert), lambda node: node.inputs[0].dtype.kind == "i")
    return set(integers.type.content or [number_in(integers)]) == {size}
