"""If, Loop, Scan, sequences and functions against ONNX Runtime."""

import numpy as np
import pytest

from mo_rnn.errors import ModelError, UnsupportedError
from mo_rnn.options import InputSpec
from tests.helpers import floats, run

from .oracle import check, convert, parse

NUMBERS = {"zero": 0, "one": 1, "first": [0], "second": [1], "yes": True}


def test_scan_with_axes_directions_and_a_capture(tmp_path):
    text = """(float[N, 3] h0, float[N, 3, T] x, float[3] gain) => (float[N, 3] h, float[N, T, 3] y) {
        h, y = Scan <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
                     scan_output_axes = [-2], scan_output_directions = [1],
                     body = step (float[N, 3] old, float[N, 3] item) => (float[N, 3] new, float[N, 3] out) {
            scaled = Mul (old, gain)
            new = Add (scaled, item)
            out = Sin (new)
        }> (h0, x)
    }"""
    check(parse(text), tmp_path, *([floats(n, 3), floats(n, 3, t), floats(3)] for n, t in ((2, 5), (1, 1))))


def test_scan_8_reverses_within_each_length(tmp_path):
    text = """(int64[N] lengths, float[N, 3] h0, float[N, T, 3] x) => (float[N, 3] h, float[N, T, 3] y) {
        h, y = Scan <num_scan_inputs = 1, directions = [1],
                     body = step (float[3] old, float[3] item) => (float[3] new, float[3] out) {
            new = Sub (item, old)
            out = Cos (new)
        }> (lengths, h0, x)
    }"""
    check(
        parse(text, opset=8), tmp_path, [[4, 1, 2], floats(3, 3), floats(3, 4, 3)], [[2], floats(1, 3), floats(1, 3, 3)]
    )


def test_loop_stops_at_its_count_or_its_condition(tmp_path):
    text = """(int64 most, bool start, float[1] x) => (float[1] y, int64[T, 1] steps) {
        y, steps = Loop <body = step (int64[1] i, bool go, float[1] old) => (bool[1] on, float[1] new, int64[1] at) {
            new = Add (old, old)
            on = Less (new, limit)
            at = Identity (i)
        }> (most, start, x)
    }"""
    x = np.float32([1])
    check(parse(text, limit=np.float32(20)), tmp_path, [3, True, x], [9, True, x])


def sequence_loop(item, afterwards):
    """Appends `item` for each row of x."""
    return parse(
        f"""(float[T, N, 3] x) => (y) {{
        empty = SequenceEmpty ()
        shape = Shape (x)
        steps = Gather (shape, zero)
        all = Loop <body = step (int64 i, bool go, seq(float[]) old) => (bool on, seq(float[]) new) {{
            on = Identity (go)
            {item}
            new = SequenceInsert (old, item)
        }}> (steps, yes, empty)
        {afterwards}
    }}""",
        **NUMBERS,
    )


ROW = "item = Gather (x, i)"
PREFIX = "next = Add (i, one) end = Unsqueeze (next, first) item = Slice (x, first, end)"


@pytest.mark.parametrize(
    "afterwards",
    [
        "y = ConcatFromSequence <axis = 1, new_axis = 1> (all)",
        "y = ConcatFromSequence <axis = -1> (all)",
        "y = ConcatFromSequence <axis = 0> (all)",
        "rest = SequenceErase (all, zero) y = SequenceAt (rest, zero)",
        "y = SequenceLength (all)",
    ],
)
def test_a_sequence_that_grows_in_a_loop(tmp_path, afterwards):
    check(sequence_loop(ROW, afterwards), tmp_path, [floats(4, 2, 3)], [floats(2, 1, 3)])


@pytest.mark.parametrize(
    ("item", "axis"), [(PREFIX, 0), (PREFIX.replace("item =", "part =") + " item = Transpose (part)", -1)]
)
def test_a_ragged_sequence_from_a_loop_is_joined(tmp_path, item, axis):
    model = sequence_loop(item, f"y = ConcatFromSequence <axis = {axis}> (all)")
    check(model, tmp_path, [floats(4, 2, 3)], [floats(1, 1, 3)])


def test_an_item_of_a_ragged_sequence_from_a_loop_is_refused(tmp_path):
    with pytest.raises(UnsupportedError, match="may differ in shape"):
        convert(sequence_loop(PREFIX, "y = SequenceAt (all, zero)"), tmp_path)


def test_a_ragged_sequence_that_keeps_its_length_is_carried(tmp_path):
    text = """(int64 steps, float[2] a, float[3] b) => (float[5] y) {
        both = SequenceConstruct (a, b)
        last = Loop <body = step (int64 i, bool go, seq(float[]) old) => (bool on, seq(float[]) new) {
            on = Identity (go)
            item = SequenceAt (old, one)
            changed = Cos (item)
            rest = SequenceErase (old)
            new = SequenceInsert (rest, changed, one)
        }> (steps, yes, both)
        y = ConcatFromSequence <axis = 0> (last)
    }"""
    check(parse(text, **NUMBERS), tmp_path, *([steps, floats(2), floats(3)] for steps in (3, 0)))


def test_split_map_and_join(tmp_path):
    text = """(float[T, 5] x) => (y, z) {
        rows = SplitToSequence <keepdims = 0> (x, one)
        waves = SequenceMap <body = each (float[5] row) => (float[5] wave) { wave = Sin (row) }> (rows)
        y = ConcatFromSequence <axis = 1, new_axis = 1> (waves)
        parts = SplitToSequence <axis = 1> (x, two)
        z = SequenceAt (parts, two)
    }"""
    check(parse(text, one=1, two=2), tmp_path, [floats(3, 5)], [floats(1, 5)])


SQUEEZE_IF_ONE = """(float[N, 3, T] x) => (%s y) {
    shape = Shape (x)
    size = Gather (shape, last)
    is_one = Equal (size, one)
    z = If <then_branch = a () => (squeezed) { squeezed = Squeeze (x, last) },
            else_branch = b () => (same) { same = Identity (x) }> (is_one)
    %s
}"""


@pytest.mark.parametrize(
    ("declared", "rest"), [("", "y = Flatten (w) w = Gemm (z, matrix)"), ("float[N, 3]", "y = Sin (z)")]
)
def test_a_rank_is_settled_by_what_follows_and_checked_at_run_time(tmp_path, declared, rest):
    model = parse(SQUEEZE_IF_ONE % (declared, rest), last=[2], one=1, matrix=floats(3, 4))
    compiled = check(model, tmp_path, [floats(2, 3, 1)], [floats(1, 3, 1)])
    with pytest.raises(RuntimeError):
        run(compiled, floats(2, 3, 3))


def test_an_unsettled_rank_names_the_dimension(tmp_path):
    model = parse(SQUEEZE_IF_ONE % ("", "y = Sin (z)"), last=[2], one=1)
    with pytest.raises(UnsupportedError, match="dimension 2 of the input 'x'"):
        convert(model, tmp_path)
    check(model, tmp_path, [floats(2, 3, 4)], input=(InputSpec("x", (None, 3, 4)),))


@pytest.mark.parametrize(("declared", "fits", "misfits"), [("float[3]", 1, 2), ("float[N, 3]", 2, 1)])
def test_squeeze_without_axes_follows_the_declared_rank(tmp_path, declared, fits, misfits):
    model = parse(f"(float[1, N, 3] x) => ({declared} y) {{ y = Squeeze (x) }}")
    compiled = check(model, tmp_path, [floats(1, fits, 3)])
    with pytest.raises(RuntimeError):
        run(compiled, floats(1, misfits, 3))


def test_a_rank_that_does_not_matter_stays_open(tmp_path):
    model = parse("(float[1, N, 3] x) => (y) { z = Squeeze (x) y = Reshape (z, shape) }", shape=[-1, 3])
    check(model, tmp_path, [floats(1, 1, 3)], [floats(1, 2, 3)])


def test_a_rank_is_checked_after_a_recurrent_layer(tmp_path):
    text = "(float[T, N, 3] x) => (float[N, 2] y) { all, h = RNN <hidden_size = 2> (x, w, r) y = Squeeze (h) }"
    compiled = check(parse(text, w=floats(1, 2, 3), r=floats(1, 2, 2)), tmp_path, [floats(4, 2, 3)])
    with pytest.raises(RuntimeError, match="converted for other input shapes"):
        run(compiled, floats(4, 1, 3))


def test_a_branch_that_cannot_fit_the_shapes_fails_only_when_taken(tmp_path):
    text = """(float[2, N] x, bool wide) => (float[2, 4] y) {
        y = If <then_branch = a () => (p) { p = MatMul (x, for_five) },
                else_branch = b () => (q) { q = MatMul (x, for_three) }> (wide)
    }"""
    model = parse(text, for_five=floats(5, 4), for_three=floats(3, 4))
    compiled = check(model, tmp_path, [floats(2, 3), False], input=(InputSpec("x", (2, 3)),))
    with pytest.raises(RuntimeError):
        run(compiled, floats(2, 3), np.array(True))


FUNCTION = '<domain: "local", opset_import: ["" : 18, "local" : 1]> '


def test_functions_with_attributes_defaults_and_left_out_inputs(tmp_path):
    text = f"""(float[N] x) => (float[N] y) {{ z = local.Outer <slope = 0.5> (x) y = local.Inner (z, low) }}
    {FUNCTION} Outer <slope> (x) => (y) {{ y = local.Inner <leak : float = @slope> (x) }}
    {FUNCTION} Inner <leak : float = 0.25> (x, low) => (y) {{
        z = LeakyRelu <alpha : float = @leak> (x)
        y = Clip (z, low)
    }}
    """
    check(parse(text, low=np.float32(-0.1)), tmp_path, [floats(9)])


def test_recursive_and_exploding_functions_are_refused(tmp_path):
    start = "(float[N] x) => (float[N] y) { y = local.F0 (x) }"
    with pytest.raises(ModelError, match="recursive"):
        convert(parse(f"{start} {FUNCTION} F0 (x) => (y) {{ y = local.F0 (x) }}"), tmp_path)
    doubling = (f"{FUNCTION} F{i} (x) => (y) {{ z = local.F{i + 1} (x) y = local.F{i + 1} (z) }}" for i in range(40))
    with pytest.raises(ModelError, match="limit of 1,000,000 nodes"):
        convert(parse(" ".join([start, *doubling])), tmp_path)
