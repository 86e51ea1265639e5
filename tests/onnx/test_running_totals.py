"""Running products and running log-sums, against NumPy."""

import numpy as np
import pytest

from tests.helpers import assert_close, floats, run

from .oracle import convert, single


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 0), (1, 1)])
def test_running_products(tmp_path, exclusive, reverse):
    model, _ = single("CumProd", [floats(2, 5), -1], opset=26, free=True, exclusive=exclusive, reverse=reverse)
    compiled, order = convert(model, tmp_path), slice(None, None, -1 if reverse else 1)
    for x in (floats(2, 5), np.float32([[2, 0, -3]]), floats(3, 1), floats(3, 0)):
        products = np.cumprod(np.pad(x[:, order], [(0, 0), (1, 0)], constant_values=1), 1)
        assert_close(run(compiled, x), [(products[:, :-1] if exclusive else products[:, 1:])[:, order]])


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("free", [False, True])
def test_running_log_sums(tmp_path, free):
    inf, nan = np.inf, np.nan
    x = np.float32([[-1000, -1000, 0, 1000], [-inf, -inf, 1, -inf], [1, inf, inf, 2], [1, nan, inf, 2]])
    model, _ = single("LogCumSumExp", [x], opset=29, free=free, axis=1)
    assert_close(run(convert(model, tmp_path), x), [np.logaddexp.accumulate(x, 1)])


def test_running_log_sums_of_doubles(tmp_path):
    x = floats(4, 3).astype(np.float64)
    assert_close(run(convert(single("LogCumSumExp", [x], opset=29)[0], tmp_path), x), [np.logaddexp.accumulate(x)])
