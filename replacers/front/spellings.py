"""One spelling for the clips, masks, comparisons and reversals that frameworks write in several ways."""

from __future__ import annotations

from mo_rnn.plugin import BOOL, I64, Builder, Node, Value, dims, ops, replacer

from ..rows import all_equal, number_in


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


@replacer(ops.Less, ops.LessEqual, phase="front")
def compare_counts_as_integers(b: Builder, node: Node) -> Value | None:
    """Old ONNX could compare floats only, so exporters convert a loop's counter and its bound."""
    if node.inputs[0].dtype.kind != "f" or not any(
        x.made_by(ops.Convert) and x.node.inputs[0].scalar for x in node.inputs
    ):
        return None
    left, right = (_as_integers(b, x) for x in node.inputs)
    return left and right and b.add(node.op, left, right)


def _as_integers(b: Builder, x: Value) -> Value | None:
    if x.made_by(ops.Convert) and x.node.inputs[0].dtype.kind == "i":
        return b.cast(x.node.inputs[0], I64)
    number = number_in(x) if x.constant else None
    return b.cast(x, I64) if number is not None and abs(number) < ops.END and number == int(number) else None


@replacer(ops.ReverseSequence, phase=("front", "middle"))
def full_lengths_reverse_all(b: Builder, node: Node) -> Value | None:
    x, lengths = node.inputs
    return b.reverse(x, node.op.seq_axis) if all_equal(lengths, x.shape[node.op.seq_axis]) else None


@replacer(ops.Convert, ops.Slice, ops.Reshaping, ops.Transpose, ops.Tile, ops.ReduceSum, phase=("front", "middle"))
def fill_directly(b: Builder, node: Node) -> Value | None:
    """Zero states and masks of ones are often cut, tiled or summed out of larger ones."""
    filled, result = node.inputs[0].node, node.output
    if not isinstance(filled.op, ops.Broadcast) or not all(map(dims.follows_from_inputs, result.shape)):
        return None
    number = number_in(filled.inputs[0]) if filled.inputs[0].constant else None
    if number is None or (isinstance(node.op, ops.ReduceSum) and number != 0):
        return None
    return b.full(result.shape, b.const(number, filled.output.dtype), result.dtype)
