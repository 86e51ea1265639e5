"""ONNX cases that no exporter writes, in ONNX's own syntax. The answers are ONNX Runtime's."""

from recording import floats, main, random_weight, record  # first: it turns telemetry off

# isort: split
import onnx
import onnxruntime

HEADER = '<ir_version: 8, opset_import: ["": 16]>'


def save(folder, text, weights, inputs):
    model = onnx.parser.parse_model(HEADER + text)
    for name, shape in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random_weight(name, shape, 256), name))
    onnx.save(model, folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    names, outputs = [item.name for item in inputs], [output.name for output in model.graph.output]
    record(folder, "model.onnx", inputs, outputs, lambda *arrays: session.run(None, dict(zip(names, arrays))))


def peephole_lstm(folder):
    text = """
    peephole (float[T, N, 128] x) => (float[T, 1, N, 256] y, float[1, N, 256] h, float[1, N, 256] c) {
        y, h, c = LSTM <hidden_size = 256> (x, w, r, b, , , , p)
    }"""
    weights = {"w": (1, 1024, 128), "r": (1, 1024, 256), "b": (1, 2048), "p": (1, 768)}
    save(folder, text, weights, [floats("x", "T", "N", 128)])


def scan_lstm(folder):
    text = """
    scan (float[T, N, 128] x, float[N, 256] h0, float[N, 256] c0)
    => (float[T, N, 256] y, float[N, 256] h, float[N, 256] c) {
        h, c, y = Scan (h0, c0, x) <num_scan_inputs = 1, body = step (
            float[N, 256] old_h, float[N, 256] old_c, float[N, 128] row
        ) => (float[N, 256] new_h, float[N, 256] new_c, float[N, 256] item) {
            from_input = Gemm (row, w, b)
            from_state = MatMul (old_h, r)
            sums = Add (from_input, from_state)
            i_sum, f_sum, g_sum, o_sum = Split <axis = 1> (sums)
            i = Sigmoid (i_sum)
            f = Sigmoid (f_sum)
            g = Tanh (g_sum)
            o = Sigmoid (o_sum)
            kept = Mul (f, old_c)
            added = Mul (i, g)
            new_c = Add (kept, added)
            squashed = Tanh (new_c)
            new_h = Mul (o, squashed)
            item = Identity (new_h)
        }>
    }"""
    inputs = [floats("x", "T", "N", 128), floats("h0", "N", 256), floats("c0", "N", 256)]
    save(folder, text, {"w": (128, 1024), "r": (256, 1024), "b": (1024,)}, inputs)


if __name__ == "__main__":
    main({"onnx_peephole_lstm": peephole_lstm, "onnx_scan_lstm": scan_lstm})
