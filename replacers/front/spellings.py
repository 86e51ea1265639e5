"""One spelling for the clips and the masks that frameworks write in several ways."""

from __future__ import annotations

from mo_rnn.plugin import BOOL, Builder, Node, Value, ops, replacer

from ..rows import number_in


@replacer(ops.Minimum, ops.Maximum, phase="front")
def bounds_become_clamp(b: Builder, node: Node) -> Value | None:
    outer = _bound(node.output)
    if outer is None or node.output.dtype.kind != "f":
        return None
    x, bound = outer
    inner = (x.node.inputs[0], 0.0) if x.made_by(ops.Relu) else _bound(x)
    bounds_above = isinstance(node.op, ops.Minimum)
    if inner is None or isinstance(x.node.op, ops.Minimum) == bounds_above:
        return None
    low, high = (inner[1], bound) if bounds_above else (bound, inner[1])
    return b.add(ops.Clamp(low, high), inner[0]) if low <= high else None


def _bound(value: Value) -> tuple[Value, float] | None:
    if isinstance(value.node.op, ops.Minimum | ops.Maximum):
        for x, limit in (value.node.inputs, value.node.inputs[::-1]):
            if x.shape == value.shape and limit.constant and (number := number_in(limit)) is not None:
                return x, float(number)
    return None


@replacer(ops.Add, phase="front")
def blend_by_flags_becomes_select(b: Builder, node: Node) -> Value | None:
    """m * a + (1 - m) * c, for an m that is a bool turned into 0 or 1."""
    sides = [_flagged(term) for term in node.inputs]
    if sides[0] is None or sides[1] is None:
        return None
    (flags, when, first), (other_flags, other_when, second) = sides[0], sides[1]
    if flags is not other_flags or when == other_when:
        return None
    return b.where(flags, first, second) if when else b.where(flags, second, first)


def _flagged(term: Value) -> tuple[Value, bool, Value] | None:
    """The flags, for which of their values the term is not zero, and what it is then."""
    for factor, x in (term.node.inputs, term.node.inputs[::-1]) if term.made_by(ops.Multiply) else ():
        when = not (
            factor.made_by(ops.Subtract)
            and factor.node.inputs[0].type.size == 1
            and number_in(factor.node.inputs[0]) == 1
        )
        factor = factor if when else factor.node.inputs[1]
        if factor.made_by(ops.Convert) and (flags := factor.node.inputs[0]).dtype == BOOL:
            return (flags.node.inputs[0], not when, x) if flags.made_by(ops.LogicalNot) else (flags, when, x)
    return None
