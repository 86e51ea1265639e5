"""Near misses of rules that hold only for some shapes or signs."""

import numpy as np
import pytest

from mo_rnn import convert_model
from tests.helpers import assert_close, compile_ir, floats, native_kernels, run

from .oracle import answers, check, parse

WEIGHTS = {"w": floats(4, 4, scale=0.5), "r": floats(4, 4, seed=1, scale=0.5)}
NUMBERS = {"zero": 0, "one": 1, "two": 2, "first": [0], "second": [1]}


def loop(inputs, trips, states, body, results, outputs):
    """`states` holds the first values by their names in the body; `results` are the next ones, then the items."""
    arguments = "".join(f", float[] {name}" for name in states)
    finals = ", ".join(f"out{index}" for index in range(len(results)))
    copies = " ".join(f"next{index} = Identity({name})" for index, name in enumerate(results))
    returned = ", ".join(f"next{index}" for index in range(len(results)))
    return f"""({inputs}) => ({outputs}) {{
        {finals} = Loop({trips}, "", {", ".join(states.values())}) <body = step (int64 i, bool go{arguments})
            => (on, {returned}) {{ on = Identity(go) {body} {copies} }}> }}"""


@pytest.mark.parametrize("rounding", ["Floor", "Ceil"])
@pytest.mark.parametrize("divisor", [4.0, -2.0])
@pytest.mark.parametrize("size", ["Shape(x)", "Shape(cut)"])
def test_a_quotient_of_sizes_rounds_as_written_at_any_sign(tmp_path, rounding, divisor, size):
    text = f"""(float[T] x, int64[1] stop) => (y, z) {{
        cut = Slice(x, first, stop)  size = {size}  less = Sub(size, five)
        a = Cast<to=1>(size)  b = Div(a, d)  c = {rounding}(b)  y = Cast<to=7>(c)
        e = Cast<to=1>(less)  f = Div(e, d)  g = {rounding}(f)  z = Cast<to=7>(g) }}"""
    model = parse(text, five=5, d=np.float32(divisor), **NUMBERS)
    check(model, tmp_path, *([floats(length), [length - 1]] for length in (2, 3, 4, 8, 11)))


def test_a_difference_of_sizes_may_be_the_open_size_of_a_reshape(tmp_path):
    text = """(float[N] x, float[M] z) => (y) {
        n = Shape(x)  k = Sub(n, two)  target = Concat<axis=0>(k, second)  u = Reshape(z, target)  y = Shape(u) }"""
    check(parse(text, **NUMBERS), tmp_path, [floats(1), floats(5)], [floats(6), floats(4)])


def test_a_difference_of_sizes_may_crop(tmp_path):
    text = """(float[N] x, float[M] z) => (y) {
        n = Shape(x)  m = Shape(z)  k = Sub(n, m)  pads = Concat<axis=0>(first, k)  y = Pad(z, pads) }"""
    check(parse(text, **NUMBERS), tmp_path, [floats(2), floats(5)], [floats(6), floats(4)])


RNN = "row = Gather(x, i)  a = MatMul(row, w)  c = MatMul(h, r)  s = Add(a, c)  new = Tanh(s)"


def test_one_row_of_either_input_or_state_serves_all(tmp_path):
    text = loop("float[5,N,4] x, float[M,4] h0", "five", {"h": "h0"}, RNN, ["new", "new"], "out0, out1")
    calls = ([floats(5, rows, 4), floats(states, 4)] for rows, states in [(2, 2), (1, 3), (3, 1)])
    assert native_kernels(check(parse(text, five=5, **WEIGHTS), tmp_path, *calls)) == 1


def test_one_row_serves_all_in_unrolled_steps(tmp_path):
    text = """(float[2,N,4] x, float[M,4] h0) => (y) {
        x0 = Gather(x, zero)  a0 = MatMul(x0, w)  c0 = MatMul(h0, r)  s0 = Add(a0, c0)  h1 = Tanh(s0)
        x1 = Gather(x, one)  a1 = MatMul(x1, w)  c1 = MatMul(h1, r)  s1 = Add(a1, c1)  y = Tanh(s1) }"""
    calls = ([floats(2, rows, 4), floats(states, 4)] for rows, states in [(2, 2), (1, 3), (3, 1)])
    check(parse(text, **WEIGHTS, **NUMBERS), tmp_path, *calls)


@pytest.mark.parametrize(
    ("first", "body", "result"),
    [
        ((1, 4), RNN, "new"),
        ((1, 4), "row = Gather(x, i)", "row"),
        ((0, 4), "row = Gather(x, i)", "row"),
        ((2, 4), "row = Gather(x, i)", "row"),
    ],
)
def test_after_no_step_a_state_has_its_first_shape(tmp_path, first, body, result):
    text = loop("float[5,3,4] x, int64 steps", "steps", {"h": "h0"}, body, [result], "out0")
    check(parse(text, h0=floats(*first), **WEIGHTS), tmp_path, *([floats(5, 3, 4), steps] for steps in (2, 0, 1, -1)))


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_the_first_step_sees_a_remembered_value_in_its_own_shape(tmp_path, rows):
    body = "row = Gather(x, i)  total = ReduceSum(h, first)"
    text = loop("float[4,N,4] x", "four", {"h": "h0"}, body, ["row", "total"], "out1")
    check(parse(text, four=4, h0=floats(rows, 4), **NUMBERS), tmp_path, [floats(4, 3, 4)], [floats(4, 1, 4)])


def test_the_first_step_sees_a_cell_state_in_its_own_shape(tmp_path):
    text = loop("float[4,3,4] x", "four", {"h": "h0"}, f"{RNN} total = ReduceSum(h, first)", ["new", "total"], "out1")
    check(parse(text, four=4, h0=floats(1, 4), **WEIGHTS, **NUMBERS), tmp_path, [floats(4, 3, 4)])


def test_an_item_may_be_made_from_a_state_that_widens(tmp_path):
    body = "row = Gather(x, i)  s = Add(h, row)  new = Sin(s)  item = Mul(h, scale)"
    text = loop("float[4,3,4] x, float[3,4] scale", "four", {"h": "h0"}, body, ["new", "item"], "out1")
    check(parse(text, four=4, h0=floats(1, 4)), tmp_path, [floats(4, 3, 4), floats(3, 4)])


@pytest.mark.parametrize("write", ["Concat<axis=0>(past, piece)", "ScatterND(past, place, piece)"])
def test_a_history_of_no_steps_is_its_first_value(tmp_path, write):
    body = f"""row = Gather(x, i)  s = Add(h, row)  new = Sin(s)  piece = Unsqueeze(new, first)
        place = Reshape(i, ones)  longer = {write}"""
    inputs = "float[3,?,4] x, float[?,4] h0, float[3,?,4] start, int64 steps"
    text = loop(inputs, "steps", {"h": "h0", "past": "start"}, body, ["new", "longer"], "out1")
    calls = ([floats(3, 2, 4), floats(2, 4), floats(3, 2, 4, seed=1), steps] for steps in (2, 0, 3))
    check(parse(text, ones=[1, 1], **NUMBERS), tmp_path, *calls)


@pytest.mark.parametrize("steps", [1, 2, 3, 11])
def test_a_window_that_starts_empty(tmp_path, steps):
    body = "row = Gather(x, i)  piece = Unsqueeze(row, first)  all = Concat<axis=0>(h, piece)  new = Slice(all, a, z)"
    text = loop(f"float[{steps},4] x", "steps", {"h": "h0"}, body, ["new"], "out0")
    check(parse(text, steps=steps, h0=floats(0, 4), a=[-2], z=[99], **NUMBERS), tmp_path, [floats(steps, 4)])


def test_an_index_of_rank_two_reads_a_step(tmp_path):
    body = "place = Reshape(i, ones)  row = Gather(x, place)  s = Add(h, row)  new = Sin(s)"
    text = loop("float[4,3] x", "four", {"h": "h0"}, body, ["new"], "out0")
    check(parse(text, four=4, ones=[1, 1], h0=floats(1, 1, 3)), tmp_path, [floats(4, 3)])


@pytest.mark.parametrize("axis", [0, 1])
def test_a_list_is_joined_along_one_of_several_axes_that_may_vary(tmp_path, axis):
    text = f"""(float[3,?,?] x, float[?,?] h0) => (y) {{ empty = SequenceEmpty()
        last, all = Loop(three, "", h0, empty) <body = step (int64 i, bool go, float[] h, seq(float[]) past)
            => (on, new, longer) {{ on = Identity(go)  row = Gather(x, i)  s = Add(h, row)  new = Sin(s)
                longer = SequenceInsert(past, new) }}>
        y = ConcatFromSequence<axis={axis}>(all) }}"""
    check(parse(text, three=3), tmp_path, [floats(3, 2, 4), floats(2, 4)], [floats(3, 3, 2), floats(1, 1)])


def test_sizes_that_only_the_data_tell_are_merged_twice(tmp_path):
    text = """(float[4,4,2] x, int64[2] stops) => (y) {
        cut = Slice(x, starts, stops)  rows = Flatten<axis=2>(cut)  y = Flatten<axis=0>(rows) }"""
    check(parse(text, starts=[0, 0]), tmp_path, [floats(4, 4, 2), [2, 3]])


@pytest.mark.parametrize("rest", [[-1], [2, 3]])
def test_a_computed_size_of_zero_copies_the_old_one(tmp_path, rest):
    text = """(float[N,6] x, float[K] z) => (y, shape) {
        k = Shape(z)  target = Concat<axis=0>(k, rest)  y = Reshape(x, target)  shape = Shape(y) }"""
    check(parse(text, rest=rest), tmp_path, [floats(2, 6), floats(2)], [floats(2, 6), floats(0)])


@pytest.mark.parametrize("rows", ["1", "M"])
def test_no_step_of_a_recognised_cell_leaves_a_state_its_one_row(tmp_path, rows):
    text = loop(f"float[T,N,4] x, float[{rows},4] h0", "steps", {"h": "h0"}, RNN, ["new"], "out0")
    text = text.replace("{", "{ shape = Shape(x)  steps = Gather(shape, zero)", 1)
    calls = ([floats(steps, 3, 4), floats(1, 4)] for steps in (2, 0))
    assert native_kernels(check(parse(text, **WEIGHTS, **NUMBERS), tmp_path, *calls)) == 1


@pytest.mark.parametrize("update", ["Identity(row)", "Add(h, row)", "Max(h, row)"])
@pytest.mark.parametrize(("step", "first"), [("N,4", (1, 4)), ("N,W", (3, 1)), ("W", (1,))])
def test_no_step_of_a_linear_recurrence_leaves_a_state_its_shape(tmp_path, update, step, first):
    text = loop(f"float[T,{step}] x", "steps", {"h": "h0"}, f"row = Gather(x, i)  new = {update}", ["new"], "out0")
    text = text.replace("{", "{ shape = Shape(x)  steps = Gather(shape, zero)", 1)
    calls = ([floats(steps, *(3, 4)[-len(first) :])] for steps in (2, 0))
    check(parse(text, h0=floats(*first), **NUMBERS), tmp_path, *calls)


@pytest.mark.parametrize(("shift", "last"), [(0, 4), (1, 4), (-1, 4), (0, 3)])
def test_a_bound_on_the_index_goes_only_if_it_is_never_met(tmp_path, shift, last):
    body = "j = Add(i, shift)  k = Clip(j, zero, last)  " + RNN.replace("(x, i)", "(x, k)")
    text = loop("float[5,2,4] x, float[2,4] h0", "five", {"h": "h0"}, body, ["new"], "out0")
    check(parse(text, five=5, shift=shift, last=last, **WEIGHTS, **NUMBERS), tmp_path, [floats(5, 2, 4), floats(2, 4)])


def test_a_loop_may_count_up_to_the_largest_integer(tmp_path):
    text = """(float[1] x) => (y, count) { y, count = Loop("", true, x, zero) <body = step (
        int64 i, bool go, float[] h, int64 j) => (on, new, next) { new = Add(h, h)  next = Add(j, one)
        within = LessOrEqual(next, largest)  total = ReduceSum<keepdims=0>(new)  small = Less(total, limit)
        on = And(within, small) }> }"""
    check(parse(text, true=True, largest=2**63 - 1, limit=np.float32(100), **NUMBERS), tmp_path, [np.float32([1])])


@pytest.mark.parametrize("result", ["MatMul(x, w)", "ReduceMax(x, second)", "ReduceMin(x, second)"])
@pytest.mark.parametrize("rows", ["2", "N"])
def test_products_and_extremes_of_nothing(tmp_path, result, rows):
    model = parse(f"(float[{rows},0] x) => (y) {{ y = {result} }}", w=floats(0, 3), **NUMBERS)
    check(model, tmp_path, [floats(2, 0)])


def test_one_step_of_a_chain_may_have_one_row_for_all(tmp_path):
    text = """(float[A,4] x0, float[B,4] x1, float[M,4] h0) => (y) {
        a0 = MatMul(x0, w)  c0 = MatMul(h0, r)  s0 = Add(a0, c0)  h1 = Tanh(s0)
        a1 = MatMul(x1, w)  c1 = MatMul(h1, r)  s1 = Add(a1, c1)  y = Tanh(s1) }"""
    calls = ([floats(rows, 4), floats(3, 4, seed=1), floats(3, 4, seed=2)] for rows in (3, 1))
    check(parse(text, **WEIGHTS), tmp_path, *calls)


@pytest.mark.parametrize("keywords", [{"input": "x[?,3,4]"}, {"input": "x[?,?,4]"}, {"batch": 3}])
def test_no_step_leaves_a_state_its_one_row_at_given_sizes(tmp_path, keywords):
    text = loop("float[T,N,4] x", "steps", {"h": "h0"}, RNN, ["new"], "out0")
    text = text.replace("{", "{ shape = Shape(x)  steps = Gather(shape, zero)", 1)
    source = parse(text, h0=floats(1, 4), **WEIGHTS, **NUMBERS)
    compiled = compile_ir(convert_model(source, **keywords).save(tmp_path / "model.xml"))
    assert native_kernels(compiled) == 1
    for x in (floats(2, 3, 4), floats(0, 3, 4)):
        assert_close(run(compiled, x), answers(source, x))


def test_the_lengths_of_one_row_may_have_a_free_size(tmp_path):
    text = '(float[T,1,4] x, int32[N] lengths) => (y) { y = RNN<hidden_size=4>(x, w, r, "", lengths) }'
    model = parse(text, **{name: matrix[None] for name, matrix in WEIGHTS.items()})
    check(model, tmp_path, [floats(5, 1, 4), np.int32([3])])


def test_transposes_settle_where_a_result_is_better_known_than_its_parts(tmp_path):
    text = """(float[3,T,1] x, float[3,1] first) => (y) {
        last, all = Loop(three, "", first) <body = step (int64 i, bool on, float[3,1] h) => (again, next, item) {
            again = Identity(on)  now = Gather<axis=1>(x, i)  a = MatMul(now, w)  b = MatMul(h, r)  sum = Add(a, b)
            next = Tanh(sum)  item = Identity(next) }>
        y = Concat<axis=1>(all, all) }"""
    check(parse(text, three=3, w=floats(1, 1), r=floats(1, 1, seed=1)), tmp_path, [floats(3, 3, 1), floats(3, 1)])
