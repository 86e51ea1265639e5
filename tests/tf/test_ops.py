import pytest

from tests.helpers import compile_file

from .fixtures import FIXTURES, assert_matches, calls

FAMILIES = ("arithmetic", "shapes", "network", "blocks", "functional_control", "lowered_control")


@pytest.mark.parametrize(("family", "output"), [(name, output) for name in FAMILIES for output in calls(name)[0][1]])
def test_matches_tensorflow(family, output, tmp_path):
    assert_matches(compile_file(FIXTURES / family / "model.pb", tmp_path, output=(output,)), family)
