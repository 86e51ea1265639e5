"""Loop states whose buffers or sizes the runtime would confuse."""

import numpy as np
import pytest

from tests.helpers import assert_close, floats

from .oracle import answers, check, check_at_fixed_shapes, convert, parse

CONSTANTS = {
    "steps": 13,
    "first": [0],
    "back": [-3],
    "far": [99],
    "row": floats(1, 4),
    "scale": floats(4),
    "place": [[1]],
}


def check_two_states(folder, shapes, first_values, body, x, y):
    """The body makes `next_a` and `next_b` from the states `a` and `b`. One request runs it twice."""
    text = f"""(float[{shapes[0]}] x, float[{shapes[1]}] y) => (last_a, last_b) {{
        last_a, last_b = Loop(steps, "", {first_values}) <body = step (int64 i, bool go, float[] a, float[] b)
            => (on, next_a, next_b) {{ on = Identity(go) {body} }}> }}"""
    model = parse(text, **CONSTANTS)
    request = convert(model, folder).create_infer_request()
    for _ in range(2):
        request.start_async([x, y])
        request.wait()
        assert_close([np.array(tensor.data) for tensor in request.output_tensors], answers(model, x, y))


@pytest.mark.parametrize("op", ["Softmax(a)", "LayerNormalization(a, scale)", "ScatterND(a, place, row)"])
def test_an_op_that_works_in_place_on_one_state_makes_another(tmp_path, op):
    body = f"next_b = {op}  next_a = Cos(b)"
    check_two_states(tmp_path, ["2,4", "2,4"], "x, y", body, floats(2, 4), floats(2, 4, seed=1))


def test_a_scatter_leaves_an_outer_tensor_as_it_is(tmp_path):
    body = """mean = ReduceMean(b, first)  written = ScatterND<reduction="add">(y, place, mean)
        next_a = Add(a, written)  next_b = Sin(next_a)"""
    check_two_states(tmp_path, ["N,4", "N,4"], "x, y", body, floats(2, 4), floats(2, 4, seed=1))


@pytest.mark.parametrize("rows", ["2", "N"])
@pytest.mark.parametrize("other", ["y", "a"])
def test_a_growing_state_stops_being_as_long_as_its_first_value(tmp_path, rows, other):
    body = f"next_a = Concat<axis=0>(a, row)  both = Concat<axis=0>({other}, b)  next_b = Slice(both, back, far, first)"
    check_two_states(tmp_path, ["3,4", f"{rows},4"], "y, y", body, floats(3, 4), floats(2, 4))


@pytest.mark.parametrize("shapes", [["3,4", "1,4"], ["M,4", "N,4"]])
def test_states_that_return_to_their_first_shapes(tmp_path, shapes):
    check_two_states(tmp_path, shapes, "x, y", "next_a = Sin(b)  next_b = Sin(a)", floats(3, 4), floats(1, 4))


@pytest.mark.parametrize(("shape", "sizes"), [("0", ()), ("0,1", (1,)), ("N,M", (1,))])
def test_a_state_grows_from_an_empty_column(tmp_path, shape, sizes):
    text = f"""(float[{shape}] x, int64 count) => (last) {{
        last = Loop(count, "", x) <body = step (int64 i, bool go, float[] a) => (on, next) {{ on = Identity(go)
            sum = ReduceSum(a, first)  cosine = Cos(sum)  next = Concat<axis=0>(a, cosine) }}> }}"""
    check(parse(text, **CONSTANTS), tmp_path, [floats(0, *sizes), 3])


@pytest.mark.parametrize("factor", ["Gather(y, one)", "Cast<to=1>(length)"], ids=["a number", "a size"])
def test_a_scalar_from_outside_is_the_same_in_each_step(tmp_path, factor):
    text = f"""(float[N] x, float[2] y, int64 count) => (last) {{
        shape = Shape(x)  length = Gather(shape, zero)  factor = {factor}
        last = Loop(count, "", x) <body = step (int64 i, bool go, float[] a) => (on, next) {{ on = Identity(go)
            sine = Sin(a)  head = Gather(sine, zero)  product = Mul(factor, head)  vector = Unsqueeze(product, first)
            next = Concat<axis=0>(vector, sine) }}> }}"""
    check(parse(text, zero=0, one=1, **CONSTANTS), tmp_path, [floats(2), floats(2, seed=1), 4])


def test_a_state_of_changing_size_runs_after_the_shapes_are_fixed(tmp_path):
    text = """(float[T,N,3] x, float[N,3] first, float[N,S,3] memory) => (float[?,?] last) {
        last = Scan<num_scan_inputs=1, body=step(float[N,3] h, float[N,3] row) => (float[N,3] next) {
            query = Unsqueeze(h, two) scores = MatMul(memory, query) shares = Softmax<axis=1>(scores)
            weighted = Mul(shares, memory) attended = ReduceSum<keepdims=0>(weighted, one)
            joined = Concat<axis=1>(row, attended) input = Unsqueeze(joined, zero) state = Unsqueeze(h, zero)
            y, after = GRU<hidden_size=3, linear_before_reset=1>(input, w, r, "", "", state)
            next = Squeeze(after, zero)
        }>(first, x)
    }"""
    model = parse(text, zero=[0], one=[1], two=[2], w=floats(1, 9, 6), r=floats(1, 9, 3))
    check_at_fixed_shapes(model, tmp_path, [floats(4, 2, 3), floats(2, 3), floats(2, 5, 3)])


@pytest.mark.parametrize("first", [[], [7]])
def test_a_list_of_integers_grows_from_a_constant(tmp_path, first):
    text = """(int32[N] x, int64 steps) => (y) { y = Loop(steps, "", first) <body = step (int64 i, bool on, int32[] had)
        => (again, longer) { again = Identity(on)  longer = Concat<axis=0>(had, x) }> }"""
    check(parse(text, first=np.int32(first)), tmp_path, [np.int32([1, 2]), 3], [np.int32([5]), 1])


def test_no_rows_are_gathered_from_a_state_that_has_widened(tmp_path):
    text = """(float[4,4] x, int64 limit) => (y) {
        last = Loop("", yes, first) <body = step (int64 i, bool on, float[] h) => (again, wide) {
            again = Less(i, limit)  row = Gather(x, i)  wide = Add(h, row) }>
        rows = Unsqueeze(last, zero)  y = Gather(rows, none) }"""
    model = parse(text, yes=True, first=floats(1), zero=[0], none=np.zeros(0, np.int64))
    check(model, tmp_path, [floats(4, 4), 2])
