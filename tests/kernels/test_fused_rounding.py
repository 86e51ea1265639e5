"""Rounding after a product is right in bfloat16 too, which is the default on CPUs that have it."""

import numpy as np
import pytest

from mo_rnn.plugin import ops, quantized
from tests.helpers import build, compile_graph, compile_ir, op_counts, rewrite, run

AWAY = ops.Round("half_away_from_zero")
X = np.random.default_rng(0).integers(-3, 4, (4, 64)).astype(np.float32)
HALVES = np.random.default_rng(1).integers(-1, 2, (64, 16)).astype(np.float32) / 2


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_halves_of_a_product_round_away_from_zero(precision, tmp_path):
    compile_graph(build(lambda b, x: b.add(AWAY, x @ b.const(HALVES) + 1), x=X.shape), tmp_path)
    sums = X @ HALVES + 1
    (got,) = run(compile_ir(tmp_path / "model.xml", precision), X)
    np.testing.assert_array_equal(got, np.sign(sums) * np.floor(np.abs(sums) + 0.5))


def test_a_quantised_product_stays_fused_and_other_roundings_stay_whole():
    def model(b, x):
        return quantized.count_steps(b, x @ b.const(HALVES) + 1, ops.Steps(0.3, -128, 127)), b.add(AWAY, x * 0.5)

    assert "Sign" not in op_counts(rewrite(build(model, x=X.shape)))
