"""Numbers that the runtime's own arithmetic loses, against NumPy."""

import numpy as np
import pytest

from mo_rnn import summary
from mo_rnn.errors import UnsupportedError
from mo_rnn.plugin import F32, I32, I64, control, layers, ops
from tests.helpers import build, compile_graph, floats, op_counts, rewrite, run

WHOLE = np.arange(-500, 500, dtype=F32)


@pytest.fixture
def on_runtime(tmp_path):
    def outputs(function, *arrays):
        specs = {f"x{i}": (x.dtype, ("n", *x.shape[1:])[: x.ndim]) for i, x in enumerate(arrays)}
        return run(compile_graph(build(function, **specs), tmp_path), *arrays)

    return outputs


def counts(function, **inputs):
    return op_counts(rewrite(build(function, **inputs)))


def test_a_quotient_is_exact_before_a_rounding_or_a_comparison(on_runtime):
    def steps(b, x):
        return b.add(ops.Round(), x / 14), b.add(ops.Less(), x / 41, 1), b.add(ops.Floor(), b.reverse(x / 41 + 1, 0))

    expected = [np.rint(WHOLE / 14), WHOLE < 41, (WHOLE // 41 + 1)[::-1]]
    np.testing.assert_array_equal(on_runtime(steps, WHOLE), expected)


def test_every_bit_of_such_a_quotient_is_right(on_runtime):
    x, y = np.append(floats(5000), F32.type([np.inf, 1, 3])), np.append(floats(5000, seed=1), F32.type([2, 0, np.inf]))
    with np.errstate(divide="ignore"):
        assert on_runtime(lambda b, x, y, quotient: b.add(ops.Equal(), x / y, quotient), x, y, x / y)[0].all()


@pytest.mark.parametrize(
    "function",
    [
        lambda b, x: b.add(ops.Tanh(), x / 41),
        lambda b, x: b.add(ops.Round(), x / 8),
        lambda b, x: b.add(ops.Round(), x @ floats(3, 3) / 0.3),
    ],
)
def test_other_quotients_stay_one_op(function):
    assert counts(function, x=("n", 3))["Subtract"] == 0


def test_a_small_softplus_keeps_its_precision(on_runtime):
    x = np.linspace(-80, 30, 500, dtype=F32)
    (got,) = on_runtime(lambda b, x: b.add(ops.Log(), 2 * b.add(ops.SoftPlus(), x)), x)
    np.testing.assert_allclose(got, np.log(2 * np.logaddexp(0, x)), atol=2e-5)
    assert counts(lambda b, x: b.add(ops.Exp(), -b.add(ops.SoftPlus(), x)), x=("n",))["Select"] == 0


def test_extremes_of_infinities(on_runtime):
    lowest = np.finfo(F32).min
    x = np.float32([[[-np.inf, -np.inf], [-np.inf, lowest], [1, -np.inf]]])

    def extremes(b, x):
        pooled = b.squeeze(layers.max_pool(b, x, [2], layers.Window()), 2)
        return b.reduce(ops.ReduceMax, x, 2), -b.reduce(ops.ReduceMin, -x, 2), pooled

    np.testing.assert_array_equal(on_runtime(extremes, x), [x.max(2)] * 3)
    assert counts(lambda b, x: b.reduce(ops.ReduceMax, x @ floats(3, 3), 1), x=("n", 3))["Select"] == 0


def test_an_infinity_is_followed_round_a_loop(on_runtime):
    def best_paths(b, x):
        def step(b, iteration, states, slices):
            return control.Step([b.reduce(ops.ReduceMax, states[0] + slices[0], 1)])

        return control.loop(b, step, [b.full([2], -np.inf, F32)], [b.add(ops.Tanh(), x)]).states

    assert np.isneginf(on_runtime(best_paths, floats(3, 2, 2))).all()


@pytest.mark.parametrize("dtype", [I64, F32])
@pytest.mark.parametrize("bounds", [(5, 3, 1), (3, 5, -1), (7, 1, -2), (1, 7, 2)])
def test_a_range_never_runs_the_wrong_way(on_runtime, dtype, bounds):
    def ranges(b, start, stop, step):
        return [b.add(ops.Range(dtype), start, stop, stride) for stride in (step, b.const(bounds[2], dtype))]

    for got in on_runtime(ranges, *(np.array(x, dtype) for x in bounds)):
        np.testing.assert_array_equal(got, np.arange(*bounds))


def test_a_cast_through_half_rounds(on_runtime):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(F32)
    x = np.concatenate([halves, -(halves[1:] + halves[:-1]) / 2, [65519, 65520, np.nan], floats(999)]).astype(F32)
    with np.errstate(over="ignore"):
        expected = x.astype(np.float16)
    np.testing.assert_array_equal(on_runtime(lambda b, x: b.cast(b.cast(x, np.float16), F32), x), [expected])


@pytest.mark.parametrize("divisor", [86_400_001, -(2**24) - 1, 2**30 + 7])
def test_a_large_divisor_is_exact(on_runtime, divisor):
    x = np.random.default_rng(0).integers(-(2**31) + 1000, 2**31 - 1000, 300)
    x = np.append(x, [divisor - 1, divisor, divisor + 1, -divisor]).astype(I32)
    got = on_runtime(lambda b, x: [b.add(kind(), x, divisor) for kind in (ops.FloorDivide, ops.FloorMod)], x)
    np.testing.assert_array_equal(got, [x // divisor, x % divisor])


@pytest.mark.parametrize("modulus", [97, 46_349, 1_000_003, 2**28 + 3])
def test_a_hash_is_exact(on_runtime, modulus):
    def hashed(x):
        return x * 2_654_435_761 + x * x - 7

    ids = np.random.default_rng(0).integers(-(10**6), 10**6, 300)
    got = on_runtime(lambda b, x: b.add(ops.FloorMod(), hashed(b.cast(x, I64)), modulus), ids.astype(I32))
    np.testing.assert_array_equal(got, [hashed(ids) % modulus])


def test_a_hash_of_one_id_is_exact(tmp_path):
    """The element of so small a tensor is followed as sizes are, but it is no size."""

    def hash_and_row(b, x):
        return [b.add(ops.FloorMod(), x * 1_000_003, 65_537), b.gather(b.const(np.arange(50_000, dtype=F32)), x)]

    ids = np.array([49_999], I64)
    compiled = compile_graph(build(hash_and_row, x=(I64, (1,))), tmp_path)
    np.testing.assert_array_equal(run(compiled, ids), [ids * 1_000_003 % 65_537, ids])


def test_a_resampled_length_is_exact(tmp_path):
    compiled = compile_graph(build(lambda b, x: (b.dim(x, 0) * 16_000 + 44_099) / 44_100, x=("n",)), tmp_path)
    for size in (0, 1, 441, 442, 150_001, 4_410_000, 4_410_001):
        assert run(compiled, np.zeros(size, F32)) == [-(-size * 16_000 // 44_100)]


def doubled(b, x):
    return control.loop(b, lambda b, iteration, states, slices: control.Step([states[0] * 2 + 1]), [x], trips=50).states


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda b, x: b.cast(x * 1_000_003, F32), "its result may pass"),
        (lambda b, x: b.add(ops.Mod(), x * 1_000_003, 97), "its result may pass"),
        (lambda b, x: b.add(ops.FloorMod(), x * 6_364_136_223_846_793_005, 97), "32 bits"),
        (doubled, "its result may pass"),
        (lambda b, x: b.gather(b.const([1, 2**40]), x), "its result may pass"),
        (lambda b, x: b.add(ops.FloorMod(), x, 86_400_000), "the input 'x', which may pass"),
        (lambda b, x: b.slice(x, 0, 1) - b.slice(x, 0, stop=-1), "the input 'x', which may pass"),
    ],
)
def test_other_wide_arithmetic_is_refused(function, message):
    with pytest.raises(UnsupportedError, match=message):
        counts(function, x=(I64, ("n",)))


@pytest.mark.parametrize(
    "function",
    [
        lambda b, x: b.gather(b.const(floats(9, 2)), x + 1),
        lambda b, x: [b.add(ops.Less(), b.arange(7), b.unsqueeze(x / 2, 1)), x / 2],
        lambda b, x: b.cast(x, F32),
        lambda b, x: b.add(ops.Equal(), x, 16_000),
        lambda b, x: b.add(ops.FloorMod(), b.cast(b.cast(x, I32), I64), 86_400),
    ],
)
def test_ids_lengths_and_settings_need_no_check(function):
    assert counts(function, x=(I64, ("n",)))["Select"] == 0


def test_any_other_wide_input_is_right_or_spoils_the_outputs(on_runtime):
    wide, x = np.array([2**40 + 5, 5]), floats(4)
    np.testing.assert_array_equal(on_runtime(lambda b, n: b.cast(n, F32), wide), [wide.astype(F32)])
    np.testing.assert_array_equal(on_runtime(lambda b, n: b.add(ops.Equal(), n, 5), wide), [wide == 5])
    np.testing.assert_array_equal(on_runtime(lambda b, x, end: b.slice(x, 0, 1, end), x, np.array(2**63 - 1)), [x[1:]])
    np.testing.assert_array_equal(on_runtime(lambda b, n: b.cast(n + 1, F32), wide[1:]), [[6]])
    assert np.isnan(on_runtime(lambda b, n: b.cast(n + 1, F32), wide)).all()


@pytest.mark.parametrize(("dtype", "lines"), [(np.float64, 1), (np.float32, 0)])
def test_the_summary_tells_of_float64(dtype, lines):
    assert len(summary.precision_notes(rewrite(build(lambda b, x: x * x, x=(dtype, (2,)))))) == lines
