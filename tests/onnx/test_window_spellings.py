"""Convolutions, pools and their channels, which the runtime gets wrong unless they are spelled otherwise."""

import pytest

from mo_rnn import convert_model
from tests.helpers import floats

from .oracle import Fixed, check, check_at_fixed_shapes, parse, single


@pytest.mark.parametrize("batch", [1, 4])
def test_two_transposes_after_a_convolution(tmp_path, batch):
    text = f"""(float[{batch},2,4,4] x) => (y) {{
        c = Conv(x, w)  t = Transpose<perm=[0,2,3,1]>(c)  m = Reshape(t, merged)  y = Transpose<perm=[0,2,1]>(m) }}"""
    check(parse(text, w=floats(2, 2, 1, 1), merged=[batch, 4, 8]), tmp_path, [floats(batch, 2, 4, 4)])


def test_pooled_channels_are_cut_backwards(tmp_path):
    text = "(float[1,16,4] x) => (y) { p = MaxPool<kernel_shape=[2]>(x)  y = Slice(p, start, stop, axis, step) }"
    check(parse(text, start=[8], stop=[0], axis=[1], step=[-1]), tmp_path, [floats(1, 16, 4)])


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(
    ("image", "filters", "window"),
    [
        ((2, 1, 1), (2, 1, 1), {"pads": [2, 1], "strides": [3]}),
        ((2, 3, 4, 1), (24, 1, 2, 2), {"group": 3, "pads": [2, 1, 0, 3], "strides": [2, 2], "dilations": [2, 2]}),
        ((2, 8, 0), (4, 4, 2), {"group": 2, "pads": [1, 1]}),
    ],
)
def test_a_convolution_that_reads_only_padding(tmp_path, image, filters, window, free):
    inputs = [floats(*image), Fixed(floats(*filters)), Fixed(floats(filters[0]))]
    model, fed = single("Conv", inputs, free=free, **window)
    check(model, tmp_path, fed)


@pytest.mark.parametrize("pads", [[2, 2], [4, 0]])
def test_a_convolution_that_always_meets_its_input_pads_by_itself(pads):
    model, _ = single("Conv", [floats(1, 4, 9), Fixed(floats(4, 4, 3))], free=True, pads=pads, dilations=[2])
    assert "Pad(" not in str(convert_model(model).graph)


@pytest.mark.parametrize("bias", ['""', "bias"])
def test_a_sum_widens_the_one_channel_of_a_convolution(tmp_path, bias):
    text = f"(float[N,1,T] x, float[?,?,?] other) => (y) {{ c = Conv<pads=[0,2]>(x, w, {bias})  y = Sub(c, other) }}"
    check(parse(text, w=floats(1, 1, 3), bias=floats(1)), tmp_path, [floats(4, 1, 2), floats(4, 2, 2)])


@pytest.mark.parametrize("repeat", ["Expand(c, twice)", "Tile(c, twice)", "Concat<axis=2>(c, c)"])
def test_channels_at_one_position_are_repeated_and_pooled(tmp_path, repeat):
    text = (
        f"(float[1,8,3] x) => (y, z) {{ c = Conv(x, w)  y = {repeat}  z = MaxPool<kernel_shape=[3], pads=[1,1]>(c) }}"
    )
    check(parse(text, w=floats(2, 8, 3), twice=[1, 1, 2]), tmp_path, [floats(1, 8, 3)], target="plain")


def test_channels_come_to_one_position_once_the_shapes_are_fixed(tmp_path):
    text = """(float[N,8,T] x) => (y, z) {
        c = Conv(x, w)  y = Expand(c, twice)  z = MaxPool<kernel_shape=[3], pads=[1,1]>(c) }"""
    check_at_fixed_shapes(parse(text, w=floats(2, 8, 3), twice=[1, 1, 2]), tmp_path, [floats(1, 8, 3)])


def test_pooled_channels_are_repeated_to_two_sizes(tmp_path):
    text = "(float[N,2,4] x) => (y, z) { c = GlobalAveragePool(x)  y = Expand(c, thrice)  z = Tile(c, twice) }"
    check(parse(text, twice=[1, 1, 2], thrice=[1, 1, 3]), tmp_path, [floats(1, 2, 4)])


@pytest.mark.parametrize("window", ["Conv(x, w)", "ConvTranspose(x, transposed)"])
@pytest.mark.parametrize("move", ["Slice(c, start, stop, axis)", "Pad(c, amounts)"])
def test_one_channel_of_a_free_width_is_cut_or_padded(tmp_path, window, move):
    text = f"""(float[5,2,4,W] x) => (y) {{
        c = {window}  m = {move}  y = MaxPool<kernel_shape=[1,1], strides=[2,2]>(m) }}"""
    weights = {"w": floats(1, 2, 1, 1), "transposed": floats(2, 1, 1, 1)}
    model = parse(text, **weights, start=[1], stop=[4], axis=[2], amounts=[0, 0, 0, 0, 0, 0, 0, 1])
    check(model, tmp_path, [floats(5, 2, 4, 1)], [floats(5, 2, 4, 4)], target="plain")


def test_a_stride_leaves_one_column_of_an_image_with_free_channels(tmp_path):
    text = "(float[?,?,?,?] x) => (y) { y = Conv<pads=[1,0,1,1], strides=[1,2]>(x, w, bias) }"
    check(parse(text, w=floats(8, 1, 2, 2), bias=floats(8)), tmp_path, [floats(4, 1, 5, 5)], [floats(1, 1, 2, 2)])


def test_the_models_own_maximum_is_repeated_and_pooled(tmp_path):
    text = """(float[1,8,3] x) => (y, z) {
        c = Conv(x, w)  m = Max(c, c)  y = Expand(m, twice)  z = MaxPool<kernel_shape=[3], pads=[1,1]>(m) }"""
    check(parse(text, w=floats(2, 8, 3), twice=[1, 1, 2]), tmp_path, [floats(1, 8, 3)], target="plain")


@pytest.mark.parametrize("step", ["Identity(c)", "Mul(c, k)", "Mul(k, c)", "Add(k, c)", "Sub(k, c)"])
@pytest.mark.parametrize("join", ["Add", "Sub"])
def test_a_tensor_is_added_to_a_convolution_at_one_position(tmp_path, step, join):
    text = f"(float[N,2,3,W] x, float[N,8,1,W] other) => (y) {{ c = Conv(x, w)  s = {step}  y = {join}(s, other) }}"
    calls = ([floats(n, 2, 3, width), floats(n, 8, 1, width, seed=1)] for n in (1, 2) for width in (1, 3))
    check(parse(text, w=floats(8, 2, 3, 1), k=floats(8, 1, 1)), tmp_path, *calls)


@pytest.mark.parametrize("step", ["Softmax<axis=2>", "AveragePool<kernel_shape=[2,2]>"])
@pytest.mark.parametrize("repeats", [[1, 2, 1, 1], [1, 1, 1, 3], [2, 1, 1, 1]])
def test_one_channel_of_a_free_shape_is_tiled(tmp_path, step, repeats):
    model = parse(f"(float[N,1,3,W] x) => (y) {{ s = {step}(x)  y = Tile(s, repeats) }}", repeats=repeats)
    check(model, tmp_path, [floats(2, 1, 3, 4)], [floats(1, 1, 3, 2)])


@pytest.mark.parametrize("step", ["Mul", "Add"])
def test_a_tensor_is_added_to_a_convolution_behind_reshapes_that_cancel(tmp_path, step):
    text = f"""(float[N,2,3,W] x, float[N,8,1,W] other) => (y) {{
        c = Conv(x, w)  u = Unsqueeze(c, first)  v = {step}(u, k)  s = Squeeze(v, first)  y = Add(s, other) }}"""
    calls = ([floats(n, 2, 3, 1), floats(n, 8, 1, 1, seed=1)] for n in (1, 2))
    check(parse(text, w=floats(8, 2, 3, 1), k=floats(8, 1, 1), first=[0]), tmp_path, *calls)


def test_a_vector_is_added_to_a_flattened_convolution(tmp_path):
    text = "(float[N,2,3,W] x, float[?] other) => (y) { c = Conv(x, w)  s = Reshape(c, flat)  y = Add(s, other) }"
    check(parse(text, w=floats(8, 2, 3, 1), flat=[-1]), tmp_path, [floats(1, 2, 3, 1), floats(8)])
