"""Convolutions read less, and take over the work beside them."""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import F32, Builder, Dim, Node, Value, ops, replacer


@replacer(ops.Add, phase="speed", target="cpu")
def add_shortcut_to_tap(b: Builder, node: Node) -> Value | None:
    """x + filter(x), as in an FSMN's memory block, is the filter with 1 added to the tap that meets x."""
    for x, y in (node.inputs, node.inputs[::-1]):
        op = y.made_by(ops.GroupConvolution)
        if not op or len(y.uses) > 1 or x.shape != y.shape or x.dtype != F32:
            continue
        signal, weights = y.node.inputs
        starts = _starts_in(signal, x)
        if not starts or not weights.constant or weights.shape[1:3] != (1, 1) or max(op.strides + op.dilations) > 1:
            continue
        kernel = weights.type.static_shape[3:]
        tap = tuple(start + before for start, (before, _) in zip(starts, op.pads(signal.shape[2:], kernel)))
        if all(isinstance(index, int) and 0 <= index < taps for index, taps in zip(tap, kernel)):
            shortcut = np.zeros(kernel, F32)
            shortcut[tap] = 1
            return b.add(op, signal, weights + shortcut)
    return None


def _starts_in(signal: Value, x: Value) -> list[Dim] | None:
    """Where `x` starts on each spatial axis of `signal`, if that is `x` with or without more steps around it."""
    starts: list[Dim] = [0] * (x.rank - 2)
    join = signal.made_by(ops.Concat)
    if join and join.axis >= 2 and x in (parts := signal.node.inputs):
        starts[join.axis - 2] = sum(part.shape[join.axis] for part in parts[: parts.index(x)])
        return starts
    return starts if signal is x else None


@replacer(ops.Convolution, ops.GroupConvolution, phase="speed", target="cpu")
def skip_rows_between_taps(b: Builder, node: Node) -> Value | None:
    """A stream's dilated convolution gives one step, and so reads only every d-th of the steps that it is given."""
    op, (x, weights) = node.op, node.inputs
    if not x.type.is_static or not x.made_by(ops.Concat) or op.auto_pad != "explicit":
        return None
    for index, dilation in enumerate(op.dilations):
        if dilation > 1 and node.output.shape[index + 2] == 1 and not op.pads_begin[index] + op.pads_end[index]:
            taps = weights.type.static_shape[index - len(op.dilations)]
            dense = op.replace(dilations=(*op.dilations[:index], 1, *op.dilations[index + 1 :]))
            return b.add(dense, b.gather(x, np.arange(taps) * dilation, index + 2), weights)
    return None
