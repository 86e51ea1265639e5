"""The minimal gated unit: a GRU whose one gate both resets and updates. Once installed, it loads by itself.

f = sigmoid(x Wf + h Rf + bf)
n = tanh(x Wn + (f * h) Rn + bn)
h = (1 - f) * h + f * n
"""

import numpy as np

from mo_rnn.plugin import Builder, Node, ShapeError, TensorType, Value, extractor, ops, replacer


class MinimalGRU(ops.Op):
    """Inputs: x [N, T, D], w [2H, D], r [2H, H] and bias [2H], the gate's rows first. Output: h at each step."""

    hidden_size: int

    def infer(self, x: TensorType, w: TensorType, r: TensorType, bias: TensorType) -> TensorType:
        if r.shape != (2 * self.hidden_size, self.hidden_size):
            raise ShapeError(f"r is {r}, which does not fit hidden_size={self.hidden_size}")
        return x.with_dim(2, self.hidden_size)

    def evaluate(self, x: np.ndarray, w: np.ndarray, r: np.ndarray, bias: np.ndarray) -> np.ndarray:
        for_gate, for_candidate = np.split(x @ w.T + bias, 2, axis=2)
        r_gate, r_candidate = np.split(r, 2)
        h, y = np.zeros((len(x), self.hidden_size)), np.empty_like(for_gate)
        for step in range(x.shape[1]):
            f = 1 / (1 + np.exp(-for_gate[:, step] - h @ r_gate.T))
            n = np.tanh(for_candidate[:, step] + (f * h) @ r_candidate.T)
            y[:, step] = h = (1 - f) * h + f * n
        return y


@extractor("onnx", "com.example::MinimalGRU")
def minimal_gru(b: Builder, x: Value, w: Value, r: Value, bias: Value, *, hidden_size: int) -> Value:
    return b.add(MinimalGRU(hidden_size), x, w, r, bias)


@replacer(MinimalGRU, phase="front")
def minimal_gru_as_gru(b: Builder, node: Node) -> Value:
    """A GRU with r = f and z = 1 - f computes the same, and has a native kernel. 1 - sigmoid(a) is sigmoid(-a)."""
    x, *parameters = node.inputs

    def with_update_gate(rows: Value) -> Value:
        gate, candidate = b.split(rows, 2, axis=0)
        return b.concat([-gate, gate, candidate], axis=0)

    cell = ops.Cell("gru", node.op.hidden_size, ops.DEFAULT_ACTIVATIONS["gru"])
    layer = ops.RNNSequence(cell, gate_order="zrh", batch_dim=0, sequence_dim=1)
    return b.add(layer, *ops.Ports(x, *map(with_update_gate, parameters)))
