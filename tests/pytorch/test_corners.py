"""Rare forms of common ops, in TorchScript code. NumPy spells out what PyTorch gives for each."""

import math

import ml_dtypes
import numpy as np
import pytest

from mo_rnn import ConversionError, convert_model
from mo_rnn.extractors.torch.aten.normalization import rms_norm
from mo_rnn.extractors.torch.exported.nodes import Nodes
from mo_rnn.plugin import Stored, in_single_precision
from tests.helpers import assert_close, build, compile_graph, compile_ir, floats, run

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
    "return torch.log(torch.erfc(torch.add(torch.mul(x, 2), 2)))": np.log(np.vectorize(math.erfc)(X * 2 + 2)),
    "return torch.sub(torch.to(x, 15), x)": X.astype(ml_dtypes.bfloat16).astype(np.float32) - X,
    "return torch.mul(torch.sub(torch.to(x, 5), x), 99)": (X.astype(np.float16) - X) * 99,
    "return torch.floor_divide(torch.to(mask, 6), 0.1)": MASK * 9.0,
    "return torch.div(torch.hypot(torch.mul(x, 1e25), x), 1e25)": np.abs(X),
    "return torch.real(torch.fft_fft(torch.to(mask, 4)))": np.fft.fft(MASK).real,
    "return torch.index_put(mask, [torch.lt(x, -1)], torch.tensor(True), True)": MASK | (X < -1),
    "return torch.floor_divide(x, torch.div(torch.abs(x), 0))": (X < 0) * -1.0,
    "return torch.add(torch.arange(0, 5, 1.5, dtype=4), x)": np.arange(5) + X,
    "return torch.diag_embed(mask)": MASK[..., None] & np.eye(5, dtype=bool),
    "return torch.index_add(x, 1, torch.tensor(1), torch.narrow(x, 1, 1, 1))": X * [[1], [2], [1]],
    "return torch.tensor_split(x, torch.tensor(2), 2)[1]": X[..., 3:],
    "return torch.cat([x, torch.roll(torch.narrow(x, 1, 0, 0), [1], [1])], 1)": X,
    "return torch.cumsum(torch.transpose(torch.sum(x), 0, -1), 0)": X.sum(),
    "return torch.softmax(torch.sum(x), -1)": 1,
    "return torch.max(torch.sum(x), 0)[1]": 0,
    "return torch.upsample_nearest2d(torch.unsqueeze(x, 0), None, [1., 2.25])": X[None][..., np.arange(11) * 4 // 9],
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


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("torch.upsample_nearest2d(torch.unsqueeze(x, 0), None, [1., 2.1])", "depends on the kernel"),
        ("torch.rms_norm(torch.to(x, 7), [5])", "whether it computes in float64"),
    ],
)
def test_what_the_file_does_not_tell_is_refused(code, message, tmp_path):
    with pytest.raises(ConversionError, match=message):
        converted(f"return {code}", tmp_path)


def test_a_weight_in_float64_gives_rms_norm_a_smaller_eps(tmp_path):
    x, weight = X * 1e-4, in_single_precision(Stored(np.ones(5)))
    graph = build(lambda b, x: rms_norm(b, x, [5], b.const(weight)), x=x.shape)
    assert_close(run(compile_graph(graph, tmp_path), x), [x / np.sqrt((x * x).mean(-1, keepdims=True))])


@pytest.mark.parametrize(("dtype", "eps"), [(7, None), (8, 2**-52)])
def test_an_export_records_the_type_that_decides_the_eps(dtype, eps):
    arguments = {"input": {"as_tensor": {"name": "x"}}, "normalized_shape": {"as_ints": [5]}}
    inputs = [{"name": name, "arg": value} for name, value in arguments.items()]
    node = {"target": "torch.ops.aten.rms_norm.default", "inputs": inputs, "outputs": [{"as_tensor": {"name": "y"}}]}
    nodes = Nodes()
    nodes.read({"nodes": [node], "tensor_values": {"x": {"dtype": dtype}}})
    assert nodes.listed[0].attributes.get("eps") == eps
