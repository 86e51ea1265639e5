"""Gives every recurrent layer one form, close to the runtime's, whichever framework it came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from mo_rnn.plugin import F32, Builder, Graph, Node, Value, cells, dims, elements_of, ops, replacer

from ..middle.cell_weights import IdentityMatrix
from ..middle.common_rows import with_common_rows

Layer: TypeAlias = tuple[ops.RNNSequence, ops.Ports[Value]]

_STACKED_BY_GATE = ("w", "r", "bias", "recurrent_bias", "norm_scale")
_FEW_WEIGHTS = 1 << 16
_SATURATED = 20  # past it, sigmoid and tanh are constant within float32's rounding


@replacer(ops.CellStep, phase="layout")
def step_to_sequence(b: Builder, node: Node) -> Sequence[Value]:
    """Turns a cell step that was not joined into a layer into a layer of one step, or into ordinary ops if faster."""
    ports = ops.Ports(*node.inputs)
    if isinstance(ports.w.constant, IdentityMatrix):  # its input is x W already
        states = [state for state in (ports.h0, ports.c0) if state]
        return cells.step(b, node.op, ports, ports.x + ports.bias if ports.bias else ports.x, states)
    if b.graph.carried and not ports.mask and not _is_faster_on_kernel(b.graph, ports):
        return cells.spelled_out(b, node.op, ports)
    ports = with_common_rows(b, ports, batch_axis=0)
    layer = ops.RNNSequence(node.op.cell, node.op.gate_order, batch_dim=0, sequence_dim=1, may_swap=node.op.may_swap)
    return b.add_all(layer, *ports._replace(x=b.unsqueeze(ports.x, 1), mask=ports.mask and b.unsqueeze(ports.mask, 1)))[
        1:
    ]


def _is_faster_on_kernel(body: Graph, ports: ops.Ports[Value]) -> bool:
    """In a loop, ordinary ops beat a kernel if x W can be hoisted to good effect, or if their shapes can be fixed.

    They cannot be where a second size is free beside the batch, such as the length that a decoder attends to.
    """
    free = {size for x in body.inputs for size in x.shape if not isinstance(size, int)}
    return not isinstance(ports.x.shape[0], int) and len(free) > 1 and dims.at_most(ports.w.type.size, _FEW_WEIGHTS)


@replacer(ops.RNNSequence, phase="layout")
def normalise_layer(b: Builder, node: Node) -> tuple[Value, ...] | None:
    """Makes a layer batch-major, puts its gates in the runtime's order, and folds what it can into its weights."""
    given = layer, ports = node.op, ops.Ports(*node.inputs)
    for normalise in (
        _batch_major,
        _drop_idle_inputs,
        _drop_idle_clips,
        _sum_biases,
        _uncouple_gates,
        _fold_hard_sigmoid,
        _runtime_gate_order,
    ):
        layer, ports = normalise(b, layer, ports)
    if (layer, ports) == given:
        return None
    y, *states = b.add_all(layer, *ports)
    return (b.move_axis(y, 0, node.op.batch_dim), *states)


def _batch_major(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    x = b.move_axis(ports.x, layer.batch_dim, 0)
    mask = ports.mask and b.move_axis(ports.mask, layer.batch_dim, 0)
    return layer.replace(batch_dim=0, sequence_dim=1), ports._replace(x=x, mask=mask)


def _drop_idle_inputs(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    """Drops the optional inputs that change nothing: zeros, a mask of ones, and lengths that are provably full."""
    idle: dict[str, None] = {}
    for name, default in (("h0", 0), ("c0", 0), ("peepholes", 0), ("projection_bias", 0), ("mask", 1)):
        value = getattr(ports, name)
        if value and (constant := elements_of(value).constant) and constant.is_all(default):
            idle[name] = None
    lengths = ports.lengths and elements_of(ports.lengths).type.content
    if lengths and all(dims.at_most(ports.x.shape[1], length) for length in lengths):
        idle["lengths"] = None
    return layer, ports._replace(**idle)  # type: ignore[arg-type]


def _drop_idle_clips(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    cell = layer.cell
    if all(activation in (ops.SIGMOID, ops.TANH) for activation in cell.activations) and cell.clip >= _SATURATED:
        cell = cell.replace(clip=0.0)
    return layer.replace(cell=cell), ports


def _sum_biases(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    if layer.cell.linear_before_reset:
        return layer, ports
    return layer, ports._replace(bias=cells.total_bias(ports), recurrent_bias=None)


def _uncouple_gates(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    """Gives an LSTM with coupled input and forget gates a fourth gate, using 1 - sigmoid(a) = sigmoid(-a).

    The fourth gate is more work, so this is done only if it makes the cell a plain LSTM, which has a kernel.
    """
    cell = layer.cell
    plain = ops.Cell(ops.LSTM, cell.hidden_size, ops.LSTM.activations)
    if cell != plain.replace(input_forget=True) or ports.peepholes or ports.norm_scale:
        return layer, ports
    own, coupled = "if" if "i" in layer.gate_order else "fi"
    stacked = {}
    for name, rows in _rows_by_gate(b, layer, ports).items():
        rows[coupled] = -rows[own]
        stacked[name] = b.concat([rows[gate] for gate in "fico"], 0)
    return layer.replace(cell=plain, gate_order="fico"), ports._replace(**stacked)


def _fold_hard_sigmoid(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    """Folds the slope and the offset of a hard sigmoid into the gates' weights, which leaves only a clamp."""
    cell = layer.cell
    gates, *others = cell.activations
    if gates.name != "hard_sigmoid" or not others or cell.clip or ports.norm_scale or ports.w.dtype != F32:
        return layer, ports
    is_gate = np.repeat([gate not in cell.kind.candidates for gate in layer.gate_order], cell.hidden_size)
    slope, offset = np.where(is_gate, gates.alpha, 1).astype(F32), b.const(is_gate * gates.beta, F32)
    folded = ports._replace(
        w=ports.w * slope[:, None],
        r=ports.r * slope[:, None],
        bias=ports.bias * slope + offset if ports.bias else offset,
        recurrent_bias=ports.recurrent_bias and ports.recurrent_bias * slope,
        peepholes=ports.peepholes and ports.peepholes * gates.alpha,
    )
    return layer.replace(cell=cell.replace(activations=(ops.Activation("clamp", 0.0, 1.0), *others))), folded


def _runtime_gate_order(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    order = "".join(gate for gate in layer.cell.kind.gate_order if gate in layer.gate_order)
    if order == layer.gate_order:
        return layer, ports
    by_gate = _rows_by_gate(b, layer, ports)
    stacked = {name: b.concat([rows[gate] for gate in order], 0) for name, rows in by_gate.items()}
    return layer.replace(gate_order=order), ports._replace(**stacked)


def _rows_by_gate(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> dict[str, dict[str, Value]]:
    return {name: cells.gate_rows(b, layer, x) for name in _STACKED_BY_GATE if (x := getattr(ports, name))}
