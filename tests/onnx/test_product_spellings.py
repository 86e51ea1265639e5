"""Products and attention, which the runtime gets wrong unless they are spelled otherwise."""

import numpy as np
import pytest

from tests.helpers import floats

from .oracle import check, parse


def test_attention_with_many_operands(tmp_path):
    inputs = ", ".join(f"float[?,3] {name}" for name in "xabcde")
    text = f"""({inputs}) => (y) {{ p = MatMul(x, k)  pa = Add(p, a)  pb = Add(pa, b)  s = Softmax(pb)  sc = Mul(s, c)
        q = MatMul(sc, v)  qd = Add(q, d)  y = Add(qd, e) }}"""
    check(parse(text, k=floats(3, 3), v=floats(3, 3, seed=1)), tmp_path, [floats(2, 3, seed=n) for n in range(6)])


def test_a_product_with_a_vector_is_negated(tmp_path):
    text = "(float[2,1,8] x) => (y) { p = MatMul(x, w)  y = Neg(p) }"
    check(parse(text, w=floats(8)), tmp_path, [floats(2, 1, 8)])


@pytest.mark.parametrize("rows", ["3", "N"])
def test_arithmetic_after_an_attention_adds_axes(tmp_path, rows):
    text = f"""(float[{rows},4] x, float[2,2,3,4] z) => (y) {{ keys = Transpose(x)  scores = MatMul(x, keys)
        shares = Softmax(scores)  mixed = MatMul(shares, x)  y = Add(mixed, z) }}"""
    check(parse(text), tmp_path, [floats(3, 4), floats(2, 2, 3, 4)])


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


@pytest.mark.parametrize("ending", ["y = Add(product, bias)", "scaled = Mul(product, bias)  y = Sub(scaled, bias)"])
def test_one_number_is_added_to_a_product_of_rank_four(tmp_path, ending):
    text = f"(float[1,1,N,2] x) => (y) {{ product = MatMul(x, w)  {ending} }}"
    check(parse(text, w=floats(2, 3), bias=np.float32(0.5)), tmp_path, [floats(1, 1, 3, 2)])


@pytest.mark.parametrize("scaling", ["Mul", "Div"])
def test_the_columns_of_a_tiny_product_are_scaled(tmp_path, scaling):
    text = f"(float[1,1,K] x, float[K,2] w) => (y) {{ product = MatMul(x, w)  y = {scaling}(product, scales) }}"
    model = parse(text, scales=np.float32([0.5, 3]))
    check(model, tmp_path, [floats(1, 1, 2), floats(2, 2)], [floats(1, 1, 4), floats(4, 2)])
