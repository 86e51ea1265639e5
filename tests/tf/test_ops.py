"""Each fixture here has an output for each op or form of control flow; make_tf2.py shows them."""

import pytest

from tests.helpers import compile_file

from .answers import FIXTURES, assert_matches, calls


@pytest.mark.parametrize(
    "family", ["arithmetic", "shapes", "network", "blocks", "functional_control", "lowered_control", "beam_search"]
)
def test_matches_tensorflow(family, tmp_path):
    outputs = tuple(calls(family)[0][1])
    assert_matches(compile_file(FIXTURES / family / "model.pb", tmp_path, output=outputs), family)
