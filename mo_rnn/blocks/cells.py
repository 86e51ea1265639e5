"""The equations of the recurrent cells, written once: for evaluation, and for cells that have no native kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import ops
from ..core import control
from ..core.builder import Builder
from ..core.graph import Value
from ..ops import Ports
from . import layers, masking
from .activations import activate


def step(b: Builder, op: ops.Recurrent, ports: Ports[Value], from_input: Value, states: Sequence[Value]) -> list[Value]:
    """The next states, from the current ones and this step's `input_product`. Leading axes may be any."""
    return step_with_gates(b, op, ports, from_input, states)[0]


def step_with_gates(
    b: Builder, op: ops.Recurrent, ports: Ports[Value], from_input: Value, states: Sequence[Value]
) -> tuple[list[Value], dict[str, Value]]:
    """As `step`, and also each gate after its activation, by its letter in the gate order."""
    equations = _Equations(b, op, ports)
    return getattr(equations, op.cell.kind)(from_input, *states), equations.gates


def input_product(b: Builder, op: ops.Recurrent, ports: Ports[Value]) -> Value:
    """x W, and the biases that can be added with it, for all steps at once."""
    if ports.norm_scale:
        return layers.linear(b, ports.x, ports.w)
    return layers.linear(b, ports.x, ports.w, ports.bias if op.cell.linear_before_reset else total_bias(ports))


def total_bias(ports: Ports[Value]) -> Value | None:
    return (
        ports.bias + ports.recurrent_bias if ports.bias and ports.recurrent_bias else ports.bias or ports.recurrent_bias
    )


def initial_states(b: Builder, op: ops.Recurrent, ports: Ports[Value], batch: Value) -> list[Value]:
    """h, and for an LSTM c, each with a row for each of the `batch`."""
    given = [(ports.h0, ports.r.shape[1]), (ports.c0, op.cell.hidden_size)][: 1 + (op.cell.kind == "lstm")]
    return [b.broadcast(state or b.const(0, ports.x.dtype), [batch, width], ports.r) for state, width in given]


def gate_rows(b: Builder, op: ops.Recurrent, stacked: Value, axis: int = 0) -> dict[str, Value]:
    """Each gate's part of weights, biases or products."""
    return dict(zip(op.gate_order, b.split(stacked, len(op.gate_order), axis)))


def plain_loop(b: Builder, layer: ops.RNNSequence, ports: Ports[Value]) -> tuple[Value, ...]:
    """The layer's outputs by its definition: one step an iteration."""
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
    """The outputs of an `RNNSequence` or a `CellStep`, from ordinary ops."""
    if isinstance(op, ops.RNNSequence):
        return plain_loop(b, op, ports)
    return step(b, op, ports, input_product(b, op, ports), initial_states(b, op, ports, b.dim(ports.x, 0)))


class _Equations:
    def __init__(self, b: Builder, op: ops.Recurrent, ports: Ports[Value]) -> None:
        self.b, self.op, self.cell, self.ports = b, op, op.cell, ports
        self.gates: dict[str, Value] = {}

    def rnn(self, from_input: Value, h: Value) -> list[Value]:
        return [self.gate("h", from_input + layers.linear(self.b, h, self.ports.r), 0)]

    def gru(self, from_input: Value, h: Value) -> list[Value]:
        b, ports = self.b, self.ports
        x = gate_rows(b, self.op, from_input, -1)
        if self.cell.linear_before_reset:
            past = gate_rows(b, self.op, layers.linear(b, h, ports.r, ports.recurrent_bias), -1)
            recalled = self.gate("r", x["r"] + past["r"], 0) * past["h"]
        else:
            r = gate_rows(b, self.op, ports.r)
            past = dict(zip("zr", b.split(layers.linear(b, h, b.concat([r["z"], r["r"]], 0)), 2, -1)))
            recalled = layers.linear(b, self.gate("r", x["r"] + past["r"], 0) * h, r["h"])
        z = self.gate("z", x["z"] + past["z"], 0)
        return [(1 - z) * self.gate("h", x["h"] + recalled, 1) + z * h]

    def lstm(self, from_input: Value, h: Value, c: Value) -> list[Value]:
        b, cell, ports = self.b, self.cell, self.ports
        sums = gate_rows(b, self.op, from_input + layers.linear(b, h, ports.r), -1)

        def gate(name: str, cell_state: Value) -> Value:
            peephole = ports.peepholes and b.gather(ports.peepholes, "ifo".index(name))
            return self.gate(name, sums[name] + peephole * cell_state if peephole else sums[name], 0)

        if not cell.input_forget:
            i, f = gate("i", c), gate("f", c)
        elif "i" in sums:
            f = 1 - (i := gate("i", c))
        else:
            i = 1 - (f := gate("f", c))
        c = self.clipped(f * c + i * self.gate("c", sums["c"], 1), cell.cell_clip)
        h = gate("o", c) * activate(b, cell.activations[2], c)
        if ports.projection:
            h = self.clipped(layers.linear(b, h, ports.projection, ports.projection_bias), cell.projection_clip)
        return [h, c]

    def gate(self, name: str, total: Value, activation: int) -> Value:
        if self.ports.norm_scale:
            scale, bias = (
                x and gate_rows(self.b, self.op, x)[name] for x in (self.ports.norm_scale, total_bias(self.ports))
            )
            total = layers.layer_norm(self.b, total, [-1], scale, bias, self.cell.norm_epsilon)
        self.gates[name] = activate(self.b, self.cell.activations[activation], self.clipped(total, self.cell.clip))
        return self.gates[name]

    def clipped(self, x: Value, bound: float) -> Value:
        return self.b.add(ops.Clamp(-bound, bound), x) if 0 < bound < math.inf else x
