"""Drops branches that only save work, such as "if every row has ended, skip the step"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mo_rnn.plugin import Builder, Node, Value, choice_in, control, dims, ops, replacer, unwrapped


class _Progress(NamedTuple):
    """A comparison of `step` with `lengths`. With `ended` it is `lengths <= step`, and otherwise `step < lengths`."""

    lengths: Value
    step: dims.Dim
    ended: bool


def _progress_in(flags: Value) -> _Progress | None:
    ended = isinstance(flags.node.op, ops.LessEqual)
    if not ended and not flags.made_by(ops.Less):
        return None
    lengths, step = flags.node.inputs[:: 1 if ended else -1]
    return None if step.scalar is None else _Progress(unwrapped(lengths), step.scalar, ended)


@replacer(ops.If, phase="front")
def drop_shortcut(b: Builder, node: Node) -> Sequence[Value] | None:
    """Replaces an If by its else branch, if that gives the same results when the condition holds.

    The condition must say that all rows have ended, or that none has. That decides each Select by the rows' mask.
    """
    test = _progress_in(unwrapped(node.inputs[0]))
    if test is None or not test.lengths.made_by(ops.ReduceMax if test.ended else ops.ReduceMin):
        return None
    every_row = test._replace(lengths=unwrapped(test.lengths.node.inputs[0]))
    shortcut, general = (control.inline(b, body, node.inputs[1:]) for body in node.op.bodies)
    nested = general[0].node
    if isinstance(nested.op, ops.If) and (inner := drop_shortcut(b, nested)):
        general = [inner[value.index] if value.node is nested else value for value in general]
    agrees = all(_chosen(value, every_row) is unwrapped(same) for value, same in zip(general, shortcut))
    return general if agrees else None


def _chosen(value: Value, every_row: _Progress) -> Value:
    """The operand that `value` selects when `every_row` holds for all rows; `value` itself if that decides nothing."""
    choice = choice_in(value)
    flags = choice and _progress_in(choice.mask.flags)
    if choice is None or flags is None or flags[:2] != every_row[:2]:
        return unwrapped(value)
    return choice.real if (flags.ended == every_row.ended) == choice.mask.real_when else choice.masked


@replacer(ops.If, phase="front")
def short_circuit_becomes_and(b: Builder, node: Node) -> Value | None:
    """Replaces the If that Python's `a and b` is traced to by a LogicalAnd, if computing b cannot fail."""
    condition, *arguments = node.inputs
    then, otherwise = node.op.bodies
    if [dict(zip(otherwise.inputs, arguments)).get(value) for value in otherwise.outputs] != [condition]:
        return None
    boundary = ops.Parameter | ops.Result | ops.Const | ops.InputDims
    logic = ops.Predicate | ops.ReduceLogicalAnd | ops.ReduceLogicalOr
    if not all(isinstance(inner.op, boundary | logic) for inner in then):
        return None
    return b.add(ops.LogicalAnd(), condition, *control.inline(b, then, arguments))
