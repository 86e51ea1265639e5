"""Gives every recurrent layer the runtime's layout, whichever framework it came from."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, cells, ops, replacer


@replacer(ops.CellStep, phase="layout")
def step_to_sequence(b: Builder, node: Node) -> tuple[Value, ...]:
    """A step that joined no sequence is a sequence of one."""
    ports = ops.Ports(*node.inputs)
    x = b.broadcast(ports.x, [node.output.shape[0], 1], *(state for state in (ports.h0, ports.c0) if state))
    layer = ops.RNNSequence(node.op.cell, node.op.gate_order, batch_dim=0, sequence_dim=1)
    return b.add_all(layer, *ports._replace(x=b.unsqueeze(x, 1), mask=ports.mask and b.unsqueeze(ports.mask, 1)))[1:]


@replacer(ops.RNNSequence, phase="layout")
def normalise_layer(b: Builder, node: Node) -> tuple[Value, ...] | None:
    """Batch major, in the runtime's gate order, and with one bias where the equations allow."""
    layer, ports = node.op, ops.Ports(*node.inputs)
    for normalise in (_one_bias, _runtime_gate_order, _batch_major):
        layer, ports = normalise(b, layer, ports)
    if (layer, ports) == (node.op, ops.Ports(*node.inputs)):
        return None
    y, *states = b.add_all(layer, *ports)
    return (b.move_axis(y, 0, node.op.batch_dim), *states)


Layer = tuple[ops.RNNSequence, ops.Ports[Value]]


def _one_bias(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    if layer.cell.linear_before_reset:
        return layer, ports
    return layer, ports._replace(bias=cells.total_bias(ports), recurrent_bias=None)


def _runtime_gate_order(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    order = "".join(gate for gate in ops.GATE_ORDERS[layer.cell.kind] if gate in layer.gate_order)
    if order == layer.gate_order:
        return layer, ports

    def reordered(stacked: Value) -> Value:
        rows = cells.gate_rows(b, layer, stacked)
        return b.concat([rows[gate] for gate in order], 0)

    given = {name: getattr(ports, name) for name in ("w", "r", "bias", "recurrent_bias", "norm_scale")}
    return layer.replace(gate_order=order), ports._replace(**{name: reordered(x) for name, x in given.items() if x})


def _batch_major(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value]) -> Layer:
    x, mask = (value and b.move_axis(value, layer.batch_dim, 0) for value in (ports.x, ports.mask))
    return layer.replace(batch_dim=0, sequence_dim=1), ports._replace(x=x, mask=mask)
