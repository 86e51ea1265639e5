"""Ordinary graphs that the runtime gets wrong unless they are spelled otherwise."""

import numpy as np
import pytest

from mo_rnn import convert_model
from tests.helpers import assert_close, build, compile_graph, floats

from .oracle import Fixed, check, check_at_fixed_shapes, parse, single


def test_a_joined_vector_keeps_its_signs(tmp_path):
    text = "(float[4] a, float[3] b) => (y, z) { y = Concat<axis=0>(a, b)  z = Abs(y) }"
    check(parse(text), tmp_path, [floats(4), floats(3)])


def test_a_constant_adds_its_axes(tmp_path):
    text = "(float[4,1,1] x) => (y) { p = MatMul(x, w)  row = Reshape(p, flat)  y = Add(row, c) }"
    check(parse(text, w=floats(4, 1, 1), flat=[1, 4], c=floats(1, 1, 1)), tmp_path, [floats(4, 1, 1)])


@pytest.mark.parametrize("batch", [1, 4])
def test_two_transposes_after_a_convolution(tmp_path, batch):
    text = f"""(float[{batch},2,4,4] x) => (y) {{
        c = Conv(x, w)  t = Transpose<perm=[0,2,3,1]>(c)  m = Reshape(t, merged)  y = Transpose<perm=[0,2,1]>(m) }}"""
    check(parse(text, w=floats(2, 2, 1, 1), merged=[batch, 4, 8]), tmp_path, [floats(batch, 2, 4, 4)])


def test_a_free_axis_is_widened(tmp_path):
    text = """(float[?,?] x, float[?,?] like, float[?,?] d) => (y) {
        s = Shape(like)  e = Expand(x, s)  y = Div(e, d) }"""
    shapes = [(1, 3), (2, 3), (2, 3)], [(0, 0), (1, 0), (0, 0)], [(2, 3), (1, 3), (1, 1)]
    check(parse(text), tmp_path, *([floats(*shape) for shape in call] for call in shapes))


def test_variables_start_from_the_halves_of_an_input(tmp_path):
    def model(b, x, start):
        totals = []
        for name, half in zip("ab", b.split(start, 2, 1)):
            totals.append(b.read_state(name, half * 2) + x)
            b.assign_state(name, totals[-1])
        return b.concat(totals, 1)

    request = compile_graph(build(model, x=("N", 2), start=("N", 4)), tmp_path).create_infer_request()
    x, start = floats(3, 2), floats(3, 4)
    for calls in (1, 2):
        assert_close([request.infer([x, start])[0]], [2 * start + calls * np.tile(x, 2)])


@pytest.mark.parametrize("condition", ["Identity(go)", "Less(mean, limit)"])
def test_a_state_widens_from_one_fixed_shape_to_another(tmp_path, condition):
    text = f"""(float[4,8] x) => (y) {{ last, y = Loop(steps, true, first) <body = step (int64 i, bool go, float[] h)
        => (on, new, item) {{ s = Add(h, x)  new = Sin(s)  item = Identity(new)
            mean = ReduceMean<keepdims=0>(new)  on = {condition} }}> }}"""
    model = parse(text, steps=13, true=True, first=floats(1, 8), limit=np.float32(9))
    check(model, tmp_path, [floats(4, 8)], [floats(4, 8, seed=1)])


def test_pooled_channels_are_cut_backwards(tmp_path):
    text = "(float[1,16,4] x) => (y) { p = MaxPool<kernel_shape=[2]>(x)  y = Slice(p, start, stop, axis, step) }"
    check(parse(text, start=[8], stop=[0], axis=[1], step=[-1]), tmp_path, [floats(1, 16, 4)])


@pytest.mark.parametrize("steps", [1, 3])
def test_a_free_batch_meets_a_fixed_state(tmp_path, steps):
    text = f'(float[{steps},N,2] x) => (y) {{ y = GRU<hidden_size=1>(x, w, r, "", "", h) }}'
    check(parse(text, w=floats(1, 3, 2), r=floats(1, 3, 1), h=floats(1, 2, 1)), tmp_path, [floats(steps, 2, 2)])


def test_a_free_shape_is_tiled_along_several_axes(tmp_path):
    check(parse("(float[3,1,1,?] x) => (y) { y = Tile(x, n) }", n=[2, 2, 2, 1]), tmp_path, [floats(3, 1, 1, 3)])


def test_attention_with_many_operands(tmp_path):
    inputs = ", ".join(f"float[?,3] {name}" for name in "xabcde")
    text = f"""({inputs}) => (y) {{ p = MatMul(x, k)  pa = Add(p, a)  pb = Add(pa, b)  s = Softmax(pb)  sc = Mul(s, c)
        q = MatMul(sc, v)  qd = Add(q, d)  y = Add(qd, e) }}"""
    check(parse(text, k=floats(3, 3), v=floats(3, 3, seed=1)), tmp_path, [floats(2, 3, seed=n) for n in range(6)])


def test_a_broadcast_to_ones_adds_its_axes(tmp_path):
    check(parse("(float[?,3] x) => (y) { y = Expand(x, ones) }", ones=[1, 1, 1]), tmp_path, [floats(2, 3)])


def test_a_sum_of_nothing_beside_a_free_size(tmp_path):
    text = "(float[?,0] x) => (y) { u = Unsqueeze(x, first)  y = ReduceSum(u, axes) }"
    check(parse(text, first=[0], axes=[0, 2]), tmp_path, [floats(2, 0)])


def test_arithmetic_on_an_empty_broadcast(tmp_path):
    text = "(float[?] x) => (y) { n = Shape(x)  half = Div(n, two)  e = Expand(c, half)  y = HardSigmoid(e) }"
    check(parse(text, two=2, c=np.float32(0.5)), tmp_path, [floats(4)], [floats(1)])


def test_a_product_with_a_vector_is_negated(tmp_path):
    text = "(float[2,1,8] x) => (y) { p = MatMul(x, w)  y = Neg(p) }"
    check(parse(text, w=floats(8)), tmp_path, [floats(2, 1, 8)])


def test_an_empty_tensor_keeps_its_free_size(tmp_path):
    text = "(float[5,0,?] x, float[1,5,0,?] z) => (y) { u = Unsqueeze(x, first)  y = Concat<axis=0>(u, z) }"
    check(parse(text, first=[0]), tmp_path, [floats(5, 0, 3), floats(1, 5, 0, 3)])


def test_elements_are_gathered_from_a_slice(tmp_path):
    text = "(float[4,2] x, int64[1,2] i) => (y) { s = Slice(x, zero, one, zero)  y = GatherElements<axis=1>(s, i) }"
    check(parse(text, zero=[0], one=[1]), tmp_path, [floats(4, 2), np.int64([[1, 0]])])


@pytest.mark.parametrize(
    ("first", "row"), [("4,2,8,D", "4,8,4"), ("N,2,8,4", "4,8,4"), ("4,2,8,4", "4,8,D"), ("N,2,8,4", "N,8,4")]
)
def test_a_state_grows_from_a_fixed_size_beside_free_ones(tmp_path, first, row):
    text = f"""(float[{first}] x, float[{row}] r) => (y) {{
        last, y = Loop(steps, "", x) <body = step (int64 i, bool go, float[] h) => (on, new, item) {{
            on = Identity(go)  u = Unsqueeze(r, axis)  new = Concat<axis=1>(u, h)
            item = ReduceSum<keepdims=0>(new, axis) }}> }}"""
    check(parse(text, steps=13, axis=[1]), tmp_path, [floats(4, 2, 8, 4), floats(4, 8, 4)])


def test_two_kernels_share_a_transposed_input(tmp_path):
    text = """(float[2,N,3] x) => (y) {
        clipped = RNN<hidden_size=3, direction="bidirectional", clip=0.7>(x, r, r)
        turned = Transpose<perm=[0,2,1,3]>(clipped)  merged = Reshape(turned, shape)  both = Concat<axis=2>(merged, x)
        steps = RNN<hidden_size=3, direction="bidirectional">(both, w, r)
        total = ReduceSum<keepdims=0>(steps, axis)  y = Concat<axis=2>(total, both) }"""
    check(parse(text, w=floats(2, 3, 9), r=floats(2, 3, 3), axis=[1], shape=[0, 0, -1]), tmp_path, [floats(2, 3, 3)])


@pytest.mark.parametrize("rows", ["3", "N"])
def test_arithmetic_after_an_attention_adds_axes(tmp_path, rows):
    text = f"""(float[{rows},4] x, float[2,2,3,4] z) => (y) {{ keys = Transpose(x)  scores = MatMul(x, keys)
        shares = Softmax(scores)  mixed = MatMul(shares, x)  y = Add(mixed, z) }}"""
    check(parse(text), tmp_path, [floats(3, 4), floats(2, 2, 3, 4)])


def test_one_row_of_steps_serves_the_rows_of_a_state(tmp_path):
    text = """(float[N,T,4] x, float[M,4] h0) => (y) { shape = Shape(x)  steps = Gather(shape, one)
        last, y = Loop(steps, "", h0) <body = step (int64 i, bool go, float[] h) => (on, new, item) {
            on = Identity(go)  row = Gather<axis=1>(x, i)  a = MatMul(row, w)  c = MatMul(h, r)  s = Add(a, c)
            z = Sigmoid(s)  g = Sigmoid(c)  gated = Mul(g, h)  p = MatMul(gated, w)  fresh = Tanh(p)
            kept = Mul(z, h)  rest = Sub(whole, z)  admitted = Mul(rest, fresh)  new = Add(kept, admitted)
            item = Identity(new) }> }"""
    model = parse(text, w=floats(4, 4), r=floats(4, 4, seed=1), one=1, whole=np.float32(1))
    check(model, tmp_path, [floats(2, 3, 4), floats(2, 4)], [floats(1, 1, 4), floats(3, 4)])


def test_an_attention_is_returned_and_chosen_from(tmp_path):
    text = """(float[3,4] x, float[3,4] z) => (y, mixed) { keys = Transpose(x)  scores = MatMul(x, keys)
        shares = Softmax(scores)  mixed = MatMul(shares, x)
        total = ReduceSum<keepdims=0>(z)  never = Less(total, total)  y = Where(never, zero, mixed) }"""
    check(parse(text, zero=np.float32(0)), tmp_path, [floats(3, 4), floats(3, 4, seed=1)])


@pytest.mark.parametrize(("keys", "width"), [(1, 1), (1, "?"), (3, 3)])
@pytest.mark.parametrize("is_fed", [False, True])
def test_a_softmax_over_few_keys_between_two_products(tmp_path, keys, width, is_fed):
    weights = {"w": floats(3, keys), "r": floats(keys, 3, seed=1)}
    fed, stored = (weights, {}) if is_fed else ({}, weights)
    inputs = "".join(f", float{list(array.shape)} {name}" for name, array in fed.items())
    text = f"""(float[N,2,3] x, float[N,2,{width}] bias{inputs}) => (y) {{
        p = MatMul(x, w)  scores = Add(p, bias)  shares = Softmax(scores)  t = Tanh(shares)  y = MatMul(t, r) }}"""
    check(parse(text, **stored), tmp_path, [floats(3, 2, 3), floats(3, 2, keys), *fed.values()])


PLAIN, TRANSPOSED = "MatMul({}, w)", "Gemm<transB=1>({}, w)"


@pytest.mark.parametrize(
    ("outer", "inner"), [(PLAIN, TRANSPOSED), (TRANSPOSED, PLAIN), (TRANSPOSED, "MatMul({}, copy)")]
)
def test_a_square_matrix_and_its_transpose_in_two_bodies(tmp_path, outer, inner):
    text = f"""(float[N,24] x, int64 steps) => (y) {{ first = {outer.format("x")}
        y = Loop(steps, "", first) <body = step (int64 i, bool go, float[] h) => (on, new) {{
            on = Identity(go)  product = {inner.format("h")}  new = Sin(product) }}> }}"""
    weights = floats(24, 24, scale=0.2)
    check(parse(text, w=weights, copy=weights), tmp_path, [floats(2, 24), 2])


@pytest.mark.parametrize(
    ("widen", "stored"),
    [("Cast<to=1>(small)", np.float16), ("DequantizeLinear(small, step)", np.int8)],
)
def test_a_compressed_square_matrix_and_its_transpose(tmp_path, widen, stored):
    text = f"(float[N,24] x) => (y) {{ w = {widen}  p = MatMul(x, w)  h = Sin(p)  y = Gemm<transB=1>(h, w) }}"
    model = parse(text, small=floats(24, 24, scale=2).astype(stored), step=np.float32(0.1))
    check(model, tmp_path, [floats(2, 24)], tolerance=1e-3)


def test_an_unrelated_square_matrix_stays_as_stored(tmp_path):
    text = "(float[N,24] x) => (y) { p = MatMul(x, v)  h = Sin(p)  y = Gemm<transB=1>(h, w) }"
    check(parse(text, w=floats(24, 24), v=floats(24, 24, seed=1)), tmp_path, [floats(2, 24)])
    assert (tmp_path / "model.xml").read_text().count('transpose_b="true"') == 1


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


def test_empty_data_takes_any_empty_shape(tmp_path):
    text = """(float[A,B,4] x, float[C] z) => (y) { rows = Shape<end=1>(x)  size = Shape(z)
        target = Concat<axis=0>(rows, size, two)  y = Reshape<allowzero=1>(x, target) }"""
    check(parse(text, two=[2]), tmp_path, [floats(2, 3, 4), floats(6)], [floats(0, 3, 4), floats(5)])


def test_an_empty_part_counts_towards_the_joined_length(tmp_path):
    model = parse("(float[0,M] x, float[?,N] y) => (z) { z = Concat<axis=1>(x, y, y) }")
    check(model, tmp_path, [floats(0, 2), floats(0, 3)], [floats(0, 4), floats(0, 1)])


def test_joined_empty_tensors_are_flattened(tmp_path):
    text = "(float[3,0] x) => (y) { joined = Concat<axis=0>(x, x)  y = Flatten<axis=0>(joined) }"
    check(parse(text), tmp_path, [floats(3, 0)])


@pytest.mark.parametrize("part", ["part = Slice(x, zero, count, zero)", "part, places = TopK<axis=0>(x, count)"])
def test_a_cut_that_is_empty_at_any_count(tmp_path, part):
    text = f"""(float[1,2] x, int64[1] count, float[A,B] z) => (y) {{ {part}
        rest = Slice(part, back, zero, zero, back)  joined = Concat<axis=1>(z, rest)  y = Unsqueeze(joined, zero) }}"""
    check(parse(text, zero=[0], back=[-1]), tmp_path, [floats(1, 2), [1], floats(0, 3)])


@pytest.mark.parametrize("shape", ["4,3,4", "T,N,4"])
def test_a_kernel_reads_steps_that_are_also_returned(tmp_path, shape):
    text = f"""(float[{shape}] x, float[1,M,1] h) => (rows, last) {{
        steps = Softsign(x)  rows = Unsqueeze(steps, second)  y, last = RNN<hidden_size=1>(steps, w, r, "", "", h) }}"""
    model = parse(text, second=[1], w=floats(1, 1, 4), r=floats(1, 1, 1))
    inputs = [floats(4, 3, 4), floats(1, 3, 1)]
    check(model, tmp_path, inputs)
    check_at_fixed_shapes(model, tmp_path, inputs)


@pytest.mark.parametrize("start", [-1, -2])
def test_a_free_axis_is_cut_backwards_ahead_of_a_branch(tmp_path, start):
    text = """(float[64,N] x, bool flag) => (y) {
        longer = Concat<axis=1>(x, x, column, column)  cut = Slice(longer, start, stop, axis, step)
        y = If(flag) <then_branch = a () => (p) { p = Sin(cut) }, else_branch = b () => (q) { q = Cos(cut) }> }"""
    model = parse(text, column=floats(64, 1), start=[start], stop=[-(2**63) + 1], axis=[1], step=[-2])
    check(model, tmp_path, [floats(64, 3), True], [floats(64, 0), False])


@pytest.mark.parametrize("extreme", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("size", ["3", "N"])
def test_the_extreme_of_two_joined_vectors(tmp_path, extreme, size):
    text = f"(float[{size}] a, float[3] b) => (y) {{ both = Concat<axis=0>(a, b)  y = {extreme}(both) }}"
    check(parse(text), tmp_path, [floats(3), floats(3, seed=1)])


@pytest.mark.parametrize("extreme", ["ReduceMax", "ReduceMin"])
def test_the_extreme_of_joined_rows_and_of_joined_sizes(tmp_path, extreme):
    text = f"""(float[N,3] a, float[N,M] b) => (y, z) {{
        both = Concat<axis=1>(a, b)  top = {extreme}(both, second)  y = Sub(a, top)
        p = Shape<end=1>(a)  q = Shape(b)  sizes = Concat<axis=0>(p, q)  z = {extreme}(sizes) }}"""
    check(parse(text, second=[1]), tmp_path, [floats(2, 3), floats(2, 3, seed=1)], [floats(2, 3), floats(2, 5)])


@pytest.mark.parametrize("bias", ['""', "bias"])
def test_a_sum_widens_the_one_channel_of_a_convolution(tmp_path, bias):
    text = f"(float[N,1,T] x, float[?,?,?] other) => (y) {{ c = Conv<pads=[0,2]>(x, w, {bias})  y = Sub(c, other) }}"
    check(parse(text, w=floats(1, 1, 3), bias=floats(1)), tmp_path, [floats(4, 1, 2), floats(4, 2, 2)])


def test_an_empty_tensor_is_flattened(tmp_path):
    check(parse("(float[N,M,0] x) => (y) { y = Flatten(x) }"), tmp_path, [floats(2, 3, 0)])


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


def test_a_reshaped_column_is_reduced_once_the_shapes_are_fixed(tmp_path):
    text = """(float[N,3,1] x) => (y) {
        s = Sin(x)  rows = Reshape(s, target)  sums = ReduceSum<keepdims=0>(rows, last)  y = Cos(sums) }"""
    check_at_fixed_shapes(parse(text, target=[-1, 1, 1, 3], last=[-1]), tmp_path, [floats(2, 3, 1)])


def test_empty_integers_keep_their_shape_behind_a_check(tmp_path):
    text = """(int64[N,4,2] x, float[N,M] other) => (y, z) {
        cut = Slice(x, zero, zero, second)  y = Flatten(cut)  sizes = Shape(other)  z = Expand(large, sizes) }"""
    model = parse(text, zero=[0], second=[1], large=2**24 + 1)
    check(model, tmp_path, [np.ones((2, 4, 2), np.int64), floats(2, 0)], [np.ones((1, 4, 2), np.int64), floats(1, 3)])


def test_a_state_shrinks_to_nothing(tmp_path):
    text = """(float[3] x, int64 steps) => (y) { y = Loop(steps, "", x) <body = step (int64 i, bool on, float[] h)
        => (again, rest) { again = Identity(on)  rest = Slice(h, second, end) }> }"""
    check(parse(text, second=[1], end=[2**62]), tmp_path, [floats(3), 2], [floats(3), 4])


def test_two_layers_share_their_steps_once_the_shapes_are_fixed(tmp_path):
    text = """(float[5,N,4] x, float[1,M,3] h) => (y, z) {
        steps = Sin(x)  rows = Squeeze(h, first)  shape = Shape(rows)  count = Slice(shape, first, second)
        target = Concat<axis=0>(count, second)  wide = Expand(steps, target)
        a = RNN<hidden_size=3>(steps, w, r)  flat = Squeeze(a, second)  y = Sin(flat)
        z = RNN<hidden_size=3, direction="reverse">(wide, w, r) }"""
    model = parse(text, first=[0], second=[1], w=floats(1, 3, 4), r=floats(1, 3, 3))
    check_at_fixed_shapes(model, tmp_path, [floats(5, 2, 4), floats(1, 2, 3)])


@pytest.mark.parametrize("shape", ["3,5,2", "A,B,2"])
@pytest.mark.parametrize(
    "ending",
    [
        "s = ReduceSum<keepdims=0>(x, first)  y = Reshape(s, row)",
        "s = ReduceMax<keepdims=0>(x, second)  y = Reshape(s, column)",
        "s = ReduceSum<keepdims=0>(x, first)  flat = Reshape(s, all)  y = Unsqueeze(flat, first)",
    ],
)
def test_a_reduction_is_reshaped_at_its_own_rank(tmp_path, shape, ending):
    text = f"(float[{shape}] x) => (z) {{ {ending}  z = Sin(y) }}"
    check(parse(text, first=[0], second=[1], row=[1, -1], column=[-1, 1], all=[-1]), tmp_path, [floats(3, 5, 2)])


@pytest.mark.parametrize("kind", ["float", "double"])
def test_reversed_rows_and_a_range_are_compared(tmp_path, kind):
    text = f"""({kind}[N,3] x, int64[N] lengths, {kind} stop) => (y, z) {{
        back = ReverseSequence<batch_axis=0, time_axis=1>(x, lengths)  y = Greater(back, half)
        steps = Range(half, stop, half)  z = Greater(steps, half) }}"""
    dtype = np.float32 if kind == "float" else np.float64
    check(parse(text, half=dtype(0.5)), tmp_path, [floats(2, 3).astype(dtype), [3, 2], dtype(2.2)])


@pytest.mark.parametrize(
    ("shape", "moved"),
    [
        ((2, 1, 1, 4), "t = Transpose<perm=[2,0,1,3]>(x)  moved = Unsqueeze(t, last)"),
        ((8, 8, 1, 8), "moved = Concat<axis=3>(x, x)"),
    ],
)
def test_a_reshape_with_a_size_of_one_is_reduced(tmp_path, shape, moved):
    text = f"(float{list(shape)} x) => (y) {{ {moved}  y = ReduceSum<keepdims=0>(moved, axis) }}"
    check(parse(text, last=[-1], axis=[3]), tmp_path, [floats(*shape)])


def test_a_kernel_reads_steps_that_are_also_scattered_into(tmp_path):
    text = """(float[4,3,4] x, int64[4,1,4] places, float[4,1,4] news) => (y, z) {
        steps = Elu(x)  y = RNN<hidden_size=1>(steps, w, r)  z = ScatterElements<axis=1>(steps, places, news) }"""
    model = parse(text, w=floats(1, 1, 4), r=floats(1, 1, 1))
    check(model, tmp_path, [floats(4, 3, 4), np.ones((4, 1, 4), np.int64), floats(4, 1, 4, seed=1)])


@pytest.mark.parametrize("window", ["Conv(x, w)", "ConvTranspose(x, transposed)"])
@pytest.mark.parametrize("move", ["Slice(c, start, stop, axis)", "Pad(c, amounts)"])
def test_one_channel_of_a_free_width_is_cut_or_padded(tmp_path, window, move):
    text = f"""(float[5,2,4,W] x) => (y) {{
        c = {window}  m = {move}  y = MaxPool<kernel_shape=[1,1], strides=[2,2]>(m) }}"""
    weights = {"w": floats(1, 2, 1, 1), "transposed": floats(2, 1, 1, 1)}
    model = parse(text, **weights, start=[1], stop=[4], axis=[2], amounts=[0, 0, 0, 0, 0, 0, 0, 1])
    check(model, tmp_path, [floats(5, 2, 4, 1)], [floats(5, 2, 4, 4)], target="plain")


@pytest.mark.parametrize("ending", ["y = Add(product, bias)", "scaled = Mul(product, bias)  y = Sub(scaled, bias)"])
def test_one_number_is_added_to_a_product_of_rank_four(tmp_path, ending):
    text = f"(float[1,1,N,2] x) => (y) {{ product = MatMul(x, w)  {ending} }}"
    check(parse(text, w=floats(2, 3), bias=np.float32(0.5)), tmp_path, [floats(1, 1, 3, 2)])


def test_one_number_bounds_a_reshaped_tensor_and_is_joined(tmp_path):
    text = """(float[N,M] x, float[K] row) => (y, z) {
        flat = Reshape(x, all)  y = Max(flat, least)  z = Concat<axis=0>(row, least) }"""
    check(parse(text, all=[-1], least=np.float32([0.25])), tmp_path, [floats(3, 4), floats(2)])


def test_a_stride_leaves_one_column_of_an_image_with_free_channels(tmp_path):
    text = "(float[?,?,?,?] x) => (y) { y = Conv<pads=[1,0,1,1], strides=[1,2]>(x, w, bias) }"
    check(parse(text, w=floats(8, 1, 2, 2), bias=floats(8)), tmp_path, [floats(4, 1, 5, 5)], [floats(1, 1, 2, 2)])


@pytest.mark.parametrize("scaling", ["Mul", "Div"])
def test_the_columns_of_a_tiny_product_are_scaled(tmp_path, scaling):
    text = f"(float[1,1,K] x, float[K,2] w) => (y) {{ product = MatMul(x, w)  y = {scaling}(product, scales) }}"
    model = parse(text, scales=np.float32([0.5, 3]))
    check(model, tmp_path, [floats(1, 1, 2), floats(2, 2)], [floats(1, 1, 4), floats(4, 2)])


def test_the_models_own_maximum_is_repeated_and_pooled(tmp_path):
    text = """(float[1,8,3] x) => (y, z) {
        c = Conv(x, w)  m = Max(c, c)  y = Expand(m, twice)  z = MaxPool<kernel_shape=[3], pads=[1,1]>(m) }"""
    check(parse(text, w=floats(2, 8, 3), twice=[1, 1, 2]), tmp_path, [floats(1, 8, 3)], target="plain")


def test_empty_sizes_are_returned(tmp_path):
    text = "(float[N,3] x) => (y, z) { y = Shape<start=2>(x)  z = Concat<axis=0>(y, y) }"
    check(parse(text), tmp_path, [floats(2, 3)], [floats(0, 3)])


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("bounds", ["place, front", "last, place"])
def test_a_fixed_axis_is_cut_backwards_at_a_computed_place(tmp_path, size, bounds):
    text = f"""(float[{size},2] x, float[N] other) => (y) {{
        count = Shape(other)  place = Sub(one, count)  y = Slice(x, {bounds}, axis, step) }}"""
    model = parse(text, one=[1], last=[-1], front=[-(2**63) + 1], axis=[0], step=[-size])
    check(model, tmp_path, *([floats(size, 2), floats(count)] for count in (0, 1, 2, 5)))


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
