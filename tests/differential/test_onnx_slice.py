"""The slice of the differential test that needs no source framework but ONNX Runtime."""

import pytest

from .check import judge
from .draft import Draft
from .make_onnx import plain_onnx


@pytest.mark.parametrize("seed", range(30))
def test_a_random_model_is_right_and_native_where_it_can_be(seed, tmp_path):
    folder = tmp_path / f"onnx_0_{seed}"
    folder.mkdir()
    draft = Draft(folder)
    plain_onnx(draft)
    verdict = judge(folder)
    assert verdict.status == "right", (verdict.why, draft.notes)
    assert verdict.native or not draft.plain, (verdict.why, draft.notes)
