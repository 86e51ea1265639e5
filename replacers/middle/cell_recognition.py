"""Any ops that compute one step of an LSTM, a GRU or an RNN become a `CellStep`."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, dims, ops, readers, replacer, row_count, shaped_like, unwrapped

from .cell_reading import Reading, readings
from .cell_weights import cell_ports
from .feedback import Output, possible_outputs, states_by_evidence


@replacer(ops.Multiply, ops.Add, ops.Subtract, ops.Tanh, ops.Sigmoid, ops.Relu, phase="middle")
def recognise_cell(b: Builder, node: Node) -> dict[Value, Value] | None:
    if not _may_be_output(node):
        return None
    for reading in readings(b, node.output):
        outputs = possible_outputs(b, node.output) if reading.next_c else [Output(node.output)]
        for output, h, may_swap in states_by_evidence(b, reading, outputs):
            if replacements := _build(b, reading, output, h, may_swap):
                return replacements
    return None


def _may_be_output(node: Node) -> bool:
    """A cheap test of whether the node can be a cell's output. It spares most gates and sums the full reading."""
    if isinstance(node.op, ops.Multiply):
        return True
    if isinstance(node.op, ops.Add | ops.Subtract):
        return any(unwrapped(x).made_by(ops.Multiply) for x in node.inputs)
    return not all(isinstance(reader.op, ops.Multiply | ops.Subtract) for reader in readers(node.output))


def _build(b: Builder, reading: Reading, output: Output, h: Value, may_swap: bool) -> dict[Value, Value] | None:
    ports = cell_ports(b, reading, h)
    if ports is None:
        return None
    ports = ports._replace(projection=output.projection, projection_bias=output.bias)
    olds = [output.value, *([reading.next_c] if reading.next_c else [])]
    rows = dims.broadcast(*(x.shape[0] for x in (ports.x, ports.h0, ports.c0) if x))
    widths = [ports.r.shape[1], reading.cell.hidden_size]
    # A bias with a row for each of a batch would have widened the result.
    if any(old.shape[-1] != width or (rows == 1) != (row_count(old, width) == 1) for old, width in zip(olds, widths)):
        return None
    op = ops.CellStep(reading.cell.replace(projection_clip=output.clip), "".join(reading.gates), may_swap)
    news = [_with_rows_of(b, new, old) for old, new in zip(olds, b.add_all(op, *ports))]
    return {old: shaped_like(b, new, old) for old, new in zip(olds, news)}


def _with_rows_of(b: Builder, new: Value, old: Value) -> Value:
    """Broadcasts `new` to the fixed batch of `old`, which a bias with several rows may have given it."""
    rows = row_count(old, new.shape[1])
    return b.broadcast(new, [rows, 1]) if isinstance(rows, int) else new


@replacer(ops.RNNSequence, phase="middle")
def one_step_layer(b: Builder, node: Node) -> list[Value] | None:
    """Turns a repeated layer of one step into a `CellStep`, so that its loop or chain can become one layer.

    PyTorch exports its cells as such layers.
    """
    layer, ports = node.op, ops.Ports(*node.inputs)
    is_repeated = b.graph.carried or len(ports.r.uses) > 1
    if ports.x.shape[layer.sequence_dim] != 1 or ports.lengths or ports.mask or not is_repeated:
        return None
    x = b.squeeze(ports.x, layer.sequence_dim)
    states = b.add_all(ops.CellStep(layer.cell, layer.gate_order), *ports._replace(x=x))
    return [b.unsqueeze(states[0], layer.sequence_dim), *states]
