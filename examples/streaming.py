"""Feeds a sequence to a stateful IR in uneven chunks, and compares that with feeding it whole."""

import os
from pathlib import Path

os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")

import numpy as np
import openvino as ov

import mo_rnn

SOURCE = Path(__file__).with_name("causal_gru.onnx")
EXACT = {"INFERENCE_PRECISION_HINT": "f32"}

frames = np.random.default_rng(0).standard_normal((1, 100, 3)).astype(np.float32)
whole = ov.compile_model(mo_rnn.convert_model(SOURCE).to_openvino(), "CPU", EXACT)(frames)[0]

model = mo_rnn.convert_model(SOURCE, stateful=True)
print("States:", *model.states, sep="\n  ")
stream = ov.compile_model(model.to_openvino(), "CPU", EXACT).create_infer_request()

for cuts in ([1, 2, 30], [50, 99]):
    stream.reset_state()  # a new sequence begins
    chunks = np.split(frames, cuts, axis=1)
    gains = np.concatenate([stream.infer(chunk)[0] for chunk in chunks], axis=1)
    np.testing.assert_allclose(gains, whole, atol=1e-5)
    print(f"Chunks of {[chunk.shape[1] for chunk in chunks]} frames differ by {np.abs(gains - whole).max():.0e}")
