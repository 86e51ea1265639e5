"""Blending by a mask of ones and zeros becomes a Select, where the mask is known to come from bools."""

from __future__ import annotations

import functools
from typing import NamedTuple

from mo_rnn.plugin import BOOL, Builder, LoopView, Node, Value, number_in, ops, replacer

_DEEPEST = 12


class _Flags(NamedTuple):
    """A tensor that is 1 where `flags` equals `when`, and 0 elsewhere."""

    flags: Value
    when: bool


def _flags_in(b: Builder, x: Value, depth: int = 0) -> _Flags | None:
    """The bools that a float mask is made from, looking through moves and `1 - mask`. None if there are none."""
    op, inputs = x.node.op, x.node.inputs
    if isinstance(op, ops.Convert) and inputs[0].dtype == BOOL:
        negated = inputs[0].made_by(ops.LogicalNot)
        return _Flags(inputs[0].node.inputs[0], False) if negated else _Flags(inputs[0], True)
    if depth > _DEEPEST:
        return None
    if isinstance(op, ops.Movement) and op.data_inputs == 1 and (inner := _flags_in(b, inputs[0], depth + 1)):
        return inner._replace(flags=b.add(op, inner.flags, *inputs[1:]))
    subtracted = _subtracted_from_one(x)
    inner = _flags_in(b, subtracted, depth + 1) if subtracted and subtracted.rank == x.rank else None
    return inner and inner._replace(when=not inner.when)


def _subtracted_from_one(x: Value) -> Value | None:
    def is_one(value: Value) -> bool:
        return value.type.size == 1 and value.rank <= 1 and number_in(value) == 1

    inputs = x.node.inputs
    if x.made_by(ops.Subtract) and is_one(inputs[0]):
        return inputs[1]
    for one, negative in (inputs, inputs[::-1]) if x.made_by(ops.Add) else ():
        if negative.made_by(ops.Negative) and is_one(one):
            return negative.node.inputs[0]
    return None


@replacer(ops.Add, phase="front")
def blend_becomes_select(b: Builder, node: Node) -> Value | None:
    """Replaces `m * a + (1 - m) * c` by a Select."""
    if not all(term.made_by(ops.Multiply) for term in node.inputs):
        return None
    left, right = (_masked(b, term) for term in node.inputs)
    if left is None or right is None or left[0] != _Flags(right[0].flags, not right[0].when):
        return None
    (mask, first), (_, second) = left, right
    return b.where(mask.flags, first, second) if mask.when else b.where(mask.flags, second, first)


def _masked(b: Builder, product: Value) -> tuple[_Flags, Value] | None:
    for factor, x in (product.node.inputs, product.node.inputs[::-1]):
        if mask := _flags_in(b, factor):
            return mask, x
    return None


@replacer(ops.Loop, phase="front")
def slice_masks_as_bools(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Moves a mask's cast from bool to float into the loop's body, where `blend_becomes_select` can then see it."""
    loop = LoopView(node)

    def as_numbers(row: Value, b: Builder, copies: dict[Value, Value]) -> Value:
        return b.cast(copies[row], row.dtype)

    for row, sequence in list(loop.sequences.items()):
        if row.uses and row.dtype.kind == "f" and (mask := _flags_in(b, sequence)):
            loop.sequences[row] = mask.flags if mask.when else b.add(ops.LogicalNot(), mask.flags)
            loop.rewritten[row] = functools.partial(as_numbers, row)
    return loop.rebuild(b) if loop.rewritten else None
