"""Writes tiny_lstm.onnx: a bidirectional LSTM and a classifier, with free batch and time and seeded weights."""

from pathlib import Path

import numpy as np
import onnx

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
tiny_lstm (float[batch, time, 4] features) => (float[batch, time, 3] probabilities) {
    time_major = Transpose <perm = [1, 0, 2]> (features)
    hidden = LSTM <hidden_size = 8, direction = "bidirectional"> (time_major, W, R, B)
    batch_major = Transpose <perm = [2, 0, 1, 3]> (hidden)
    shape = Constant <value_ints = [0, 0, 16]> ()
    joined = Reshape (batch_major, shape)
    scores = MatMul (joined, classifier)
    probabilities = Softmax (scores)
}
"""
WEIGHTS = {"W": (2, 32, 4), "R": (2, 32, 8), "B": (2, 64), "classifier": (16, 3)}

model, random = onnx.parser.parse_model(MODEL), np.random.default_rng(0)
for name, shape in WEIGHTS.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(0, 0.4, shape).astype("float32"), name))
onnx.checker.check_model(model, full_check=True)
onnx.save(model, Path(__file__).with_name("tiny_lstm.onnx"))
