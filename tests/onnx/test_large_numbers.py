"""Integers past 2**24 and 2**31, integers that wrap, and float remainders."""

import numpy as np
import onnx
import pytest

from mo_rnn import convert_model
from mo_rnn.errors import ConversionError
from tests.helpers import floats, run

from .oracle import Fixed, answers, check, convert, parse, single

LARGE = np.int32([[2**24 + 1, 2**24 + 3, -(2**24) - 1, 2**29 + 1], [2**24, 2**24 + 4, -(2**24) - 2, 2**29]])
SPOILT = np.iinfo(np.int32).min


def check_exactly(model, inputs, folder):
    np.testing.assert_array_equal(run(convert(model, folder), *inputs), answers(model, *inputs))


@pytest.mark.parametrize("kind", ["Sum", "Max", "Min", "Mean", "L1"])
@pytest.mark.parametrize("axes", [[0], [0, 1]])
def test_reductions_of_large_integers(tmp_path, kind, axes):
    check_exactly(*single(f"Reduce{kind}", [LARGE, axes], free=True, keepdims=len(axes) % 2), tmp_path)


@pytest.mark.parametrize(
    ("op_type", "inputs"),
    [
        ("Relu", [LARGE]),
        ("Pow", [np.int32([4097, 3, -3, -1, 7]), np.int32([2, 17, 3, 33, 0])]),
        ("Pow", [np.int32([4097, -3]), Fixed(np.int32(2))]),
        ("Pad", [LARGE, [0, 1, 0, 1], Fixed(np.int32(2**24 + 1))]),
    ],
)
def test_other_ops_on_large_integers(tmp_path, op_type, inputs):
    check_exactly(*single(op_type, inputs), tmp_path)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_narrow_integers_wrap_round(tmp_path, dtype):
    name, code = dtype.__name__, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    text = f"""({name}[N] x, int32[N] wide) => (a, s, m, back) {{
        y = Cast<to={code}>(wide)  a = Add(x, y)  s = Sub(x, y)  m = Mul(x, y)  back = Cast<to=6>(y) }}"""
    x, wide = np.array([np.iinfo(dtype).max, np.iinfo(dtype).min, 100, 3], dtype), np.int32([2, 1, 70000, -200])
    y = wide.astype(dtype)
    np.testing.assert_array_equal(run(convert(parse(text), tmp_path), x, wide), [x + y, x - y, x * y, y])


@pytest.mark.parametrize("product", ["Mul(size, rate)", "Mul(size, size)"])
def test_a_large_product_of_sizes_as_a_float(tmp_path, product):
    text = f"""(float[T] x) => (y, count) {{ size = Shape(x)  product = {product}  whole = Cast<to=1>(product)
        y = Div(whole, old_rate)  up = Ceil(y)  count = Cast<to=7>(up) }}"""
    model = parse(text, rate=16000, old_rate=np.float32(44100))
    check(model, tmp_path, [floats(10)], [floats(200_000)], tolerance=1e-6)


def test_a_large_sum_of_squares_as_a_float(tmp_path):
    text = "(int16[N] x) => (y) { wide = Cast<to=7>(x)  s = Mul(wide, wide)  t = ReduceSum(s)  y = Cast<to=1>(t) }"
    check(parse(text), tmp_path, [np.int16([3, -4])], [np.full(100, 30000, np.int16)])


def test_large_floats_through_integers_and_back(tmp_path):
    text = "(float[N] x) => (y) { whole = Cast<to=7>(x)  y = Cast<to=1>(whole) }"
    check(parse(text), tmp_path, [np.float32([1e10, 2.5, -2.5, -3e9])])


@pytest.mark.parametrize("length", ["Shape(x)", "Cast<to=7>(n)"])
def test_a_product_that_overflows_before_a_division_spoils_the_outputs(tmp_path, length):
    text = f"""(float[T] x, float[U] z, int32[1] n) => (y) {{
        size = {length}  other = Shape(z)  product = Mul(size, rate)  y = Div(product, other) }}"""
    compiled = check(parse(text, rate=16000), tmp_path, [floats(10), floats(3), np.int32([10])])
    assert run(compiled, floats(200_000), floats(44100), np.int32([200_000]))[0] == SPOILT


def test_an_unsigned_input_past_31_bits_spoils_the_outputs(tmp_path):
    text = "(uint32[N] x, uint32[N] z) => (y) { larger = Max(x, z)  y = Cast<to=1>(larger) }"
    compiled = check(parse(text), tmp_path, [np.uint32([5]), np.uint32([2])])
    assert np.isnan(run(compiled, np.uint32([2**32 - 1]), np.uint32([2]))).all()


def test_remainders_of_floats_are_exact(tmp_path):
    x, y = np.float32([1, -3, 1e8, 123456.7, 1e10, 6, 2]), np.float32([0.1, 0.3, 7, -6.2831855, 3, 3, np.inf])
    check_exactly(*single("Mod", [x, y], fmod=1), tmp_path)


def test_the_floor_of_a_quotient_may_be_infinite(tmp_path):
    text = "(float[N] x, float[N] d) => (y) { quotient = Div(x, d)  y = Floor(quotient) }"
    check(parse(text), tmp_path, [np.float32([1, 1, np.inf, 7]), np.float32([np.inf, 0, 2, 2])])


def has_check(model):
    return "nan" in str(convert_model(model).graph).lower()


@pytest.mark.parametrize("result", ["Cast<to=12>(x)", "Cast<to=13>(x)", "Sub(other, two)"])
def test_an_unsigned_result_that_wraps_round_spoils_the_outputs(tmp_path, result):
    text = f"(int32[N] x, uint8[N] z) => (y) {{ other = Cast<to=12>(z)  u = {result}  y = Cast<to=1>(u) }}"
    compiled = check(parse(text, two=np.uint32(2)), tmp_path, [np.int32([0, 70000]), np.uint8([2, 9])])
    assert np.isnan(run(compiled, np.int32([-1, 5]), np.uint8([1, 9]))).all()


def test_a_negative_number_returns_from_uint32(tmp_path):
    check(parse("(int32[N] x) => (y) { u = Cast<to=12>(x)  y = Cast<to=6>(u) }"), tmp_path, [np.int32([-3, 4])])


@pytest.mark.parametrize("tail", ["Identity(whole)", "Add(whole, whole)"])
def test_a_float_past_31_bits_that_is_returned_as_an_integer_spoils_the_outputs(tmp_path, tail):
    text = f"(float[N] x) => (y) {{ whole = Cast<to=7>(x)  y = {tail} }}"
    compiled = check(parse(text), tmp_path, [np.float32([2.5, -1e8])])
    assert (run(compiled, np.float32([1e10, 2]))[0] == SPOILT).all()


@pytest.mark.parametrize(("source", "is_checked"), [("Exp(x)", True), ("Tanh(x)", False), ("Cast<to=1>(size)", False)])
def test_only_a_float_that_may_be_large_is_checked(source, is_checked):
    text = f"(float[N] x) => (y, f) {{ size = Shape(x)  f = {source}  g = Mul(f, k)  y = Cast<to=7>(g) }}"
    assert has_check(parse(text, k=np.float32(2.5))) == is_checked


@pytest.mark.parametrize("wrap", [np.asarray, Fixed])
def test_long_sums_of_bytes_are_exact(tmp_path, wrap):
    weights = np.int8([[127, -128, 125]] * 701)
    check_exactly(*single("MatMulInteger", [np.full((2, 701), 255, np.uint8), wrap(weights)]), tmp_path)


@pytest.mark.parametrize(
    ("image", "filters", "groups"), [((1, 300, 5), (2, 300, 3), 1), ((2, 300, 3, 3), (4, 150, 2, 2), 2)]
)
def test_long_convolutions_of_bytes_are_exact(tmp_path, image, filters, groups):
    x, weights = (np.random.default_rng(0).integers(240, 256, shape, np.uint8) for shape in (image, filters))
    check_exactly(*single("ConvInteger", [x, Fixed(weights)], group=groups), tmp_path)


def test_a_window_of_too_many_bytes_is_refused():
    model, _ = single("ConvInteger", [np.ones((1, 1, 400), np.uint8), Fixed(np.ones((2, 1, 301), np.uint8))])
    with pytest.raises(ConversionError, match="301 taps"):
        convert_model(model)


@pytest.mark.parametrize("size", ["5", "N"])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_large_integers_are_compared_and_chosen_exactly(tmp_path, dtype, size):
    text = f"""({dtype}[{size}] a, {dtype}[{size}] b) => (same, less, most, chosen, fixed, far, bounded) {{
        same = Equal(a, b)  less = Less(a, b)  most = LessOrEqual(a, b)  chosen = Where(less, a, b)
        fixed = Where(same, high, zero)  far = Abs(a)  bounded = Clip(a, zero, high) }}"""
    model = parse(text, zero=np.array(0, dtype), high=np.array(2**24 + 3, dtype))
    a = np.array([2**24 + 1, 2**30 + 1, -(2**30) - 3, 2**31 - 200, 200 - 2**31], dtype)
    b = np.array([2**24, 2**30 + 1, -(2**30) - 2, 200 - 2**31, 2**31 - 200], dtype)
    check_exactly(model, [a, b], tmp_path)


def test_ids_keep_the_runtimes_own_choice():
    text = "(int64[N] ids) => (y) { bad = Less(ids, zero)  safe = Where(bad, zero, ids)  y = Gather(table, safe) }"
    assert "Select(" in str(convert_model(parse(text, zero=0, table=floats(9, 2))).graph)


def test_a_quantised_layer_keeps_its_one_product():
    text = "(uint8[N,701] x) => (y) { sums = MatMulInteger(x, w)  y = Cast<to=1>(sums) }"
    assert str(convert_model(parse(text, w=np.ones((701, 2), np.int8))).graph).count("MatMul(") == 1


def test_long_sums_of_any_number_of_bytes_are_refused():
    with pytest.raises(ConversionError, match="any number of terms"):
        convert_model(parse("(uint8[2,K] x, uint8[K,2] w) => (y) { y = MatMulInteger(x, w) }"))


def test_a_loop_between_two_inputs(tmp_path):
    text = """(float[2] x, int64 start, int64 stop) => (y) { steps = Sub(stop, start)
        y = Loop(steps, "", x) <body = step (int64 i, bool go, float[] h) => (on, new) { on = Identity(go)
            j = Add(i, start)  f = Cast<to=1>(j)  s = Sin(h)  new = Add(s, f) }> }"""
    calls = ([floats(2), np.int64(start), np.int64(stop)] for start, stop in ((2, 6), (-3, 1), (4, 4), (5, 2)))
    compiled = check(parse(text), tmp_path, *calls)
    assert np.isnan(run(compiled, floats(2), np.array(2**32), np.array(2**32 + 2))).all()
