"""Layers that join several inputs, and their masks."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from mo_rnn.plugin import BOOL, Builder, SourceNode, Value, axis_in, dims, extractor, ops

from . import Masked
from .config import flattened
from .core import unit_length

# A step was real if it was in every masked input. From this release on, it is if it is in any input.
_ANY_INPUT_SUFFICES = 30400

_MERGES = {
    "Add": ops.Add(), "Subtract": ops.Subtract(), "Multiply": ops.Multiply(), "Average": ops.Add(),
    "Maximum": ops.Maximum(), "Minimum": ops.Minimum(),
}  # fmt: skip


def chain(b: Builder, op: ops.Op, values: Sequence[Any]) -> Any:
    return functools.reduce(lambda x, y: b.add(op, x, y), values) if values else None


@extractor("keras", *_MERGES)
def merge(b: Builder, *inputs: Value, node: SourceNode, masks: list[Value | None]) -> Masked:
    rank = max(x.rank for x in inputs)
    parts = [b.unsqueeze(x, range(1, 1 + rank - x.rank)) for x in inputs]
    op, present = _MERGES[node.op_type], [mask for mask in masks if mask]
    if node.version < _ANY_INPUT_SUFFICES:
        y, mask = chain(b, op, parts), chain(b, ops.LogicalAnd(), present)
    else:
        mask = chain(b, ops.LogicalOr(), present) if all(masks) else None
        skips_masked = present and node.op_type in ("Multiply", "Maximum", "Minimum")
        y = _merge_real_steps(b, op, parts, masks) if skips_masked else chain(b, op, parts)
    return Masked(y / len(parts) if node.op_type == "Average" else y, mask)


def _merge_real_steps(b: Builder, op: ops.Op, parts: list[Value], masks: list[Value | None]) -> Value:
    reals = [b.unsqueeze(mask, -1) if mask else b.const(True) for mask in masks]
    if isinstance(op, ops.Multiply):
        product = chain(b, op, [b.where(real, x, 1) for x, real in zip(parts, reals)])
        return b.where(chain(b, ops.LogicalOr(), reals), product, 0)
    y, seen = parts[0], reals[0]
    for x, real in zip(parts[1:], reals[1:]):
        y = b.where(real, b.where(seen, b.add(op, y, x), x), y)
        seen = b.add(ops.LogicalOr(), seen, real)
    return y


@extractor("keras", "Concatenate")
def concatenate(b: Builder, *inputs: Value, node: SourceNode, axis: int, masks: list[Value | None]) -> Masked:
    y = b.concat(inputs, axis)
    if not any(masks):
        return Masked(y)
    if axis_in(y.rank, axis) < y.rank - 1:
        return Masked(
            y, b.concat([m or b.full(x.shape[:-1], True, BOOL, x) for x, m in zip(inputs, masks)], axis % y.rank)
        )
    if node.version < _ANY_INPUT_SUFFICES:
        return Masked(y, chain(b, ops.LogicalAnd(), [mask for mask in masks if mask]))
    return Masked(y, chain(b, ops.LogicalOr(), masks) if all(masks) else b.full(y.shape[:-1], True, BOOL, y))


@extractor("keras", "Dot")
def dot(b: Builder, x: Value, y: Value, *, axes: Any, normalize: bool) -> Value:
    x_axis, y_axis = (flattened(axes) * 2)[:2]
    if normalize:
        x, y = unit_length(b, x, [x_axis], 1e-12), unit_length(b, y, [y_axis], 1e-12)
    x, y = b.move_axis(x, x_axis, -1), b.move_axis(y, y_axis, 1)
    rows = b.reshape(x, [x.shape[0], dims.product(x.shape[1:-1]), x.shape[-1]])
    columns = b.reshape(y, [*y.shape[:2], dims.product(y.shape[2:])])
    return b.reshape(rows @ columns, [x.shape[0], *(x.shape[1:-1] + y.shape[2:] or [1])], x, y)
