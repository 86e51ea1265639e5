"""Recognises the Selects by which a step skips the rows that are padding."""

from __future__ import annotations

from typing import NamedTuple

from .. import ops
from ..graph.builder import Builder
from ..graph.graph import Value
from .row_views import is_view, row_count, unwrapped


class RowMask(NamedTuple):
    """A mask with one flag for each row. A row is real, not padding, where its flag equals `real_when`."""

    flags: Value
    real_when: bool

    def inverted(self) -> RowMask:
        return RowMask(self.flags, not self.real_when)


class Choice(NamedTuple):
    """A Select of whole rows: it gives `real` in the real rows, and `masked` in the others."""

    mask: RowMask
    real: Value
    masked: Value

    def inverted(self) -> Choice:
        return Choice(self.mask.inverted(), self.masked, self.real)


def choice_in(value: Value) -> Choice | None:
    """Reads `value` as a Select of whole rows. None if it is no Select, or if its flags may differ within a row."""
    value = unwrapped(value)
    if not value.made_by(ops.Select) or not value.rank or row_count(value, value.shape[-1]) is None:
        return None
    flags, then, otherwise = value.node.inputs
    real_when, per_row = True, False
    while True:
        per_row = per_row or flags.shape[-1:] in ((), (1,))
        op, source = flags.node.op, flags.node.inputs[0] if flags.node.inputs else flags
        repeats_features = isinstance(op, ops.Tile) and source.shape[:-1] == flags.shape[:-1]
        if isinstance(op, ops.LogicalNot):
            real_when = not real_when
        elif not (is_view(flags.node) if per_row else repeats_features or isinstance(op, ops.Broadcast)):
            break
        flags = source
    return Choice(RowMask(flags, real_when), unwrapped(then), unwrapped(otherwise)) if per_row else None


def hold_of(following: Value, current: Value) -> Choice | None:
    """The choice by which the next state, `following`, keeps the `current` one in the masked rows; else None."""
    choice = choice_in(following)
    for candidate in (choice, choice.inverted()) if choice else ():
        if candidate.masked is unwrapped(current):
            return candidate
    return None


def under_mask(value: Value, mask: RowMask) -> Choice | None:
    """Reads `value` as a choice by this very `mask`; else None."""
    choice = choice_in(value)
    if choice is None or choice.mask.flags is not mask.flags:
        return None
    return choice if choice.mask == mask else choice.inverted()


def real_steps(b: Builder, flags: Value, real_when: bool, x: Value) -> Value:
    """Builds the [T, N] mask for a time-major `x`, from a `RowMask`'s flags stacked over time."""
    flags = b.squeeze(flags, [axis for axis in range(1, flags.rank) if flags.shape[axis] == 1])
    flags = flags if real_when else b.add(ops.LogicalNot(), flags)
    return flags if flags.rank == 2 else b.broadcast(b.unsqueeze(flags, 1), x.shape[:2], x)
