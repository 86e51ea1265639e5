"""Turns counts that an exporter computes in floats back into integer arithmetic, which the types can follow."""

from __future__ import annotations

from mo_rnn.plugin import I64, Builder, Dim, Node, Value, dims, number_in, ops, replacer

_LARGEST_FACTOR = 16


@replacer(ops.Less, ops.LessEqual, phase="front")
def compare_counts_as_integers(b: Builder, node: Node) -> Value | None:
    """Compares a loop's counter and its bound as integers. Old ONNX could compare only floats."""
    has_count = any(x.made_by(ops.Convert) and x.node.inputs[0].scalar for x in node.inputs)
    if node.inputs[0].dtype.kind != "f" or not has_count:
        return None
    left, right = (_as_integers(b, x) for x in node.inputs)
    return left and right and b.add(node.op, left, right)


def _as_integers(b: Builder, x: Value) -> Value | None:
    if x.dtype.itemsize < 4:  # half floats round a count from 257 or 2049 on
        return None
    if x.made_by(ops.Convert) and x.node.inputs[0].dtype.kind == "i":
        return b.cast(x.node.inputs[0], I64)
    number = number_in(x) if x.constant else None
    return b.cast(x, I64) if number is not None and abs(number) < ops.END and number == int(number) else None


@replacer(ops.Convert, phase="front")
def divide_counts_as_integers(b: Builder, node: Node) -> Value | None:
    """Replaces int(ceil(float(n) / step)), PyTorch's length of a `range`, or its floor, by an integer division."""
    rounded = node.inputs[0].node
    is_count = node.output.dtype.kind == "i" and node.output.scalar is not None
    if not is_count or not isinstance(rounded.op, ops.Ceiling | ops.Floor):
        return None
    quotient = rounded.inputs[0]
    operands = quotient.node.inputs if quotient.made_by(ops.Divide) else (quotient, b.const(1.0))
    count, divisor = (_as_integers(b, x) for x in operands)
    if count is None or divisor is None or not divisor.constant or not divisor.scalar:
        return None
    if count.scalar is None or _is_scaled(count.scalar):
        return None
    if isinstance(rounded.op, ops.Floor):
        return b.cast(b.add(ops.FloorDivide(), count, divisor), node.output.dtype)
    return b.cast(-b.add(ops.FloorDivide(), -count, divisor), node.output.dtype)


def _is_scaled(count: Dim) -> bool:
    """Whether the count may pass 2**24, as T * 16000 does.

    From there the source's floats round, and integers do not.
    """
    terms = count.terms.items() if isinstance(count, dims.Expr) else ()
    return any(len(set(atoms)) < len(atoms) or (atoms and abs(factor) > _LARGEST_FACTOR) for atoms, factor in terms)
