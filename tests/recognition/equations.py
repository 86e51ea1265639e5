"""Recurrent layers as plain NumPy equations, and the single edits that make a cell something else."""

import numpy as np

GATES = {"lstm": "ifgo", "coupled": "igo", "gru": "zrn", "gru_after": "zrn", "rnn": "n"}

NEAR_MISSES = {
    "lstm": ["old_c_out", "forget_h", "forget_twice", "leak", "gate_reads_c", "minus"],
    "coupled": ["old_c_out", "leak"],
    "gru": ["blend_by_both", "leak", "reset_input", "minus"],
    "gru_after": ["blend_by_both", "leak", "reset_input"],
    "rnn": ["leak", "squared"],
}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def random_weights(rng, kind, features, units):
    def draw(*shape):
        return (rng.standard_normal(shape) * 0.5).astype(np.float32)

    return {gate: (draw(features, units), draw(units, units), draw(units), draw(units)) for gate in GATES[kind]}


def step(kind, miss, weights, x, h, c):
    def total(gate, past=h):
        w, r, bias, recurrent_bias = weights[gate]
        return x @ w + past @ r + bias + recurrent_bias

    if kind == "rnn":
        new = np.tanh(total("n", h * h if miss == "squared" else h))
    elif kind in ("lstm", "coupled"):
        i = sigmoid(total("i", c if miss == "gate_reads_c" else h))
        f = 1 - i if kind == "coupled" else sigmoid(total("f"))
        kept = f * h if miss == "forget_h" else f * f * c if miss == "forget_twice" else f * c
        new_c = kept + (-1 if miss == "minus" else 1) * i * np.tanh(total("g"))
        new, c = sigmoid(total("o")) * np.tanh(c if miss == "old_c_out" else new_c), new_c
    else:
        z, reset = sigmoid(total("z")), sigmoid(total("r"))
        w, r, bias, recurrent_bias = weights["n"]
        if miss == "reset_input":
            n = np.tanh(reset * (x @ w + bias) + h @ r + recurrent_bias)
        else:
            n = np.tanh(total("n", reset * h) if kind == "gru" else x @ w + bias + reset * (h @ r + recurrent_bias))
        new = z * h + (1 - (reset if miss == "blend_by_both" else z)) * n * (-1 if miss == "minus" else 1)
    return (new + 0.5 * h if miss == "leak" else new), c


def layer(kind, miss, weights, x, h, c, mask, backwards):
    """`x` is [T, N, D] and `mask` [T, N]. A masked step keeps the state and outputs zero."""
    y = np.zeros((*x.shape[:2], h.shape[1]))
    for t in range(len(x))[:: -1 if backwards else 1]:
        real = mask[t][:, None]
        new_h, new_c = step(kind, miss, weights, x[t], h, c)
        y[t], h, c = np.where(real, new_h, 0), np.where(real, new_h, h), np.where(real, new_c, c)
    return y, h, c
