"""`convert_model` with Python values."""

import gc
import os
import signal

import numpy as np
import onnx
import pytest

import mo_rnn
from mo_rnn import Between, InputSpec, convert_model
from mo_rnn.options.keywords import read_options
from tests.helpers import assert_close, floats

from .models import CAUSAL_GRU, answer, expected


def test_the_model_reports_itself_and_runs(capfd):
    settings = (dict(os.environ), gc.get_threshold(), signal.getsignal(signal.SIGTERM), np.geterr())
    model, x = convert_model(onnx.load(CAUSAL_GRU), batch=2, stateful=True, verify=True), floats(2, 5, 3)
    assert model.inputs == [("frames", np.float32, (2, None, 3))]
    assert model.outputs == [("gains", np.float32, (2, None, 3))]
    assert [str(state) for state in model.states] == ["conv/context: float32[2,3,2]", "gru/h: float32[2,8]"]
    assert [(layer.kind, layer.size, layer.native) for layer in model.layers] == [("GRU", 8, True)]
    assert_close(answer(model, x), expected(CAUSAL_GRU, frames=x))
    assert capfd.readouterr() == ("", "")
    assert settings == (dict(os.environ), gc.get_threshold(), signal.getsignal(signal.SIGTERM), np.geterr())


def test_saving_twice_gives_the_same_files(tmp_path):
    model = convert_model(str(CAUSAL_GRU))
    first, second = model.save(tmp_path), model.save(tmp_path / "ir" / "other.xml")
    assert (first, second) == (tmp_path / "causal_gru.xml", tmp_path / "ir" / "other.xml")
    assert all(first.with_suffix(end).read_bytes() == second.with_suffix(end).read_bytes() for end in (".xml", ".bin"))


def test_the_sources_own_data_file_is_not_overwritten(tmp_path):
    source, data = tmp_path / "model.onnx", tmp_path / "model.bin"
    onnx.save(onnx.load(CAUSAL_GRU), source, save_as_external_data=True, location=data.name, size_threshold=0)
    weights = data.read_bytes()
    with pytest.raises(mo_rnn.OptionError, match="would overwrite"):
        convert_model(source).save(tmp_path)
    assert data.read_bytes() == weights


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ({"input": {"x": [1, None, -1, "2..5", Between(3)]}}, {"input": "x[1,?,?,2..5,3..]"}),
        ({"input": ("x", [np.int64(2)], np.float16)}, {"input": "x[2]{f16}"}),
        (
            {"input": ["a", ("b", (2,), "i32", [3, 4]), InputSpec("c", value=True)]},
            {"input": "a,b[2]{i32}->[3,4],c->True"},
        ),
        ({"input": ("a", "b"), "input_shape": [[1], (2, 3)]}, {"input": "a[1],b[2,3]"}),
        ({"input_shape": (1, 2)}, {"input": "[1,2]"}),
        ({"freeze_placeholder_with_value": {"keep": 1.0}}, {"input": "keep->1.0"}),
        ({"output": ["y", "h"], "batch": np.int32(4)}, {"output": "y, h", "batch": "4"}),
        ({"mean_values": [1, 2], "scale_values": {"x": np.ones(1)}}, {"mean_values": "[1,2]", "scale_values": "x[1]"}),
        ({"layout": {"x": "NCHW->NHWC"}}, {"source_layout": "x(nchw)", "target_layout": "x[n,h,w,c]"}),
        ({"state_pairs": {"h:0": "hn:0"}}, {"transform": "MakeStateful[param_res_names={'h:0':'hn:0'}]"}),
        (
            {"state_pairs": {"h": "hn"}, "stateful": True},
            {"transform": "MakeStateful[param_res_names={h:hn}],LowLatency2"},
        ),
    ],
)
def test_python_values_mean_what_the_flags_text_means(values, text):
    assert read_options(values) == read_options(text)


@pytest.mark.parametrize(
    ("source", "keywords", "error", "message"),
    [
        ("absent.onnx", {}, mo_rnn.ModelError, "absent.onnx: there is no such file"),
        (5, {}, mo_rnn.OptionError, "must be a path"),
        (CAUSAL_GRU, {"statefull": True}, mo_rnn.OptionError, "no option 'statefull'"),
        (CAUSAL_GRU, {"input": 5}, mo_rnn.OptionError, "cannot read 5"),
        (CAUSAL_GRU, {"input_shape": [1, 2.5, 3]}, mo_rnn.OptionError, "'2.5' is not a dimension"),
        (CAUSAL_GRU, {"stateful": "False"}, mo_rnn.OptionError, "True or False"),
    ],
)
def test_errors_are_typed(source, keywords, error, message):
    with pytest.raises(error, match=message):
        convert_model(source, **keywords)
