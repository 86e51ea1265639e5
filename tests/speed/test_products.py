"""Products that are cut, joined or looked up, and convolutions that are respelled, each with its near misses."""

import numpy as np
import pytest

from tests.helpers import floats
from tests.onnx.oracle import parse

from .models import changes_the_graph, check, count, layer_weights, stack
from .test_convolutions import convolution


def check_rule(replacer, applies, model, folder, *calls):
    check(model, folder, *calls)
    assert changes_the_graph(replacer, model) == applies


@pytest.mark.parametrize(
    ("between", "outputs", "applies"),
    [("Add(p, bias)", 2, True), ("Add(p, by_row)", 2, False), ("Relu(p)", 2, False), ("Add(p, bias)", 40, False)],
)
def test_two_linear_layers_become_one(between, outputs, applies, tmp_path):
    text = f"(float[4,20] x) => (float[?,?] y) {{ p = MatMul(x, w) q = {between} y = MatMul(q, v) }}"
    model = parse(text, w=floats(20, 3), v=floats(3, outputs), bias=floats(3), by_row=floats(4, 1))
    check_rule("join_linear_layers", applies, model, tmp_path)


@pytest.mark.parametrize(
    ("move", "applies"),
    [
        ("Transpose<perm=[1,0,2]>(rows)", True),
        ("Slice(rows, last, first, one, last)", True),
        ("Gather<axis=1>(rows, last)", True),
        ("Transpose<perm=[0,2,1]>(rows)", False),
        ("Slice(rows, last, first, last, last)", False),
    ],
)
def test_a_product_of_whole_rows_is_looked_up(move, applies, tmp_path):
    text = f"""(int64[N,3] ids) => (float[?,?,?] y) {{
        rows = Gather(table, ids) moved = {move} p = MatMul(moved, w) y = Add(p, bias)
    }}"""
    model = parse(text, table=floats(9, 3), w=floats(3, 5), bias=floats(5), last=[-1], first=[-99], one=[1])
    check_rule("fold_product_into_table", applies, model, tmp_path, [np.array([[0, 8, -2], [3, -9, 1]])])


@pytest.mark.parametrize("forms", ["kernel", "loop"])
def test_a_layer_on_looked_up_rows(forms, tmp_path):
    text = """(int64[T,N] ids, int32[N] lengths) => (float[?,?,?,?] y, float[?,?,?] h, float[?,?,?] c) {
        x = Gather(table, ids) y, h, c = LSTM<hidden_size=4, direction="bidirectional">(x, l_w, l_r, l_b, lengths)
    }"""
    calls = [[np.arange(5 * len(x)).reshape(5, -1) % 9 - 4, np.array(x, np.int32)] for x in ([3], [5, 1, 2], [5])]
    check(parse(text, table=floats(9, 3), **layer_weights("l", directions=2)), tmp_path, *calls, forms=forms)


@pytest.mark.parametrize(("start", "applies"), [("two", True), ("one", False)])
def test_rows_are_cut_before_a_product_only_if_every_reader_drops_them(start, applies, tmp_path):
    text = f"""(float[N,6,5] x) => (float[?,?,?] y, float[?,?,?] z) {{
        p = MatMul(x, w) left = Slice(p, zero, two, two) right = Slice(p, two, end, two)
        y = Slice(left, two, end, one) z = Slice(right, {start}, end, one)
    }}"""
    model = parse(text, w=floats(5, 4), zero=[0], one=[1], two=[2], end=[99])
    check_rule("cut_rows_before_product", applies, model, tmp_path, [floats(2, 6, 5)])


@pytest.mark.parametrize(("axis", "applies"), [(1, True), (2, False)])
def test_indices_are_cut_before_a_gather(axis, applies, tmp_path):
    text = "(float[N,6] x) => (float[?,?,?] y) { g = Gather<axis=1>(x, picks) y = Slice(g, last, zero, axis, last) }"
    model = parse(text, picks=[[0, 1, 2], [5, -2, 1], [3, 3, 0]], last=[-1], zero=[0], axis=[axis])
    check_rule("cut_indices_before_gather", applies, model, tmp_path, [floats(2, 6)])


@pytest.mark.parametrize(
    ("attributes", "applies"),
    [
        ({"pads": [1, 0, 0, 3], "dilations": [1, 2], "group": 2}, True),
        ({"pads": [2, 0, 0, 0]}, False),
        ({"strides": [1, 2]}, False),
    ],
)
def test_a_transposed_convolution_with_no_stride_is_a_convolution(attributes, applies, tmp_path):
    model = convolution(["N", 4, "H", "W"], [4, 3, 2, 3], "ConvTranspose", **attributes)
    check_rule("convolve_with_flipped_kernel", applies, model, tmp_path, [floats(2, 4, 5, 6)])


@pytest.mark.parametrize(("attributes", "applies"), [("", True), ("<strides=[2]>", False), ("<pads=[1,0]>", False)])
def test_a_convolution_of_one_tap_on_turned_channels_is_a_product(attributes, applies, tmp_path):
    text = f"(float[N,T,3] x) => (float[?,?,?] y) {{ t = Transpose<perm=[0,2,1]>(x) y = Conv{attributes}(t, w) }}"
    check_rule("convolve_points_by_product", applies, parse(text, w=floats(4, 3, 1)), tmp_path, [floats(2, 5, 3)])


def test_layers_with_a_body_for_one_row_share_one_branch(tmp_path):
    calls = [[floats(*shape, 3)] for shape in [(5, 1), (5, 3), (1, 1)]]
    converted = check(stack(), tmp_path, *calls, forms="loop")
    assert (count(converted, "If"), [layer.name for layer in converted.layers]) == (1, ["l0", "l1"])


@pytest.mark.parametrize(("between", "applies"), [("Add(bias, p)", True), ("Sub(bias, p)", False)])
def test_a_bias_may_come_first(between, applies, tmp_path):
    text = f"(float[4,20] x) => (float[?,?] y) {{ p = MatMul(x, w) q = {between} y = MatMul(q, v) }}"
    check_rule("join_linear_layers", applies, parse(text, w=floats(20, 3), v=floats(3, 2), bias=floats(3)), tmp_path)


@pytest.mark.parametrize(("rows", "applies"), [(3, True), (2000, False), ("N", False)])
def test_only_a_small_fixed_product_is_kept_from_its_activation(rows, applies, tmp_path):
    text = f"(float[{rows},5] x) => (float[?,?] y) {{ p = MatMul(x, w) q = Add(p, bias) y = Sigmoid(q) }}"
    model, x = parse(text, w=floats(5, 4), bias=floats(4)), floats(3 if rows == "N" else rows, 5)
    check_rule("activate_apart_from_product", applies, model, tmp_path, [x])


@pytest.mark.parametrize(
    ("kernel", "attributes", "applies"),
    [
        ([4, 3, 1, 5], {"strides": [1, 2], "pads": [0, 2, 0, 2]}, True),
        ([4, 3, 2, 3], {"strides": [1, 3], "pads": [1, 1, 0, 0], "output_padding": [0, 2], "group": 2}, True),
        ([4, 2, 1, 2], {"strides": [4, 1], "output_padding": [3, 0], "dilations": [1, 2]}, True),
        ([4, 3, 2, 3], {"strides": [1, 2], "dilations": [1, 2]}, False),
        ([4, 3, 2, 3], {"strides": [2, 2]}, False),
        ([4, 1, 2, 3], {"strides": [1, 2], "group": 4}, False),
    ],
)
def test_a_strided_transposed_convolution_takes_its_phases_as_channels(kernel, attributes, applies, tmp_path):
    model = convolution([2, 4, 3, 7], kernel, "ConvTranspose", **attributes)
    check_rule("convolve_phase_by_phase", applies, model, tmp_path)


def fourier_basis(taps, window):
    angles = 2 * np.pi * np.outer(np.arange(taps), np.arange(taps // 2 + 1)) / taps
    return (np.concatenate([np.cos(angles), np.sin(angles)], 1) * window[:, None]).astype(np.float32)


@pytest.mark.parametrize(
    ("taps", "window", "applies"),
    [(256, np.hanning(257)[:-1], True), (255, np.ones(255), True), (256, np.hanning(256), False)],
)
def test_a_fourier_basis_is_folded_only_if_its_window_is_symmetric_too(taps, window, applies, tmp_path):
    model = parse(f"(float[N,4,{taps}] x) => (float[?,?,?] y) {{ y = MatMul(x, w) }}", w=fourier_basis(taps, window))
    check_rule("fold_symmetric_weights", applies, model, tmp_path, [floats(2, 4, taps, scale=0.1)])


@pytest.mark.parametrize(("place", "weight"), [((3, 5), np.inf), (np.s_[:, 0], 1e14)])
def test_a_huge_weight_makes_no_other_column_symmetric(place, weight, tmp_path):
    weights = floats(256, 258, scale=0.1)
    weights[place] = weight
    model = parse("(float[N,4,256] x) => (float[?,?,?] y) { p = MatMul(x, w) y = Tanh(p) }", w=weights)
    check_rule("fold_symmetric_weights", False, model, tmp_path, [floats(2, 4, 256, scale=0.1)])


@pytest.mark.parametrize("spoilt", [0, 1e-3])
def test_folded_windows_are_gathered_from_the_signal(spoilt, tmp_path):
    basis = fourier_basis(256, np.ones(256))
    basis[7, 200] += spoilt
    model = parse("(float[N,1,640] x) => (float[?,?,?] y) { y = Conv<strides=[128]>(x, w) }", w=basis.T[:, None])
    assert count(check(model, tmp_path, [floats(3, 1, 640, scale=0.1)]), "MatMul") == (1 if spoilt else 2)


@pytest.mark.parametrize(
    ("signal", "attributes", "outputs", "applies"),
    [
        ("Concat<axis=2>(cache, x)", "group=4", 1, True),
        ("Concat<axis=2>(x, cache)", "group=4", 1, True),
        ("Identity(x)", "group=4, pads=[1,2]", 1, True),
        ("Identity(x)", "group=4, pads=[6,0], dilations=[2]", 1, False),
        ("Identity(x)", "group=2, pads=[3,0]", 2, False),
        ("Neg(x)", "group=4, pads=[3,0]", 1, False),
    ],
)
def test_a_shortcut_around_a_depthwise_filter_becomes_a_tap(signal, attributes, outputs, applies, tmp_path):
    text = f"""(float[1,4,T] x, float[1,4,3] cache) => (float[?,?,?] y) {{
        signal = {signal} filtered = Conv<{attributes}>(signal, w) y = Add(x, filtered)
    }}"""
    calls = [[floats(1, 4, steps), floats(1, 4, 3, seed=1)] for steps in (1, 6)]
    check_rule("add_shortcut_to_tap", applies, parse(text, w=floats(4, outputs, 4)), tmp_path, *calls)


@pytest.mark.parametrize(("steps", "pads", "applies"), [(1, 0, True), (2, 0, False), (1, 1, False)])
def test_a_dilated_convolution_of_one_step_is_given_only_its_taps(steps, pads, applies, tmp_path):
    text = f"""(float[1,4,{6 - pads},200] cache, float[1,4,{steps},200] x) => (float[?,?,?,?] y) {{
        signal = Concat<axis=2>(cache, x) y = Conv<group=4, dilations=[3,1], pads=[{pads},1,0,1]>(signal, w)
    }}"""
    check_rule("skip_rows_between_taps", applies, parse(text, w=floats(4, 1, 3, 3)), tmp_path)


@pytest.mark.parametrize(("weights", "applies"), [("DequantizeLinear(bytes, step)", True), ("Mul(fed, step)", False)])
def test_weights_in_bytes_keep_a_product_from_its_activation_too(weights, applies, tmp_path):
    text = f"""(float[3,5] x, float[5,8] fed) => (float[?,?] y) {{
        w = {weights} p = MatMul(x, w) q = Add(p, bias) y = Sigmoid(q) }}"""
    model = parse(text, bytes=(floats(5, 8) * 50).astype(np.int8), step=np.float32(0.02), bias=floats(8))
    check_rule("activate_apart_from_product", applies, model, tmp_path)
