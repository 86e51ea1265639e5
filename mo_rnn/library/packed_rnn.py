"""A stack of recurrent layers with all its weights in one vector, as cuDNN, MXNet and TensorFlow's CudnnRNN have it.

The vector holds the matrices, by layer and then direction (input, recurrent, projection), and then the biases in the
same order (input, recurrent).
"""

from __future__ import annotations

import math

from .. import ops
from ..errors import ShapeError, UnsupportedError
from ..graph.builder import Builder
from ..graph.graph import Value
from ..types.tensor_type import I64

_MODES = {  # the cell's kind, its activations and its gate order
    "lstm": ("lstm", ops.DEFAULT_ACTIVATIONS["lstm"], "ifco"),
    "gru": ("gru", ops.DEFAULT_ACTIVATIONS["gru"], "rzh"),
    "rnn_tanh": ("rnn", (ops.TANH,), "h"),
    "rnn_relu": ("rnn", (ops.RELU,), "h"),
}


def stack(
    b: Builder,
    mode: str,
    x: Value,
    parameters: Value,
    h0: Value,
    c0: Value | None,
    lengths: Value | None,
    *,
    hidden_size: int,
    depth: int,
    directions: int,
    projection_size: int = 0,
    cell_clip: float = 0.0,
    time_major: bool = True,
) -> list[Value]:
    """Builds the layers. Returns the last one's output, h, and for an LSTM c.

    The states are [depth * directions, batch, units].
    """
    if mode not in _MODES:
        raise UnsupportedError(f"the mode {mode!r} is not supported; the known ones are {', '.join(_MODES)}")
    kind, activations, gate_order = _MODES[mode]
    cell = ops.Cell(kind, hidden_size, activations, cell_clip=cell_clip, linear_before_reset=kind == "gru")
    layer = ops.RNNSequence(
        cell, gate_order, batch_dim=int(time_major), sequence_dim=int(not time_major), has_all_rows=True
    )
    rows, width, count = len(gate_order) * hidden_size, projection_size or hidden_size, depth * directions
    initial = [h0, c0] if c0 and kind == "lstm" else [h0]
    if x.rank != 3 or not isinstance(features := x.shape[2], int):
        raise ShapeError(f"the input must have rank 3 and a fixed last dimension, but is {x.type}")
    for state in initial:
        if state.rank != 3 or (isinstance(state.shape[0], int) and state.shape[0] != count):
            raise ShapeError(f"a state is {state.type}, but must be [{count}, batch, units]")

    later_inputs = (count - directions) * directions * width
    size = rows * (directions * features + later_inputs + count * (width + 2)) + count * projection_size * hidden_size
    if parameters.shape != (size,):
        raise ShapeError(f"the parameters are {parameters.type}, but an input of {x.type} needs {size} of them")
    matrices, biases = _Cursor(b, parameters, 0), _Cursor(b, parameters, size - 2 * rows * count)

    finals: list[list[Value]] = []
    for _ in range(depth):
        outputs = []
        for direction in ("forward", "reverse")[:directions]:
            w, r = matrices.take(rows, features), matrices.take(rows, width)
            projection = matrices.take(width, hidden_size) if projection_size else None
            states = [b.gather(state, len(finals)) for state in initial]
            ports = ops.Ports(x, w, r, biases.take(rows), biases.take(rows), *states)
            ports = ports._replace(lengths=lengths and b.cast(lengths, I64), projection=projection)
            y, *last = b.add_all(layer.replace(direction=direction), *ports)
            outputs.append(y)
            finals.append(last)
        x, features = b.concat(outputs, 2), directions * width
    return [x, *(b.stack(states, 0) for states in zip(*finals))]


class _Cursor:
    """Cuts consecutive tensors out of a vector."""

    def __init__(self, b: Builder, vector: Value, position: int) -> None:
        self.b, self.vector, self.position = b, vector, position

    def take(self, *shape: int) -> Value:
        start, self.position = self.position, self.position + math.prod(shape)
        return self.b.reshape(self.b.slice(self.vector, 0, start, self.position), shape)
