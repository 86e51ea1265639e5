"""Reads the equations of an LSTM, a GRU or an RNN off the ops that compute one step's output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mo_rnn.plugin import Builder, Value, ops, row_count, unwrapped

from .affine import Affine, AffineReader
from .gating import Gate, blends_in, gate_in, without_clip


class Reading(NamedTuple):
    """A cell whose gates are known, though not yet which of the tensors that they read is h."""

    cell: ops.Cell
    gates: dict[str, Affine]  # what enters each activation, in the runtime's gate order
    h: Value | None = None  # known only for a GRU, whose update reads h directly
    c: Value | None = None
    next_c: Value | None = None
    peepholes: dict[str, Value] = {}
    recurrent_bias: tuple[Value, ...] = ()  # of a GRU's candidate, inside the reset


def readings(b: Builder, output: Value, from_zero: bool = False) -> Iterator[Reading]:
    """Yields each way to read `output` as the result of one step of a cell.

    With `from_zero` it looks for a first step, from which the exporter has folded the zero state away.
    """
    width = output.shape[-1] if output.rank else None
    if not isinstance(width, int) or output.dtype.kind != "f" or row_count(output, width) is None:
        return
    if isinstance(output.node.op, ops.Multiply):
        yield from _lstm(b, output, width, from_zero)
    if isinstance(output.node.op, ops.Add | ops.Subtract) or from_zero:
        yield from _gru(b, output, width, from_zero)
    if (gate := gate_in(output)) and gate.activation.name != "clamp":
        form, clip = _gate_input(AffineReader(b), gate, width)
        yield Reading(ops.Cell(ops.RNN, width, (gate.activation,), clip), {"h": form})


def _gate_input(reader: AffineReader, gate: Gate, width: int) -> tuple[Affine, float]:
    argument, clip = without_clip(gate.argument) if gate.scale == 1 else (gate.argument, 0.0)
    total = width if gate.start is None else gate.argument.shape[-1]
    if not isinstance(total, int) or row_count(argument, total) is None:
        return Affine(), clip
    form = reader.read(argument, width, gate.start or 0, total)
    return form if gate.scale == 1 else form.times(reader.b.const(gate.scale, argument.dtype)), clip


def _gate_inputs(reader: AffineReader, gates: dict[str, Gate], width: int) -> tuple[dict[str, Affine], float] | None:
    """Each gate's input and their common clip, if the gates besides the candidate share one activation."""
    if len({gate.activation for name, gate in gates.items() if name not in "ch"}) > 1:
        return None
    forms, clips = zip(*(_gate_input(reader, gate, width) for gate in gates.values()))
    return (dict(zip(gates, forms)), clips[0]) if len(set(clips)) == 1 else None


def _lstm(b: Builder, output: Value, width: int, from_zero: bool) -> Iterator[Reading]:
    factors = output.node.inputs
    if any(factor.shape[-1:] != (width,) for factor in factors):
        return
    for o, squashed in (pair := [gate_in(factor) for factor in factors], pair[::-1]):
        if not o or not squashed or squashed.scale != 1 or squashed.start is not None:
            continue
        next_c = unwrapped(squashed.argument)
        unclipped, cell_clip = without_clip(next_c)
        for blend in blends_in(unclipped, width, from_zero):
            named = {"f": blend.keep, "i": blend.admit, "c": blend.candidate, "o": o}
            gates = {name: gate for name, gate in named.items() if gate}
            inputs = _gate_inputs(AffineReader(b, {blend.state, next_c}), gates, width)
            if inputs is None:
                continue
            forms, peepholes = inputs[0], dict[str, Value]()
            for name in "fio":
                if name in forms:
                    forms[name], peephole = _without_peephole(b, forms[name], next_c if name == "o" else blend.state)
                    peepholes |= {name: peephole} if peephole else {}
            activations = (o.activation, blend.candidate.activation, squashed.activation)
            cell = ops.Cell(ops.LSTM, width, activations, inputs[1], cell_clip, input_forget=len(gates) == 3)
            yield Reading(cell, forms, c=blend.state, next_c=next_c, peepholes=peepholes)


def _without_peephole(b: Builder, form: Affine, cell_state: Value | None) -> tuple[Affine, Value | None]:
    for direct in form.directs:
        if unwrapped(direct.source) is cell_state and direct.stop - direct.start == direct.width:
            weights = b.broadcast(direct.scale or b.const(1, direct.source.dtype), [direct.width])
            return form._replace(directs=tuple(other for other in form.directs if other is not direct)), weights
    return form, None


def _gru(b: Builder, output: Value, width: int, from_zero: bool) -> Iterator[Reading]:
    for blend in blends_in(output, width, from_zero):
        update = blend.keep or blend.admit
        if update is None or (blend.keep and blend.admit):
            continue
        reader = AffineReader(b, {blend.state})
        candidate, _ = _gate_input(reader, blend.candidate, width)
        for reset in _resets(reader, candidate, blend.state, width):
            named = {"z": update, "r": reset.gate, "h": blend.candidate}
            inputs = _gate_inputs(reader, {name: gate for name, gate in named.items() if gate}, width)
            if inputs is None:
                continue
            forms, clip = inputs
            z = forms["z"] if blend.keep else _complement(b, forms["z"], update, clip, width)
            if z is not None:
                activations = (update.activation, blend.candidate.activation)
                cell = ops.Cell(ops.GRU, width, activations, clip, linear_before_reset=reset.after_product)
                yield Reading(cell, forms | {"z": z, "h": reset.candidate}, blend.state, recurrent_bias=reset.biases)


class _Reset(NamedTuple):
    gate: Gate | None
    candidate: Affine  # as if the gate were 1
    after_product: bool
    biases: tuple[Value, ...] = ()


def _resets(reader: AffineReader, candidate: Affine, h: Value | None, width: int) -> Iterator[_Reset]:
    """Yields each way to find a GRU's reset in the candidate, as (r * h) R or as r * (h R + bias).

    The candidate must not read h in any other way.
    """
    if any(unwrapped(product.source) is h for product in candidate.products):
        return
    for product in candidate.products:
        for gate, other in _gated(product.source, width):
            if unwrapped(other) is h:
                products = tuple(p._replace(source=other) if p is product else p for p in candidate.products)
                yield _Reset(gate, candidate._replace(products=products), after_product=False)
    for direct in candidate.directs:
        if direct.stop - direct.start != direct.width:
            continue
        rest = candidate._replace(directs=tuple(other for other in candidate.directs if other is not direct))
        if h is None and direct.scale and (only_gate := gate_in(direct.source)):
            yield _Reset(only_gate, rest, True, (direct.scale,))
        for gate, other in _gated(direct.source, width):
            inner = reader.read(other, width, 0, width)
            inner = inner.times(direct.scale) if direct.scale else inner
            if inner.products and not inner.directs and all(unwrapped(p.source) is h for p in inner.products):
                yield _Reset(gate, rest.plus(Affine(inner.products)), True, inner.biases)
    if h is None:
        yield _Reset(None, candidate, after_product=False)


def _gated(value: Value, width: int) -> Iterator[tuple[Gate, Value]]:
    value = unwrapped(value)
    factors = value.node.inputs
    if value.made_by(ops.Multiply) and all(factor.shape[-1:] == (width,) for factor in factors):
        for first, second in (factors, factors[::-1]):
            if gate := gate_in(first):
                yield gate, second


def _complement(b: Builder, form: Affine, gate: Gate, clip: float, width: int) -> Affine | None:
    """An input for which the gate's activation gives 1 minus the gate. None if the activation has no such symmetry."""
    dtype = gate.argument.dtype
    negated = form.times(b.const(-1, dtype))
    if gate.activation == ops.SIGMOID:
        return negated
    if gate.activation.name == "clamp" and gate.activation.alpha + gate.activation.beta == 1 and not clip:
        return negated.plus(Affine(biases=(b.full([width], 1, dtype),)))
    return None
