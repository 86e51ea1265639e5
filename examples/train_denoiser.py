"""Trains the small denoiser of docs/walkthrough.md, and writes denoiser.onnx, samples.npz and test.npz.

Its LSTM keeps the random weights that it starts with, and its dense layer is fitted by least squares.
"""

import numpy as np
import onnx

BANDS, UNITS = 16, 256
MODEL = f"""
<ir_version: 8, opset_import: ["" : 17]>
denoiser (float[batch, time, {BANDS}] noisy) => (float[batch, time, {BANDS}] clean) <int64[1] one = {{1}}> {{
    time_major = Transpose <perm = [1, 0, 2]> (noisy)
    [lstm] steps = LSTM <hidden_size = {UNITS}> (time_major, W, R)
    hidden = Squeeze (steps, one)
    batch_major = Transpose <perm = [1, 0, 2]> (hidden)
    [dense] clean = MatMul (batch_major, dense_weights)
}}
"""
random = np.random.default_rng(0)


def recordings(count, frames):
    """Returns slow waves of shape [count, frames, BANDS], with noise and without."""
    speeds, phases = random.uniform(0.01, 0.05, (count, 1, BANDS)), random.uniform(0, 2 * np.pi, (count, 1, BANDS))
    clean = 0.5 * np.sin(speeds * np.arange(frames)[:, None] + phases)
    return (clean + random.normal(0, 0.2, clean.shape)).astype(np.float32), clean.astype(np.float32)


def lstm(x, w, r):
    """Returns h for each frame. The gates are in ONNX's order."""
    h = c = np.zeros((len(x), UNITS))
    outputs = []
    for frame in x.swapaxes(0, 1):
        *gates, candidate = np.split(frame @ w.T + h @ r.T, 4, axis=1)
        input_gate, output_gate, forget_gate = 1 / (1 + np.exp(-np.array(gates)))
        c = forget_gate * c + input_gate * np.tanh(candidate)
        h = output_gate * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs, axis=1)


w, r = random.normal(0, 0.2, (4 * UNITS, BANDS)), random.normal(0, 0.06, (4 * UNITS, UNITS))
noisy, clean = recordings(40, 100)
hidden, targets = lstm(noisy, w, r).reshape(-1, UNITS), clean.reshape(-1, BANDS)
dense = np.linalg.solve(hidden.T @ hidden + np.eye(UNITS), hidden.T @ targets)

model = onnx.parser.parse_model(MODEL)
for name, weights in {"W": w[None], "R": r[None], "dense_weights": dense}.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), name))
onnx.checker.check_model(model, full_check=True)
onnx.save(model, "denoiser.onnx")

frames, _ = recordings(1, 500)
np.savez("samples.npz", noisy=frames.reshape(500, 1, 1, BANDS))  # 500 calls of one frame each
noisy, clean = recordings(1, 300)
answer = (lstm(noisy, w, r) @ dense).astype(np.float32)
np.savez("test.npz", noisy=noisy, clean=answer)
print(f"The noise is {np.std(noisy - clean):.2f} before the model, and {np.std(answer - clean):.2f} after it.")
