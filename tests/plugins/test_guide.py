"""Runs the examples, and the code of docs/plugins.md as it stands there."""

import json
import re
import subprocess
import sys
import tomllib

import h5py
import numpy as np
import pytest

import mo_rnn
from mo_rnn.cli import op_table
from mo_rnn.testing import op_counts
from tests.helpers import assert_close, compile_ir, floats, native_kernels, run

from .models import BIAS, ROOT, R, W, compiled, minimal_gated_unit, node, save_model

X = floats(3, 4)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture
def guide(write, tmp_path):
    """The folder that holds each Python block of the guide, as the file that its first line names."""
    text = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        write(re.match(r"# (\w+\.py)\n", block)[1], block)
    return tmp_path


@pytest.mark.parametrize("extension", ["my_ops.py", ROOT / "examples/scaled_swish"])
def test_extractor(guide, extension):
    source = save_model(guide, [node("com.example::ScaledSwish", "x", "y", beta=1.5)])
    assert_close(run(compiled(source, extensions=[guide / extension]), X), [X * sigmoid(1.5 * X)])


def test_keras_layer(guide):
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, None, 4], "dtype": "float32"}},
        {"class_name": "Attend", "config": {"name": "attend", "temperature": 2.0}},
    ]
    query, x = floats(4, 1), floats(2, 5, 4)
    with h5py.File(guide / "net.h5", "w") as file:
        file.attrs["keras_version"] = "2.15.0"
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": {"name": "m", "layers": layers}})
        file["model_weights/attend/query:0"] = query
        file["model_weights"].attrs["layer_names"] = ["attend"]
        file["model_weights/attend"].attrs["weight_names"] = ["query:0"]
    scores = np.exp(x @ query / 2)
    expected = (x * scores / scores.sum(1, keepdims=True)).sum(1)
    assert_close(run(compiled(guide / "net.h5", extensions=[guide / "my_layers.py"]), x), [expected])


def test_replacer(guide):
    source = save_model(guide, [node("Softmax", "x", "p"), node("Log", "p", "y")])
    model = mo_rnn.convert_model(source, extensions=[guide / "my_rewrites.py"], verify=True)
    assert op_counts(model.graph).keys() == {"Parameter", "LogSoftmax", "Result"}


def test_the_test_of_the_replacer(guide, monkeypatch):
    monkeypatch.syspath_prepend(guide)
    tests = {}
    exec((guide / "test_my_rewrites.py").read_text(encoding="utf-8"), tests)
    tests["test_it_fuses"]()
    tests["test_a_near_miss"]()
    with pytest.raises(AssertionError, match="did not apply"):
        tests["check_replacer"](tests["fuse_log_softmax"], tests["build"](lambda b, x: -x, x=(2,)))


def test_new_op(guide):
    source = save_model(guide, [node("com.example::Normalise", "x", "y", epsilon=0.5)], {"x": ["n", 3, 2, 2]})
    x = floats(2, 3, 2, 2)
    model = compiled(source, extensions=[guide / "my_new_op.py"], verify=True)
    assert_close(run(model, x), [x / np.sqrt((x**2).sum(1, keepdims=True) + 0.5)])


def save_cell_and_delta(folder):
    nodes = [node("com.example::MGU", "x w r bias", "h", hidden_size=3), node("com.example::Delta", "h", "y", axis=-2)]
    source = save_model(folder, nodes, {"x": [1, 3, 4]}, w=W, r=R, bias=BIAS)
    return source, [folder / "my_cell.py", folder / "my_delta.py"]


@pytest.mark.parametrize("batch", [None, 3])
@pytest.mark.parametrize("stateful", [False, True])
def test_own_op_and_cell_kind(guide, stateful, batch):
    source, extensions = save_cell_and_delta(guide)
    stream = mo_rnn.Stream(mo_rnn.convert_model(source, extensions=extensions, stateful=stateful, batch=batch))
    x = floats(batch or 1, 9 if stateful else 3, 4)
    got = np.concatenate([stream(x[:, start : start + 3])[0] for start in range(0, x.shape[1], 3)], axis=1)
    assert_close([got], [np.diff(minimal_gated_unit(x), axis=1, prepend=0)])


def test_a_fault_in_an_ops_method_is_the_plugins(guide):
    source, extensions = save_cell_and_delta(guide)
    extensions[1].write_text(extensions[1].read_text(encoding="utf-8").replace("after=0, ", ""), encoding="utf-8")
    with pytest.raises(mo_rnn.PluginError, match=r"my_delta\.py:\d+ failed: TypeError.*'after'"):
        mo_rnn.convert_model(source, extensions=extensions, stateful=True)


def test_emitter(guide):
    source, extensions = save_cell_and_delta(guide)
    model = mo_rnn.convert_model(source, extensions=[*extensions, guide / "my_emitter.py"], emitter="json")
    model.save(guide / "out/net.xml")
    nodes = {entry["op"]: entry for entry in json.loads((guide / "out/net.json").read_text(encoding="utf-8"))}
    assert nodes["RNNSequence"]["source"] == "h_node"
    assert nodes["RNNSequence"]["outputs"][str(nodes["Delta"]["inputs"][0])] == "float32[1, 3, 3]"


def test_front_end(guide):
    np.save(guide / "net.npy", floats(4, 2))
    assert_close(run(compiled(guide / "net.npy", extensions=[guide / "my_format.py"]), X), [X @ floats(4, 2)])


def test_installed_package(write, tmp_path):
    """The metadata that pip would write for the example lies on the path of a new process."""
    package = ROOT / "examples/minimal_gru_plugin"
    project = tomllib.loads((package / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    ((group, points),) = project["entry-points"].items()
    write("site/example-1.dist-info/METADATA", "Name: example\nVersion: 1\n")
    write(
        "site/example-1.dist-info/entry_points.txt", f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items())
    )

    x = floats(2, 5, 4)
    layer = node("com.example::MinimalGRU", "x w r bias", "y", hidden_size=3)
    source = save_model(tmp_path, [layer], {"x": ["n", "t", 4]}, w=W, r=R, bias=BIAS)
    paths = [str(path) for path in (tmp_path / "site", package, ROOT)]
    script = f"import sys; sys.path[:0] = {paths}; from mo_rnn.cli import run; run()"
    command = [sys.executable, "-c", script, source, "--output_dir", tmp_path, "--verify", "--target", "plain"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    model = compile_ir(tmp_path / "source.xml")
    assert_close(run(model, x), [minimal_gated_unit(x)])
    assert native_kernels(model) == 1


def test_the_page_of_ops_is_current(capsys):
    op_table.main(["--markdown"])
    page = (ROOT / "docs/ops.md").read_text(encoding="utf-8")
    assert capsys.readouterr().out == page, "run: mo_rnn ops --markdown > docs/ops.md"
