"""Ordinary graphs that the runtime gets wrong unless they are spelled otherwise."""

import numpy as np
import pytest

from tests.helpers import assert_close, build, compile_graph, floats

from .oracle import check, check_at_fixed_shapes, parse


def test_a_joined_vector_keeps_its_signs(tmp_path):
    text = "(float[4] a, float[3] b) => (y, z) { y = Concat<axis=0>(a, b)  z = Abs(y) }"
    check(parse(text), tmp_path, [floats(4), floats(3)])


def test_a_constant_adds_its_axes(tmp_path):
    text = "(float[4,1,1] x) => (y) { p = MatMul(x, w)  row = Reshape(p, flat)  y = Add(row, c) }"
    check(parse(text, w=floats(4, 1, 1), flat=[1, 4], c=floats(1, 1, 1)), tmp_path, [floats(4, 1, 1)])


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


@pytest.mark.parametrize("steps", [1, 3])
def test_a_free_batch_meets_a_fixed_state(tmp_path, steps):
    text = f'(float[{steps},N,2] x) => (y) {{ y = GRU<hidden_size=1>(x, w, r, "", "", h) }}'
    check(parse(text, w=floats(1, 3, 2), r=floats(1, 3, 1), h=floats(1, 2, 1)), tmp_path, [floats(steps, 2, 2)])


def test_a_free_shape_is_tiled_along_several_axes(tmp_path):
    check(parse("(float[3,1,1,?] x) => (y) { y = Tile(x, n) }", n=[2, 2, 2, 1]), tmp_path, [floats(3, 1, 1, 3)])


def test_a_broadcast_to_ones_adds_its_axes(tmp_path):
    check(parse("(float[?,3] x) => (y) { y = Expand(x, ones) }", ones=[1, 1, 1]), tmp_path, [floats(2, 3)])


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


def test_one_row_of_steps_serves_the_rows_of_a_state(tmp_path):
    text = """(float[N,T,4] x, float[M,4] h0) => (y) { shape = Shape(x)  steps = Gather(shape, one)
        last, y = Loop(steps, "", h0) <body = step (int64 i, bool go, float[] h) => (on, new, item) {
            on = Identity(go)  row = Gather<axis=1>(x, i)  a = MatMul(row, w)  c = MatMul(h, r)  s = Add(a, c)
            z = Sigmoid(s)  g = Sigmoid(c)  gated = Mul(g, h)  p = MatMul(gated, w)  fresh = Tanh(p)
            kept = Mul(z, h)  rest = Sub(whole, z)  admitted = Mul(rest, fresh)  new = Add(kept, admitted)
            item = Identity(new) }> }"""
    model = parse(text, w=floats(4, 4), r=floats(4, 4, seed=1), one=1, whole=np.float32(1))
    check(model, tmp_path, [floats(2, 3, 4), floats(2, 4)], [floats(1, 1, 4), floats(3, 4)])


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


def test_a_reshaped_column_is_reduced_once_the_shapes_are_fixed(tmp_path):
    text = """(float[N,3,1] x) => (y) {
        s = Sin(x)  rows = Reshape(s, target)  sums = ReduceSum<keepdims=0>(rows, last)  y = Cos(sums) }"""
    check_at_fixed_shapes(parse(text, target=[-1, 1, 1, 3], last=[-1]), tmp_path, [floats(2, 3, 1)])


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


def test_one_number_bounds_a_reshaped_tensor_and_is_joined(tmp_path):
    text = """(float[N,M] x, float[K] row) => (y, z) {
        flat = Reshape(x, all)  y = Max(flat, least)  z = Concat<axis=0>(row, least) }"""
    check(parse(text, all=[-1], least=np.float32([0.25])), tmp_path, [floats(3, 4), floats(2)])


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("bounds", ["place, front", "last, place"])
def test_a_fixed_axis_is_cut_backwards_at_a_computed_place(tmp_path, size, bounds):
    text = f"""(float[{size},2] x, float[N] other) => (y) {{
        count = Shape(other)  place = Sub(one, count)  y = Slice(x, {bounds}, axis, step) }}"""
    model = parse(text, one=[1], last=[-1], front=[-(2**63) + 1], axis=[0], step=[-size])
    check(model, tmp_path, *([floats(size, 2), floats(count)] for count in (0, 1, 2, 5)))
