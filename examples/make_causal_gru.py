"""Writes causal_gru.onnx: a causal convolution, a GRU and a gate, with free batch and time and seeded weights."""

from pathlib import Path

import numpy as np
import onnx

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
causal_gru (float[batch, time, 3] frames) => (float[batch, time, 3] gains) <int64[1] one = {1}> {
    channels_first = Transpose <perm = [0, 2, 1]> (frames)
    [conv] filtered = Conv <pads = [2, 0]> (channels_first, kernel)
    time_major = Transpose <perm = [2, 0, 1]> (filtered)
    [gru] directions = GRU <hidden_size = 8, linear_before_reset = 1> (time_major, W, R, B)
    hidden = Squeeze (directions, one)
    batch_major = Transpose <perm = [1, 0, 2]> (hidden)
    scores = MatMul (batch_major, dense)
    gains = Sigmoid (scores)
}
"""
WEIGHTS = {"kernel": (6, 3, 3), "W": (1, 24, 6), "R": (1, 24, 8), "B": (1, 48), "dense": (8, 3)}

model, random = onnx.parser.parse_model(MODEL), np.random.default_rng(0)
for name, shape in WEIGHTS.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(0, 0.4, shape).astype("float32"), name))
onnx.checker.check_model(model, full_check=True)
onnx.save(model, Path(__file__).with_name("causal_gru.onnx"))
