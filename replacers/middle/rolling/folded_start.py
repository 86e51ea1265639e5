"""Computes what an exporter may have folded in a chain's first step, whose states are constants."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from mo_rnn.plugin import Node, Value, number_in, ops

from .template import Template

_LINEAR_IN_FIRST = (ops.Reshaping, ops.Transpose, ops.Slice, ops.Gather, ops.Broadcast, ops.Tile, ops.ReduceSum)
_PRODUCTS = (ops.Multiply, ops.MatMul, ops.Convolution, ops.GroupConvolution)
_DEEPEST = 8  # ops between a zero state and the sum that it drops out of


def folded_roles(template: Template, start: Mapping[Value, Value]) -> dict[Value, np.ndarray]:
    """The roles that are constant in the first step. States are zero, but for those in `start`."""
    states = {x: constant_in(start[x]) if x in start else np.zeros((), x.dtype) for x in template.states}
    folded = {state: numbers for state, numbers in states.items() if numbers is not None}
    for node in template.nodes:
        if any(x in folded for x in node.inputs) and (numbers := _folded(node, folded)) is not None:
            folded[node.output] = numbers
    return folded


def _folded(node: Node, folded: Mapping[Value, np.ndarray]) -> np.ndarray | None:
    if any(x in folded and not folded[x].any() for x in _factors(node)):
        return np.zeros((), node.output.dtype)
    if not isinstance(node.op, ops.Elementwise) and not (len(node.outputs) == 1 and node.output.type.is_static):
        return None
    arrays = [folded[x] if x in folded else x and constant_in(x) for x in node.inputs]
    if any(array is None for array in arrays) or type(node.op).evaluate is ops.Op.evaluate:
        return None
    if not isinstance(node.op, ops.Elementwise):
        if not all(x.type.is_static for x in node.inputs):
            return None
        arrays = [np.broadcast_to(np.asarray(array), x.shape) for array, x in zip(arrays, node.inputs)]
    with np.errstate(all="ignore"):
        return np.asarray(node.op.evaluate(*arrays), node.output.dtype)


def _factors(node: Node) -> tuple[Value, ...]:
    """The inputs that make the node's result zero if any one of them is zero."""
    return node.inputs if isinstance(node.op, _PRODUCTS) else node.inputs[: isinstance(node.op, _LINEAR_IN_FIRST)]


def is_zero(value: Value, depth: int = 0) -> bool:
    return number_in(value) == 0 or (depth < _DEEPEST and any(is_zero(x, depth + 1) for x in _factors(value.node)))


def constant_in(value: Value) -> np.ndarray | None:
    """An array that broadcasts to the value, if that is a constant or a broadcast one."""
    tensor = value.behind(ops.Broadcast).constant
    return tensor.array() if tensor else None


def same_numbers(ours: np.ndarray, exporters: np.ndarray) -> bool:
    """Whether two constants are equal up to rounding, since the exporter computed its own with another library."""
    pairs = zip(ours.shape[::-1], exporters.shape[::-1])
    return all(a == b or 1 in (a, b) for a, b in pairs) and np.allclose(ours, exporters, rtol=1e-6, atol=0)
