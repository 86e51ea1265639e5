"""Chooses how each recurrent layer runs: on a native kernel, or as a loop."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.ops import kernels
from mo_rnn.plugin import I32, Builder, Node, Value, cells, ops, replacer

_KERNELS = {"lstm": kernels.LSTMKernel, "gru": kernels.GRUKernel, "rnn": kernels.RNNKernel}


@replacer(ops.RNNSequence, phase="back")
def lower_layer(b: Builder, node: Node) -> Sequence[Value]:
    layer, ports = node.op, ops.Ports(*node.inputs)
    cell = layer.cell
    plain = ops.Cell(
        cell.kind, cell.hidden_size, ops.DEFAULT_ACTIVATIONS[cell.kind], linear_before_reset=cell.linear_before_reset
    )
    if cell != plain or any(ports[7:]) or layer.batch_dim:
        return cells.plain_loop(b, layer, ports)
    zeros = b.full([ports.w.shape[0]], 0, ports.x.dtype)
    bias = ports.bias or zeros
    if cell.linear_before_reset:
        own, recurrent = (cells.gate_rows(b, layer, x or zeros) for x in (ports.bias, ports.recurrent_bias))
        bias = b.concat([own["z"] + recurrent["z"], own["r"] + recurrent["r"], own["h"], recurrent["h"]], 0)
    states = [b.unsqueeze(x, 1) for x in cells.initial_states(b, layer, ports, b.dim(ports.x, 0))]
    lengths = b.full([b.dim(ports.x, 0)], b.dim(ports.x, 1), I32)
    weights = [b.unsqueeze(x, 0) for x in (ports.w, ports.r, bias)]
    outputs = b.add_all(_KERNELS[cell.kind](cell, layer.direction), ports.x, *states, lengths, *weights)
    return [b.squeeze(x, 1) for x in outputs]
