"""Sizes that an exporter has baked in are freed where their meaning is certain, and named where it is not."""

import numpy as np
import pytest
from defusedxml import ElementTree

from mo_rnn import OptionError, convert_model
from tests.helpers import assert_close, floats

from .models import GRU_WEIGHTS, answer, corpus_file, expected, model_of, request, shapes


def zeros(*shape):
    return np.zeros(shape, np.float32)


def classifier(n, t):
    body = """
        time_major = Transpose <perm = [1, 0, 2]> (x)
        g = GRU <hidden_size = 6> (time_major, W, R, B, lengths, h0)
        h = Reshape (g, steps)
        batch_major = Transpose <perm = [1, 0, 2]> (h)
        rows = Reshape (batch_major, flat)
        scores = MatMul (rows, D)
        y = Reshape (scores, back)"""
    baked = {"lengths": np.full(n, t, np.int32), "h0": zeros(1, n, 6), "steps": [t, n, 6], "flat": [n * t, 6]}
    return body, {**GRU_WEIGHTS, "D": (6, 2), **baked, "back": [-1, t, 2]}


def repeated(n, t):
    body = """m = ReduceMean <axes = [1]> (x) r = Tile (m, times) e = Expand (m, all)
        s = Add (r, x) y = Concat <axis = 2> (s, e, z)"""
    return body, {"times": [1, t, 1], "all": [n, t, 4], "z": zeros(n, t, 1)}


def last_step(n, t):
    body = "a = Gather <axis = 1> (x, last) b = Slice (x, start, stop, one) c = Squeeze (b, one) y = Add (a, c)"
    return body, {"last": np.int64(t - 1), "start": [t - 1], "stop": [t], "one": [1]}


def padded_and_cut(n, t):
    body = "p = Pad (x, pads) d = Slice (p, zero, stop, one) y = Slice (d, last, before, one, back)"
    bounds = {"stop": [t], "last": [t - 1], "before": [-t - 1]}
    return body, {"pads": [0, 2, 0, 0, 0, 0], "zero": [0], "one": [1], "back": [-1], **bounds}


def masked(n, t):
    body = """s = ReduceSum <keepdims = 0> (x, axes) lengths = Abs (s) column = Unsqueeze (lengths, one)
        real = Less (steps, column) y = Cast <to = 1> (real)"""
    return body, {"axes": [1, 2], "one": [1], "steps": np.arange(t, dtype=np.float32)}


def last_rows(n, t):
    body = "m = Transpose <perm = [1, 0, 2]> (x) f = Flatten <axis = 2> (m) y = Gather (f, rows)"
    return body, {"rows": np.arange((t - 1) * n, t * n)}


def loop(n, t):
    body = """h, y = Loop <body = step (int64 i, bool go, float[] s) => (bool on, float[] next, float[] item) {
        on = Identity (go) v = Gather <axis = 1> (x, i) j = Concat <axis = 1> (v, s) m = MatMul (j, U)
        next = Sin (m) item = Identity (next) }> (trips, yes, h0)"""
    return body, {"U": (10, 6), "trips": np.int64(t), "yes": np.bool_(True), "h0": zeros(n, 6)}


def transposed_by_reshape(n, t):
    return ("y = Reshape (x, shape)", {"shape": [t, 1, 4]}) if n == 1 else ("y = Transpose <perm = [1, 0, 2]> (x)", {})


def exported(network, n, t):
    body, constants = network(n, t)
    return model_of(f"(float[{n}, {t}, 4] x) => (float[] y)", body, **constants)


@pytest.mark.parametrize(
    "network", [classifier, repeated, last_step, padded_and_cut, masked, last_rows, loop, transposed_by_reshape]
)
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("is_free", [True, False])
def test_a_resized_model_equals_one_exported_at_that_size(network, batch, is_free):
    model = convert_model(exported(network, batch, 5), input="x[?,?,4]" if is_free else "x[3,8,4]")
    for n, t in [(3, 8), (2, 3)][: 1 + is_free]:
        x = floats(n, t, 4)
        assert_close(answer(model, x), expected(exported(network, n, t), x=x))
    assert is_free or None not in model.outputs[0].shape


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("[culprit] y = Add (x, positions)", {"positions": (5, 4)}),
        ("f = Flatten (x) [culprit] y = MatMul (f, D)", {"D": (20, 2)}),
        ("[culprit] y = Gather <axis = 1> (x, third)", {"third": np.int64(2)}),
        ("[culprit] y = Slice (x, zero, four, one)", {"zero": [0], "four": [4], "one": [1]}),
        ("[culprit] y = Reshape (x, shape)", {"shape": [1, 1, 5, 4]}),
        ("[culprit] s = ReduceSum (x, one) y = Div (s, length)", {"one": [1], "length": np.float32(5)}),
        ("[culprit] y = Slice (x, two, five, one)", {"two": [2], "five": [5], "one": [1]}),
        ("[culprit] y = Reshape (x, shape)", {"shape": [2, 10]}),
        ("t = Transpose <perm = [0, 2, 1]> (x) [culprit] y = MaxPool <kernel_shape = [5]> (t)", {}),
    ],
)
def test_the_node_that_pins_a_size_is_named(body, constants):
    with pytest.raises(OptionError, match=r"culprit.*pins axis [01] of 'x'"):
        convert_model(model_of("(float[1, 5, 4] x) => (float[] y)", body, **constants), input="x[?,?,4]")


def test_a_shape_that_contradicts_the_weights_is_refused():
    with pytest.raises(OptionError, match="pins axis 2 of 'x' to 4"):
        convert_model(exported(classifier, 1, 5), input="x[1,5,9]")


def time_major(batch):
    signature = f"(float[5, {batch}, 4] x, float[1, {batch}, 6] h0, int32[{batch}] lengths) => (float[] y)"
    return model_of(signature, "y = GRU <hidden_size = 6> (x, W, R, B, lengths, h0)", **GRU_WEIGHTS)


@pytest.mark.parametrize("batch", [1, "N"])
def test_batch_is_the_recurrent_layers_batch_axis(batch):
    model = convert_model(time_major(batch), batch=3)
    inputs = {"x": floats(5, 3, 4), "h0": floats(1, 3, 6), "lengths": np.int32([5, 1, 3])}
    assert shapes(model.inputs) == {name: x.shape for name, x in inputs.items()}
    assert_close(answer(model, *inputs.values()), expected(time_major(3), **inputs))


def test_batch_without_layers_is_axis_0_or_the_layouts():
    source = model_of("(float[A, B, 4] x) => (float[] y)", "y = Tanh (x)")
    assert convert_model(source, batch=3).inputs[0].shape == (3, None, 4)
    assert convert_model(source, batch=3, layout="tnc").inputs[0].shape == (None, 3, 4)
    with pytest.raises(OptionError, match="contradicts"):
        convert_model(source, batch=3, input_shape=[2, 5, 4])


def test_the_thai_segmenter_takes_any_length():
    folder = corpus_file("real_icu_thai_segmenter", "saved_model")
    run = np.load(folder.with_name("run0.npz"))
    model = convert_model(folder, input="embedding_input[?,?]")
    assert all(layer.native for layer in model.layers)
    assert_close(answer(model, run["in0"]), [run["out0"]])
    # With 200 steps of text on both sides, a step's label hardly depends on what lies further away.
    (longer,) = answer(model, np.tile(run["in0"], 3))
    assert_close([longer[:, 480:520]], [run["out0"][:, 80:120]], 1e-2)
    assert answer(model, run["in0"][:, :50])[0].shape == (len(run["in0"]), 50, 4)


def test_ids_fed_as_floats_stay_exact_in_bfloat16(tmp_path):
    body = "r = Reshape (x, flat) s = Sub (r, offset) ids = Cast <to = 7> (s) y = Gather (table, ids)"
    source = model_of(
        "(float[N, 8] x) => (int32[] y)", body, flat=[-1], offset=np.float32(1), table=np.arange(5000, dtype=np.int32)
    )
    model, x = convert_model(source), np.arange(4001, 4017, dtype=np.float32).reshape(2, 8)
    layers = ElementTree.parse(model.save(tmp_path)).iter("layer")
    marked = {layer.get("type") for layer in layers if layer.find("rt_info/attribute[@name='precise']") is not None}
    assert marked >= {"Parameter", "Reshape", "Subtract", "Convert"} and "Gather" not in marked
    assert request(model, precision="bf16").infer([x])[0].tolist() == list(range(4000, 4016))
