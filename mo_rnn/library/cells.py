"""Spells recurrent layers with ordinary ops: for evaluation, and for cells that have no native kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .. import ops
from ..errors import PluginError
from ..graph import control
from ..graph.builder import Builder
from ..graph.graph import Value
from ..ops import Ports
from . import layers, masking, quantized
from .activations import activate


class Products(NamedTuple):
    """The functions that build a layer's products with x and with its state. Both are called like `layers.linear`."""

    of_input: Callable[..., Value]
    of_state: Callable[..., Value]


IN_FLOATS = Products(layers.linear, layers.linear)


def step(
    b: Builder,
    op: ops.Recurrent,
    ports: Ports[Value],
    from_input: Value,
    states: Sequence[Value],
    by: Products = IN_FLOATS,
) -> list[Value]:
    """Builds the next states from the current ones and this step's `input_product`. Any leading axes are allowed."""
    return Equations(b, op, ports, by).next_states(from_input, states)


def step_with_gates(
    b: Builder, op: ops.Recurrent, ports: Ports[Value], from_input: Value, states: Sequence[Value]
) -> tuple[list[Value], dict[str, Value]]:
    """As `step`, but also returns each gate after its activation, by its letter in the gate order."""
    equations = Equations(b, op, ports)
    return equations.next_states(from_input, states), equations.gates


def input_product(b: Builder, op: ops.Recurrent, ports: Ports[Value], by: Products = IN_FLOATS) -> Value:
    """Builds x W for all steps at once, plus the biases that can be added before the recurrence."""
    if ports.norm_scale:
        return by.of_input(b, ports.x, ports.w)
    product = by.of_input(b, ports.x, ports.w, ports.bias if op.cell.linear_before_reset else total_bias(ports))
    return _clipped(b, product, op.cell.input_clip)


def _clipped(b: Builder, x: Value, bound: float) -> Value:
    return b.add(ops.Clamp(-bound, bound), x) if 0 < bound < math.inf else x


def total_bias(ports: Ports[Value]) -> Value | None:
    return (
        ports.bias + ports.recurrent_bias if ports.bias and ports.recurrent_bias else ports.bias or ports.recurrent_bias
    )


def initial_states(b: Builder, op: ops.Recurrent, ports: Ports[Value], batch: Value) -> list[Value]:
    """Builds h0, and for an LSTM c0, with `batch` rows each. A state that is not given is zero."""
    given = [(ports.h0, ports.r.shape[1]), (ports.c0, op.cell.hidden_size)][: len(op.cell.kind.states)]
    return [b.broadcast(state or b.const(0, ports.x.dtype), [batch, width], ports.r) for state, width in given]


def gate_rows(b: Builder, op: ops.Recurrent, stacked: Value, axis: int = 0) -> dict[str, Value]:
    """Splits weights, biases or products into one part a gate, by the gate's letter."""
    return dict(zip(op.gate_order, b.split(stacked, len(op.gate_order), axis)))


def plain_loop(b: Builder, layer: ops.RNNSequence, ports: Ports[Value]) -> tuple[Value, ...]:
    """Builds the layer's outputs with a loop of one step an iteration, which is its definition."""
    time, backwards = layer.sequence_dim, layer.direction == "reverse"
    mask = masking.length_mask(b, ports.lengths, ports.x, time) if ports.lengths else ports.mask
    sequences = [
        b.move_axis(x, time, 0) for x in (input_product(b, layer, ports), *([b.unsqueeze(mask, 2)] if mask else []))
    ]

    def one_step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        following = step(b, layer, ports, slices[0], states)
        if not mask:
            return control.Step(following, following[:1])
        kept = [b.where(slices[1], new, old) for new, old in zip(following, states)]
        return control.Step(kept, [kept[0] if layer.masked_output == "state" else b.where(slices[1], following[0], 0)])

    initial = initial_states(b, layer, ports, b.dim(ports.x, layer.batch_dim))
    states, (y,) = control.loop(b, one_step, initial, [b.reverse(x, 0) if backwards else x for x in sequences])
    return (b.move_axis(b.reverse(y, 0) if backwards else y, 0, time), *states)


def spelled_out(b: Builder, op: ops.Recurrent, ports: Ports[Value]) -> Sequence[Value]:
    """Builds the outputs of an `RNNSequence` or a `CellStep` from ordinary ops."""
    if isinstance(op, ops.RNNSequence):
        return plain_loop(b, op, ports)
    return step(b, op, ports, input_product(b, op, ports), initial_states(b, op, ports, b.dim(ports.x, 0)))


class Equations:
    """The helper that `CellKind.step` writes its equations with. `gates` collects each gate after its activation."""

    def __init__(self, b: Builder, op: ops.Recurrent, ports: Ports[Value], by: Products = IN_FLOATS) -> None:
        self.b, self.op, self.settings, self.ports = b, op, op.cell, ports
        self._by = by
        self.gates: dict[str, Value] = {}

    def next_states(self, from_input: Value, states: Sequence[Value]) -> list[Value]:
        """Calls the kind's `step`, and checks that a plugin's kind fits a recurrent layer."""
        kind = self.settings.kind
        if len(kind.states) not in (1, 2):
            raise PluginError(f"the cell kind {kind} must have one or two states", hint="For more, use control.loop.")
        following = kind.step(self, from_input, *states)
        if not isinstance(following, Sequence) or len(following) != len(states):
            raise PluginError(f"`step` of the cell kind {kind} must return a list with a value for each state")
        return following

    def linear(self, x: Value, weights: Value, bias: Value | None = None) -> Value:
        return self._by.of_state(self.b, x, weights, bias)

    def by_gate(self, stacked: Value, axis: int = -1) -> dict[str, Value]:
        return gate_rows(self.b, self.op, stacked, axis)

    def activate(self, x: Value, activation: int) -> Value:
        return activate(self.b, self.settings.activations[activation], x)

    def gate(self, name: str, total: Value, activation: int) -> Value:
        """Builds the gate `name` from its input `total`: normalised, clipped and activated as the cell says."""
        if self.ports.norm_scale:
            scale, bias = (
                x and gate_rows(self.b, self.op, x)[name] for x in (self.ports.norm_scale, total_bias(self.ports))
            )
            total = layers.layer_norm(self.b, total, [-1], scale, bias, self.settings.norm_epsilon)
        self.gates[name] = self.activate(self.clipped(total, self.settings.clip), activation)
        return self.gates[name]

    def clipped(self, x: Value, bound: float) -> Value:
        return _clipped(self.b, x, bound)

    def rounded(self, x: Value, state: str) -> Value:
        """Rounds `x` to the fixed-point grid of the state "h" or "c", if the cell has one."""
        steps = dict(zip(self.settings.kind.states, self.settings.state_steps)).get(state)
        return quantized.count_steps(self.b, x, steps) * steps.size if steps else x
