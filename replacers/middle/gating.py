"""Reads how gates combine: the few products and sums that make an LSTM's or a GRU's update, in any spelling."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mo_rnn.plugin import Value, number_in, ops, row_count, unwrapped

Polynomial = dict[frozenset[Value], float]  # a coefficient for each product of distinct values

_PLAIN = {ops.Sigmoid: ops.SIGMOID, ops.Tanh: ops.TANH, ops.Relu: ops.RELU}
_DEEPEST = 6


class Gate(NamedTuple):
    """`activation(scale * argument)`. If one activation op serves several gates, this one begins at feature `start`."""

    activation: ops.Activation
    argument: Value
    scale: float = 1.0
    start: int | None = None


class Blend(NamedTuple):
    """`keep * state + admit * candidate`. A missing gate is 1 minus the other; a missing state is zero."""

    state: Value | None
    keep: Gate | None
    admit: Gate | None
    candidate: Gate


def gate_in(value: Value) -> Gate | None:
    """The gate that `value` is, if an activation computes it."""
    value = unwrapped(value)
    op, inputs = value.node.op, value.node.inputs
    if type(op) in _PLAIN:
        return Gate(_PLAIN[type(op)], inputs[0])
    if isinstance(op, ops.Clamp):
        return Gate(ops.Activation("clamp", op.min, op.max), inputs[0])
    if isinstance(op, ops.Slice) and op.axis == value.rank - 1 and op.step == 1 and (whole := gate_in(inputs[0])):
        span = op.span(*(x.type for x in inputs))
        if (
            span
            and isinstance(span[0], int)
            and whole.start is None
            and whole.argument.shape[-1:] == inputs[0].shape[-1:]
        ):
            return whole._replace(start=span[0])
    if isinstance(op, ops.Multiply | ops.Divide):  # a hard sigmoid may be spelled relu6(x + 3) / 6
        for clamped, constant in (inputs, inputs[::-1]) if isinstance(op, ops.Multiply) else (inputs,):
            clamp, number = clamped.made_by(ops.Clamp), constant.constant and number_in(constant)
            if clamp and number and number > 0:
                scale = number if isinstance(op, ops.Multiply) else 1 / number
                low, high = (float(np.float32(bound * scale)) for bound in (clamp.min, clamp.max))
                return Gate(ops.Activation("clamp", low, high), clamped.node.inputs[0], scale)
    return None


def without_clip(value: Value) -> tuple[Value, float]:
    """Looks behind a symmetric clip. Returns its input and its bound, or `value` and 0 if there is none."""
    value = unwrapped(value)
    clamp = value.made_by(ops.Clamp)
    return (unwrapped(value.node.inputs[0]), clamp.max) if clamp and -clamp.min == clamp.max > 0 else (value, 0.0)


def blends_in(value: Value, width: int, from_zero: bool = False) -> Iterator[Blend]:
    """Each way to read the value as a blend. With `from_zero`, its state is zero, and may be folded away."""
    polynomial = _polynomial(value, width, from_zero, depth=0)
    atoms = list(
        dict.fromkeys(atom for atom in _atoms_in_order(value) if any(atom in term for term in polynomial or ()))
    )
    if not polynomial or not 2 <= len(atoms) <= 4:
        return
    gates = {atom: gate_in(atom) for atom in atoms}

    def equals(*terms: tuple[float, *tuple[Value, ...]]) -> bool:
        return polynomial == {frozenset(factors): coefficient for coefficient, *factors in terms}

    for *rest, new in itertools.permutations(atoms):
        if not (candidate := gates[new]):
            continue
        match rest:
            case [g] if from_zero and gates[g] and equals((1, g, new)):
                yield Blend(None, None, gates[g], candidate)
            case [g] if from_zero and gates[g] and equals((1, new), (-1, g, new)):
                yield Blend(None, gates[g], None, candidate)
            case [old, g] if gates[g] and equals((1, g, old), (1, new), (-1, g, new)):
                yield Blend(old, gates[g], None, candidate)
            case [old, g] if gates[g] and equals((1, old), (-1, g, old), (1, g, new)):
                yield Blend(old, None, gates[g], candidate)
            case [old, f, i] if gates[f] and gates[i] and equals((1, f, old), (1, i, new)):
                yield Blend(old, gates[f], gates[i], candidate)


def _atoms_in_order(value: Value, depth: int = 0) -> Iterator[Value]:
    value = unwrapped(value)
    yield value
    if depth < _DEEPEST and isinstance(value.node.op, ops.Add | ops.Subtract | ops.Multiply | ops.Negative):
        for operand in value.node.inputs:
            yield from _atoms_in_order(operand, depth + 1)


def _polynomial(given: Value, width: int, drop_zeros: bool, depth: int) -> Polynomial | None:
    """Multiplies out the arithmetic that only this value reads. None if a factor repeats or does not fit."""
    value = unwrapped(given)
    op, inputs = value.node.op, value.node.inputs
    number = number_in(value)
    may_be_state = given.shape[-1:] == (width,) and number != 1
    if (number and not may_be_state) or (number == 0 and drop_zeros):
        return {frozenset(): number} if number else {}
    if not given.rank or row_count(given, given.shape[-1]) is None or given.shape[-1] == 1 != width:
        return None
    is_arithmetic = isinstance(op, ops.Add | ops.Subtract | ops.Multiply | ops.Negative) and not gate_in(value)
    is_private = len(value.uses) == len(given.uses) == 1 or any(number_in(x) == 1 for x in inputs if x and x.constant)
    if not is_arithmetic or depth >= _DEEPEST or (depth and not is_private):
        return {frozenset([value]): 1.0}
    operands = [operand for x in inputs if (operand := _polynomial(x, width, drop_zeros, depth + 1)) is not None]
    if len(operands) < len(inputs):
        return None
    if isinstance(op, ops.Multiply):
        pairs = list(itertools.product(operands[0].items(), operands[1].items()))
        if len(pairs) > 16 or any(left & right for (left, _), (right, _) in pairs):
            return None
        terms = [(left | right, a * b) for (left, a), (right, b) in pairs]
    else:
        sign = 1 if isinstance(op, ops.Add) else -1
        terms = [term for operand in operands[:-1] for term in operand.items()]
        terms += [(factors, sign * coefficient) for factors, coefficient in operands[-1].items()]
    total: Polynomial = {}
    for factors, coefficient in terms:
        total[factors] = total.get(factors, 0) + coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}
