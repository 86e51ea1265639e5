"""Division and remainders that are exact.

OpenVINO 2024 and 2026 divide integers in float32, which is wrong past 2**24, and multiply floats by the reciprocal,
so that 49 / -7 comes out below -7.
"""

from __future__ import annotations

from mo_rnn.plugin import I32, Builder, Dim, Node, Value, dims, ops, replacer

_SMALL_DIVISOR = 2**23


class RoughDivide(ops.Divide, ir="opset1", ir_type="Divide"):
    """The runtime's own op, in a place where its rounding does no harm."""


class RoughFloorMod(ops.FloorMod, ir="opset1", ir_type="FloorMod"):
    """The runtime's own op, in a place where its rounding does no harm."""


@replacer(ops.Divide, ops.Mod, ops.FloorDivide, ops.FloorMod, phase="legalize")
def divide_integers_exactly(b: Builder, node: Node) -> Value | None:
    op, dtype = node.op, node.output.dtype
    if dtype.kind == "f" or isinstance(op, RoughDivide | RoughFloorMod):
        return None
    if all(map(_is_small_count, node.inputs)):
        return b.add(RoughDivide(), *node.inputs) if isinstance(op, ops.FloorDivide) else None

    dividend, divisor = (b.cast(x, I32) if dtype.itemsize < 4 else x for x in node.inputs)
    estimate = b.add(RoughDivide(), dividend, divisor)
    rest = dividend - estimate * divisor  # at most a few hundred more than the divisor
    if dtype.itemsize < 4 or (isinstance(divisor.scalar, int) and abs(divisor.scalar) < _SMALL_DIVISOR):
        remainder = b.add(RoughFloorMod(), rest, divisor)
        quotient = estimate + b.add(RoughDivide(), rest - remainder, divisor)
    else:
        quotient, remainder = _corrected(b, estimate, rest, divisor)
    if isinstance(op, ops.Divide | ops.Mod):
        signs_differ = b.add(ops.Less(), b.add(ops.Sign(), remainder) * b.add(ops.Sign(), dividend), 0)
        toward_zero = b.cast(signs_differ, dividend.dtype)
        quotient, remainder = quotient + toward_zero, remainder - toward_zero * divisor
    return b.cast(quotient if isinstance(op, ops.Divide | ops.FloorDivide) else remainder, dtype)


def _corrected(b: Builder, estimate: Value, rest: Value, divisor: Value) -> tuple[Value, Value]:
    """The floored quotient and its remainder, where float32 may not hold the divisor. It holds any sign."""
    quotient, direction = b.add(RoughDivide(), rest, divisor), b.add(ops.Sign(), divisor)
    remainder = rest - quotient * divisor
    is_short = b.cast(b.add(ops.Less(), remainder * direction, 0), rest.dtype)
    is_over = b.cast(b.add(ops.LessEqual(), 0, (remainder + (is_short - 1) * divisor) * direction), rest.dtype)
    return estimate + quotient + is_over - is_short, remainder - (is_over - is_short) * divisor


def _is_small_count(x: Value) -> bool:
    """A difference of sizes is small too, but below zero the runtime would round it the other way."""
    return x.type.content is not None and all(_is_of_sizes(dim) and dims.at_most(0, dim) for dim in x.type.content)


def _is_of_sizes(dim: Dim) -> bool:
    """Whether it is computed from sizes alone. A remainder of data is not negative either, but may be large."""
    return all(symbol.low >= 0 for symbol in dims.symbols(dim))


@replacer(ops.FloorDivide, phase="legalize")
def floor_divide_floats(b: Builder, node: Node) -> Value | None:
    return _whole_quotient(b, ops.FloorMod(), *node.inputs) if node.output.dtype.kind == "f" else None


@replacer(ops.Floor, ops.Ceiling, ops.Convert, phase="legalize")
def round_quotient_exactly(b: Builder, node: Node) -> Value | None:
    """Lengths after a strided layer are often computed so, and must not be off by one."""
    quotient = node.inputs[0]
    if type(quotient.node.op) is not ops.Divide or quotient.dtype.kind != "f" or not rounds_quotient(node):
        return None
    dividend, divisor = quotient.node.inputs
    if isinstance(node.op, ops.Floor):
        return _whole_quotient(b, ops.FloorMod(), dividend, divisor)
    if isinstance(node.op, ops.Ceiling):
        return -_whole_quotient(b, ops.FloorMod(), -dividend, divisor)
    return b.add(node.op, _whole_quotient(b, ops.Mod(), dividend, divisor))


def rounds_quotient(node: Node) -> bool:
    """Whether it is one of the roundings for which the runtime's remainder gives a short way."""
    to_integers = isinstance(node.op, ops.Convert) and node.output.dtype.kind in "iu"
    return to_integers or isinstance(node.op, ops.Floor | ops.Ceiling)


def _whole_quotient(b: Builder, remainder: ops.Op, dividend: Value, divisor: Value) -> Value:
    """Where an operand is infinite or the divisor is 0 there is no remainder, and nothing to round."""
    rest = b.add(remainder, dividend, divisor)
    whole = b.add(ops.Round(), (dividend - rest) / divisor)
    return b.where(b.add(ops.IsNaN(), rest), b.add(RoughDivide(), dividend, divisor), whole)
