"""Empty tensors, which the runtime gets wrong unless their ops are spelled otherwise."""

import numpy as np
import pytest

from tests.helpers import floats

from .oracle import check, parse


def test_a_sum_of_nothing_beside_a_free_size(tmp_path):
    text = "(float[?,0] x) => (y) { u = Unsqueeze(x, first)  y = ReduceSum(u, axes) }"
    check(parse(text, first=[0], axes=[0, 2]), tmp_path, [floats(2, 0)])


def test_arithmetic_on_an_empty_broadcast(tmp_path):
    text = "(float[?] x) => (y) { n = Shape(x)  half = Div(n, two)  e = Expand(c, half)  y = HardSigmoid(e) }"
    check(parse(text, two=2, c=np.float32(0.5)), tmp_path, [floats(4)], [floats(1)])


def test_an_empty_tensor_keeps_its_free_size(tmp_path):
    text = "(float[5,0,?] x, float[1,5,0,?] z) => (y) { u = Unsqueeze(x, first)  y = Concat<axis=0>(u, z) }"
    check(parse(text, first=[0]), tmp_path, [floats(5, 0, 3), floats(1, 5, 0, 3)])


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


def test_an_empty_tensor_is_flattened(tmp_path):
    check(parse("(float[N,M,0] x) => (y) { y = Flatten(x) }"), tmp_path, [floats(2, 3, 0)])


def test_empty_integers_keep_their_shape_behind_a_check(tmp_path):
    text = """(int64[N,4,2] x, float[N,M] other) => (y, z) {
        cut = Slice(x, zero, zero, second)  y = Flatten(cut)  sizes = Shape(other)  z = Expand(large, sizes) }"""
    model = parse(text, zero=[0], second=[1], large=2**24 + 1)
    check(model, tmp_path, [np.ones((2, 4, 2), np.int64), floats(2, 0)], [np.ones((1, 4, 2), np.int64), floats(1, 3)])


def test_a_state_shrinks_to_nothing(tmp_path):
    text = """(float[3] x, int64 steps) => (y) { y = Loop(steps, "", x) <body = step (int64 i, bool on, float[] h)
        => (again, rest) { again = Identity(on)  rest = Slice(h, second, end) }> }"""
    check(parse(text, second=[1], end=[2**62]), tmp_path, [floats(3), 2], [floats(3), 4])


def test_empty_sizes_are_returned(tmp_path):
    text = "(float[N,3] x) => (y, z) { y = Shape<start=2>(x)  z = Concat<axis=0>(y, y) }"
    check(parse(text), tmp_path, [floats(2, 3)], [floats(0, 3)])
