"""Finds the first step of an unrolled chain, where the exporter folded the zero state away.

Too little is left of such a step to recognise it alone, so it is compared with the step that follows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mo_rnn.plugin import Builder, Node, Value, cells, ops, unwrapped

from .cell_reading import readings
from .cell_weights import cell_ports


class FirstStep(NamedTuple):
    x: Value
    states: list[Value]


def first_step(b: Builder, second: Node) -> FirstStep | None:
    """The step that gave `second` its states, if that is the same cell on zero states."""
    op, ports = second.op, ops.Ports(*second.inputs)
    if ports.h0 is None or ports.peepholes or ports.projection:
        return None
    states = [unwrapped(state) for state in (ports.h0, ports.c0) if state]
    # These settings have no effect on a zero state, so the first step cannot show them.
    hidden_settings = {"input_forget": op.cell.input_forget, "linear_before_reset": op.cell.linear_before_reset}
    for reading in readings(b, states[0], from_zero=True):
        if reading.cell.replace(**hidden_settings) != op.cell or not set(reading.gates) <= set(op.gate_order):
            continue
        if reading.h or reading.c or reading.peepholes or states[1:] not in ([], [reading.next_c]):
            continue
        if "f" in reading.gates and "i" in op.gate_order:  # this step's input gate is 1 - f, but the others have an i
            continue
        first = cell_ports(b, reading, None)
        if first and _same_weights(
            _by_gate(b, op.replace(gate_order="".join(reading.gates)), first), _by_gate(b, op, ports)
        ):
            return FirstStep(first.x, states)
    return None


def _by_gate(b: Builder, op: ops.CellStep, ports: ops.Ports[Value]) -> dict[tuple[str, str], np.ndarray]:
    zeros = b.full([ports.w.shape[0]], 0, ports.w.dtype)
    parts = {"w": ports.w, "bias": ports.bias or zeros, "recurrent_bias": ports.recurrent_bias or zeros}
    return {
        (part, gate): rows.node.op.tensor.array()
        for part, value in parts.items()
        for gate, rows in cells.gate_rows(b, op, value).items()
    }


def _same_weights(some: dict[tuple[str, str], np.ndarray], every: dict[tuple[str, str], np.ndarray]) -> bool:
    """Whether the weights in `some` equal those in `every`.

    Biases may differ by the rounding of the exporter's sums.
    """
    return all(
        np.array_equal(rows, every[key]) if key[0] == "w" else np.allclose(rows, every[key], rtol=1e-6, atol=1e-7)
        for key, rows in some.items()
    )
