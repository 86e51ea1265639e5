"""Rare forms of common ops, in TorchScript code. NumPy spells out what PyTorch gives for each."""

import numpy as np
import pytest

from mo_rnn import ConversionError, convert_model
from tests.helpers import assert_close, compile_ir, floats, run

from .files import with_code

X = floats(1, 3, 5)
MASK, ROW = X > 0, X[0, 0]
NAMES = "mask = torch.gt(x, 0)\ny = torch.clone(x)\nrow = torch.select(torch.select(y, 0, 0), 0, 0)\n"
CASES = {
    "z = torch.unsqueeze_(torch.detach(y), 0)\nreturn y": X,
    "z = torch.neg_(torch.transpose_(torch.alias(y), 1, 2))\nreturn y": -X,
    "return torch.diff(mask)": np.diff(MASK),
    "return torch.square(mask)": MASK.astype(np.int64),
    "return torch.sum(mask, [1], dtype=11)": MASK.any(1),
    "return torch.logsumexp(mask, [1])": np.log(np.exp(MASK.astype(float)).sum(1)),
    "return torch.outer(torch.gt(row, 0), row)": np.outer(ROW > 0, ROW),
    'return torch.pad(x, [-2, 2], "circular")': X[..., [2, 3, 4, 2, 3]],
    'return torch.pad(x, [2, -1], "circular")': X[..., [2, 3, 0, 1, 2, 3]],
}


def converted(body, folder):
    return convert_model(with_code(folder, NAMES + body), input="x[1,3,5]")


@pytest.mark.parametrize("body", CASES)
def test_code_gives_pytorchs_answer(body, tmp_path):
    assert_close(run(compile_ir(converted(body, tmp_path).to_openvino()), X), [CASES[body]])


@pytest.mark.parametrize("view", ['torch.einsum("abc->acb", [y])', "torch.meshgrid([row, row])[0]"])
def test_a_write_spoils_what_may_be_a_view(view, tmp_path):
    with pytest.raises(ConversionError, match="may or may not have changed"):
        converted(f"z = {view}\n_0 = torch.neg_(y)\nreturn z", tmp_path)
