"""ONNX's com.example::ScaledSwish. Load this folder with `--extensions examples/scaled_swish`."""

from mo_rnn.plugin import Builder, Value, extractor, ops


@extractor("onnx", "com.example::ScaledSwish")
def scaled_swish(b: Builder, x: Value, *, beta: float = 1.0) -> Value:
    return x * b.add(ops.Sigmoid(), beta * x)
