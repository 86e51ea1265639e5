"""Reversal around a recurrent layer becomes the layer's direction."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from mo_rnn.plugin import Builder, Node, Value, ops, replacer

_DEEPEST = 12


class _Reversal(NamedTuple):
    """A reversal of the whole time axis or, with `lengths`, of each row within its length."""

    time: int
    batch: int = -1
    lengths: Value | None = None

    def apply(self, b: Builder, x: Value) -> Value:
        if self.lengths is None:
            return b.reverse(x, self.time)
        return b.add(ops.ReverseSequence(self.batch, self.time), x, self.lengths)

    def through(self, axes: Mapping[int, int]) -> _Reversal:
        """The same reversal, on a tensor that has this one's axis i at `axes[i]`."""
        return self._replace(time=axes[self.time], batch=axes[self.batch] if self.lengths else -1)


def _reversal_by(node: Node) -> _Reversal | None:
    if isinstance(node.op, ops.ReverseSequence):
        return _Reversal(node.op.seq_axis, node.op.batch_axis, _as_given(node.inputs[1]))
    return _Reversal(node.op.axis) if isinstance(node.op, ops.Reverse) else None


def _as_given(lengths: Value) -> Value:
    return lengths.behind(
        ops.Convert, lambda cast: cast.inputs[0].dtype.kind == "i" and cast.output.dtype.itemsize >= 4
    )


def _undone(b: Builder, value: Value, reversal: _Reversal, depth: int = 0) -> Value | None:
    """Builds the reversal of `value` by cancelling a reversal that it was computed from. None if there is none."""
    node, op = value.node, value.node.op
    if _reversal_by(node) == reversal:
        return node.inputs[0]
    if depth > _DEEPEST:
        return None
    if isinstance(op, ops.Elementwise) or (isinstance(op, ops.Concat) and op.axis not in reversal[:2]):
        operands = [_operand_undone(b, x, value.rank, reversal, depth) for x in node.inputs]
        return b.add(op, *operands) if all(operands) else None
    axes = _source_axes(node)
    if reversal.time not in axes or (reversal.lengths and reversal.batch not in axes):
        return None
    source = _undone(b, node.inputs[0], reversal.through(axes), depth + 1)
    return source and b.add(op, source, *node.inputs[1:])


def _operand_undone(b: Builder, x: Value, rank: int, reversal: _Reversal, depth: int) -> Value | None:
    missing = rank - x.rank
    if reversal.time < missing or x.shape[reversal.time - missing] == 1:
        return x
    return None if missing else _undone(b, x, reversal, depth + 1)


def _source_axes(node: Node) -> dict[int, int]:
    """For each axis of the output that is kept from the first input alone, that input's axis."""
    if len(node.outputs) != 1:
        return {}
    kept = (axis for axis in node.axis_map() if axis.effect is ops.Effect.KEPT and list(axis.inputs) == [0])
    return {axis.outputs[0]: axis.inputs[0] for axis in kept}


@replacer(ops.Reverse, ops.ReverseSequence, phase="middle")
def cancel_reversals(b: Builder, node: Node) -> Value | None:
    reversal = _reversal_by(node)
    return reversal and _undone(b, node.inputs[0], reversal)


@replacer(ops.RNNSequence, phase="middle")
def reversal_becomes_direction(b: Builder, node: Node) -> list[Value] | None:
    """Turns a layer on a reversed input into a layer of the opposite direction, whose output is reversed.

    Most models reverse that output again, so the two reversals then cancel.
    """
    layer, ports = node.op, ops.Ports(*node.inputs)
    reversal = _Reversal(layer.sequence_dim)
    if ports.lengths:
        reversal = _Reversal(layer.sequence_dim, layer.batch_dim, _as_given(ports.lengths))
    x = _undone(b, ports.x, reversal)
    if x is None or x is ports.x or (ports.lengths and layer.masked_output != "zero"):
        return None
    mask = ports.mask and (_undone(b, ports.mask, reversal) or reversal.apply(b, ports.mask))
    opposite = layer.replace(direction="forward" if layer.direction == "reverse" else "reverse")
    y, *states = b.add_all(opposite, *ports._replace(x=x, mask=mask))
    return [reversal.apply(b, y), *states]
