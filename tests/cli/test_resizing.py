"""Sizes that an exporter has baked in are freed where their meaning is certain, and named where it is not."""

import numpy as np
import pytest
from defusedxml import ElementTree

from mo_rnn import OptionError, convert_model
from tests.helpers import assert_close, floats

from .models import GRU_WEIGHTS, answer, corpus_file, expected, model_of, request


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


def masked_sum(n, t):
    """The range must follow, since the mask meets the sequence."""
    body, constants = masked(n, t)
    body = body.replace("y = Cast", "flags = Cast") + " mask = Unsqueeze (flags, two) y = Mul (x, mask)"
    return body, constants | {"two": [2]}


def difference(n, t):
    """The 1 must stay, since both slices have one length."""
    body = "a = Slice (x, one, end, one) b = Slice (x, zero, last, one) y = Sub (a, b)"
    return body, {"one": [1], "end": [2**62], "zero": [0], "last": [-1]}


def mean_by_hand(n, t):
    body = "s = ReduceSum <keepdims = 0> (x, one) m = Div (s, length) y = Mul (m, scale)"
    return body, {"one": [1], "length": np.float32(t), "scale": np.float32(t**-0.5)}


def last_three(n, t):
    return "y = Slice (x, start, end, one)", {"start": [t - 3], "end": [2**62], "one": [1]}


def decoder(n, t):
    return "m = ReduceMean <axes = [1]> (x) y = Tile (m, times)", {"times": [1, t, 1]}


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


def assert_resizes(network, batch, is_free, **keywords):
    model = convert_model(exported(network, batch, 5), input="x[?,?,4]" if is_free else "x[3,8,4]", **keywords)
    for n, t in [(3, 8), (2, 3)][: 1 + is_free]:
        x = floats(n, t, 4)
        assert_close(answer(model, x), expected(exported(network, n, t), x=x))
    assert is_free or None not in model.outputs[0].shape


@pytest.mark.parametrize("network", [classifier, repeated, loop, transposed_by_reshape, masked_sum, difference])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("is_free", [True, False])
def test_a_resized_model_equals_one_exported_at_that_size(network, batch, is_free):
    assert_resizes(network, batch, is_free)


@pytest.mark.parametrize("network", [last_step, padded_and_cut, masked, last_rows, mean_by_hand, last_three, decoder])
@pytest.mark.parametrize("is_free", [True, False])
def test_a_number_in_doubt_is_refused_until_it_is_said_to_follow(network, is_free):
    with pytest.raises(OptionError, match="may have been computed from that"):
        assert_resizes(network, 1, is_free)
    assert_resizes(network, 1, is_free, resize_follow="*")


DERIVED = {
    "parts": lambda t: ("r = Reshape (x, k) y = Softmax <axis = 2> (r)", {"k": [1, t // 2, -1, 4]}),
    "logarithm": lambda t: ("r = ReduceLogSumExp <axes = [1]> (x) y = Sub (r, k)", {"k": np.float32(np.log(t))}),
    "unbiased": lambda t: ("m = ReduceMean <axes = [1]> (x) y = Mul (m, k)", {"k": np.float32(t / (t - 1))}),
    "repeats": lambda t: ("m = ReduceMean <axes = [1]> (x) y = Tile (m, k)", {"k": [1, t - 1, 1]}),
    "resampled": lambda t: ("m = ReduceMean <axes = [1]> (x) y = Resize (m, , , k)", {"k": [1, t, 4]}),
    "covariance": lambda t: (
        "s = Slice (x, zero, stop, one) u = Transpose <perm = [0, 2, 1]> (s) m = MatMul (u, s) y = Div (m, k)",
        {"zero": [0], "stop": [-2], "one": [1], "k": np.float32(t - 2)},
    ),
}
ONE_STEP = {
    "rows": lambda t: ("r = Reshape (x, flat) q = Tanh (r) y = Reshape (q, k)", {"flat": [-1, 4], "k": [-1, t, 4]}),
    "scores": lambda t: (
        "r = Reshape (x, flat) m = MatMul (r, D) q = Reshape (m, k) y = Softmax (q)",
        {"flat": [-1, 4], "D": (4, 1), "k": [-1, t]},
    ),
}


@pytest.mark.parametrize(
    ("network", "old"),
    [*((x, 8) for x in DERIVED.values()), *((x, 1) for x in ONE_STEP.values())],
    ids=[*DERIVED, *ONE_STEP],
)
def test_a_number_derived_from_the_length_is_in_doubt(network, old):
    source, wanted = (exported(lambda n, t: network(t), 1, t) for t in (old, 12))
    with pytest.raises(OptionError, match="may have been computed from that"):
        convert_model(source, input="x[1,12,4]", layout="x(ntc)")
    model, x = convert_model(source, input="x[1,12,4]", layout="x(ntc)", resize_follow="*"), floats(1, 12, 4)
    assert_close(answer(model, x), expected(wanted, x=x))


@pytest.mark.parametrize(
    ("body", "constants", "old"),
    [
        ("y = Gather <axis = 1> (x, k)", {"k": list(range(-1, -9, -1))}, 8),
        ("y = Slice (x, zero, end, one, k)", {"zero": [0], "end": [99], "one": [1], "k": [7]}, 8),
        ("y = Reshape (x, k)", {"k": [1, -1]}, 1),
    ],
)
def test_a_number_that_can_only_be_guessed_is_refused(body, constants, old):
    with pytest.raises(OptionError, match=rf"fixes axis 1 of 'x' to {old}|pins"):
        convert_model(exported(lambda n, t: (body, constants), 1, old), input="x[1,12,4]", layout="x(ntc)")


def test_all_doubts_are_named_at_once_and_settled_one_by_one():
    def network(n, t):
        body = "[third] a = Gather <axis = 1> (x, two) [total] s = ReduceSum <keepdims = 0> (x, one)"
        body += " [mean] m = Div (s, length) y = Add (a, m)"
        return body, {"two": np.int64(2), "one": [1], "length": np.float32(t)}

    with pytest.raises(OptionError, match=r'"third": the position 2\s+"mean": the factor 5'):
        assert_resizes(network, 1, True)
    with pytest.raises(OptionError, match=r'that\s+"mean": the factor 5\s+Name'):
        assert_resizes(network, 1, True, resize_keep="third")
    assert_resizes(network, 1, True, resize_keep=["third"], resize_follow="mean")
    assert_resizes(network, 1, False, resize_keep="*", resize_follow="mean")
    with pytest.raises(OptionError, match="is named 'maen'"):
        assert_resizes(network, 1, False, resize_keep="*", resize_follow="maen")


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("y = Slice (x, zero, seven, one)", {"zero": [0], "seven": [7], "one": [1]}),
        ("y = Slice (x, less_two, end, one)", {"less_two": [-2], "end": [2**62], "one": [1]}),
        ("a = Gather <axis = 1> (x, first) y = Mul (a, third)", {"first": np.int64(0), "third": np.float32(1 / 3)}),
        ("s = Shape <start = 1, end = 2> (x) n = Cast <to = 1> (s) y = Div (x, n)", {}),
    ],
)
def test_the_files_own_numbers_and_shape_arithmetic_stay(body, constants):
    source, free = (model_of(f"(float[1, {t}, 4] x) => (float[] y)", body, **constants) for t in (5, "T"))
    x = floats(1, 9, 4)
    assert_close(answer(convert_model(source, input="x[1,?,4]"), x), expected(free, x=x))


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("[culprit] y = Add (x, positions)", {"positions": (5, 4)}),
        ("f = Flatten (x) [culprit] y = MatMul (f, D)", {"D": (20, 2)}),
        ("[culprit] y = Reshape (x, shape)", {"shape": [2, 10]}),
        ("[culprit] y, z = Split <axis = 1> (x, parts)", {"parts": [5, 0]}),
    ],
)
def test_the_node_that_pins_a_size_is_named(body, constants):
    with pytest.raises(OptionError, match=r"culprit.*pins axis 1 of 'x'"):
        convert_model(model_of("(float[1, 5, 4] x) => (float[] y)", body, **constants), input="x[?,?,4]")


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("[culprit] y = Slice (x, zero, four, one)", {"zero": [0], "four": [4], "one": [1]}),
        ("[culprit] y = Slice (x, two, five, one)", {"two": [2], "five": [5], "one": [1]}),
        ("[culprit] y = Mul (x, root)", {"root": np.float32(5**-0.5)}),
        ("[culprit] y, i = TopK <axis = 1> (x, four)", {"four": [4]}),
        ("[culprit] y = Pad (x, pads)", {"pads": [0, 0, 0, 0, 3, 0]}),
        ('[culprit] y = Resize (x, "", "", sizes)', {"sizes": [1, 10, 4]}),
        ("t = Transpose <perm = [0, 2, 1]> (x) [culprit] y = MaxPool <kernel_shape = [5]> (t)", {}),
    ],
)
def test_a_number_that_may_come_from_the_length_is_named(body, constants):
    with pytest.raises(OptionError, match=r'axis 1 of \'x\' to 5(?s:.*)"culprit": '):
        convert_model(model_of("(float[1, 5, 4] x) => (float[] y)", body, **constants), input="x[?,?,4]")


def test_a_blank_above_the_folding_limit_follows_like_a_small_one():
    body = "z = ConstantOfShape (shape) y = Concat <axis = 2> (x, z)"
    source = model_of("(float[2, 300000, 4] x) => (float[] y)", body, shape=[2, 300000, 2])
    x = floats(2, 3, 4)
    assert_close(answer(convert_model(source, input="x[2,?,4]"), x), [np.concatenate([x, zeros(2, 3, 2)], 2)])


def test_a_comparison_in_a_loop_does_not_follow_with_its_bound():
    body = """h = Loop <body = step (int64 i, bool go, float[] s) => (bool on, float[] next) {
        on = Identity (go) v = Gather (x, i) [early] e = Less (i, five) w = Where (e, v, s)
        next = Add (s, w) }> (five, yes, h0)"""
    constants = {"five": np.int64(5), "yes": np.bool_(True), "h0": zeros(4)}
    source, x = model_of("(float[5, 4] x) => (float[] h)", body, **constants), floats(7, 4)
    with pytest.raises(OptionError, match='"early": the number 5'):
        convert_model(source, input="x[?,4]")
    assert_close(answer(convert_model(source, input="x[?,4]", resize_keep="early"), x), [x[:5].sum(0) * 4])


def test_a_shape_that_contradicts_the_weights_is_refused():
    with pytest.raises(OptionError, match="pins axis 2 of 'x' to 4"):
        convert_model(exported(classifier, 1, 5), input="x[1,5,9]")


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


def scaled_sum(op_type, factor):
    body = f"s = ReduceSum <keepdims = 0> (x, one) [share] y = {op_type} (s, factor)"
    return lambda n, t: (body, {"one": [1], "factor": np.float32(factor(t))})


@pytest.mark.parametrize("network", [scaled_sum("Div", lambda t: 2 * t), scaled_sum("Mul", lambda t: 3 / t)])
def test_a_multiple_of_the_length_that_shrinks_a_sum_is_in_doubt(network):
    with pytest.raises(OptionError, match='"share": the factor'):
        assert_resizes(network, 1, True)
    assert_resizes(network, 1, True, resize_follow="share")


def test_any_other_share_of_a_sum_can_only_stay():
    with pytest.raises(OptionError, match="the factor 6, which can only stay"):
        assert_resizes(scaled_sum("Div", lambda t: t + 1), 1, True)
    assert_resizes(scaled_sum("Div", lambda t: 6), 1, True, resize_keep="share")
    assert_resizes(scaled_sum("Mul", lambda t: 6), 1, True)


def traced(before, length="T", **constants):
    """A GRU along axis 0 of what `before` makes of x."""
    body = f"{before} y = GRU <hidden_size = 6> (e, W, R, B)"
    return model_of(f"(float[{length}, N, 4] x) => (float[] y)", body, **GRU_WEIGHTS, **constants)


@pytest.mark.parametrize(
    ("before", "constant", "length"),
    [
        ("e = Reshape (x, k)", [6, 0, 4], 6),
        ("e = Add (x, k)", (6, 1, 4), 6),
        ("e = Reshape (x, k)", [-1, 0, 4], None),
        ("e = Reshape (x, k)", [6, -1, 4], None),
        ("e = Add (x, k)", (1, 1, 4), None),
    ],
)
def test_a_length_that_the_file_calls_free_is_fixed_where_only_one_fits(before, constant, length):
    source, x = traced(before, k=constant), floats(6, 2, 4)
    model = convert_model(source)
    assert model.inputs[0].shape == (length, None, 4)
    assert_close(answer(model, x), expected(source, x=x))


def test_a_length_that_a_reshape_holds_can_be_freed():
    model, x = convert_model(traced("e = Reshape (x, k)", k=[6, 0, 4]), input="x[?,?,4]"), floats(9, 2, 4)
    assert_close(answer(model, x), expected(traced("e = Identity (x)"), x=x))
    assert model.verify().passed


def test_a_mask_of_one_step_is_in_doubt():
    body = "t = Transpose <perm = [0, 2, 1]> (x) s = MatMul (x, t) [masked] y = Add (s, mask)"
    source = model_of("(float[2, 1, 4] x) => (float[] y)", body, mask=zeros(1, 1))
    with pytest.raises(OptionError, match='"masked": its mask of one step'):
        convert_model(source, input="x[2,5,4]", layout="x(ntc)")


@pytest.mark.parametrize("keywords", [{"input": "x[5,?,4]"}, {"stateful": True}])
def test_the_summary_warns_of_a_file_of_one_step(keywords):
    assert "a single step" in repr(convert_model(traced("e = Relu (x)", 1), **keywords))
    assert "a single step" not in repr(convert_model(traced("e = Relu (x)", 2), **keywords))
