"""Graphs that the runtime's own optimiser breaks, on one thread, against the NumPy evaluation."""

import openvino as ov
import pytest

from mo_rnn.plugin import activations, ops
from tests.helpers import assert_close, build, compile_graph, evaluate, floats, op_counts, rewrite, run


def tanh(b, x):
    return b.add(ops.Tanh(), x)


def dense(x, width):
    return x @ floats(x.shape[-1], width) + floats(width)


def gru(b, x, h0=None):
    """Time-major."""
    layer = ops.RNNSequence(ops.Cell("gru", 4, ops.DEFAULT_ACTIVATIONS["gru"]), "zrh", 1, 0)
    return b.add_all(layer, *ops.Ports(x, floats(12, 4), floats(12, 4, seed=1), h0=h0))


def decoder(b, x):
    h = None
    for _ in range(4):
        _, h = gru(b, b.unsqueeze(x, 0), h)
        x = b.add(ops.Sin(), h)
    return x


def mish(b, x):
    return x * tanh(b, b.add(ops.SoftPlus(), x))


CASES = {
    "input joined": (lambda b, x: b.concat([tanh(b, x), gru(b, tanh(b, x))[0]], 0), (5, 2, 4)),
    "input returned": (lambda b, x: [b.reshape(tanh(b, x), [-1]), gru(b, tanh(b, x))[0]], (5, 2, 4)),
    "decoder": (decoder, ("n", 4)),
    "prelu": (lambda b, x: activations.prelu(b, dense(x, 4), floats(4, 1, 1)), (2, 4, 3, 5)),
    "scale": (lambda b, x: b.add(ops.Relu(), dense(x, 4)) * floats(4, 1, 1), ("n", 4, 3, 5)),
    "prelu after rows": (
        lambda b, x: activations.prelu(b, b.reshape(dense(b.reshape(x, [-1, 5]), 4), [2, 4, 3, 4]), floats(4, 1, 1)),
        (2, 4, 3, 5),
    ),
    "one by one": (lambda b, x: tanh(b, dense(dense(x, 1), 1)), (2, 4)),
    "gate": (lambda b, x: tanh(b, dense(dense(x, 4), 4) + x) * tanh(b, x), (2, 4)),
    "mish": (lambda b, x: dense(mish(b, dense(x, 4)), 4), (2, 4)),
    "new axis": (lambda b, x: b.reduce(ops.ReduceMean, b.unsqueeze(tanh(b, dense(x, 4)), 3), 1, True), (2, 5, 4)),
    "idle choice": (lambda b, x: b.where(b.add(ops.Less(), x, 0), 1.0, 1.0) * x, (2, 4)),
}


@pytest.mark.parametrize("case", CASES)
def test_graph(tmp_path, case):
    function, shape = CASES[case]
    graph, x = build(function, x=shape), floats(*(3 if size == "n" else size for size in shape))
    expected = evaluate(graph, x)
    compile_graph(graph, tmp_path)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    assert_close(run(ov.Core().compile_model(tmp_path / "model.xml", "CPU", settings), x), expected)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda b, x: b.concat([tanh(b, x), gru(b, tanh(b, x))[0]], 2), (5, 2, 4)),
        (lambda b, x: activations.prelu(b, dense(x, 4), floats(4)), (2, 4, 3, 5)),
        (lambda b, x: tanh(b, dense(tanh(b, dense(x, 4)), 1)), (2, 4)),
        (decoder, ("n", 4)),
    ],
)
def test_near_misses_get_no_copy(function, shape):
    assert op_counts(rewrite(build(function, x=shape), target="plain"))["Maximum"] == 0
