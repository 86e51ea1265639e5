"""`--verify` passes a right IR, and names the first tensor of a wrong one."""

import sys

import numpy as np
import onnx
import pytest

import mo_rnn
from mo_rnn import convert_model
from mo_rnn.analysis.samples import sample_inputs
from mo_rnn.cli import main
from mo_rnn.errors import ConversionError, OptionError
from mo_rnn.plugin import I64, ops
from mo_rnn.testing import build
from mo_rnn.verify.comparison import difference
from mo_rnn.verify.compiled import Compiled
from tests.cli.models import corpus_file
from tests.helpers import floats
from tests.plugins.models import node, save_model

BROKEN_REPLACER = """
from mo_rnn.plugin import ops, replacer

@replacer(ops.Tanh, phase="middle")
def tanh_as_sigmoid(b, node):
    return b.add(ops.Sigmoid(), *node.inputs)
"""
BROKEN_EXTRACTOR = """
from mo_rnn.plugin import extractor, ops

@extractor("onnx", "Tanh", override=True)
def tanh(b, x):
    return b.add(ops.Sigmoid(), x)
"""
FORGETFUL = """
from mo_rnn.plugin import Graph, replacer

@replacer(Graph, phase="back")
def forget(graph, options):
    for name, assign in graph.assigns.items():
        graph.set_inputs(assign, graph.reads[name].inputs)
"""
GRU = {"w": floats(1, 9, 4), "r": floats(1, 9, 3)}


@pytest.fixture
def chain(tmp_path):
    nodes = [node("MatMul", "x w", "product"), node("Tanh", "product", "squashed"), node("Exp", "squashed", "y")]
    return save_model(tmp_path, nodes, w=floats(4, 3))


@pytest.fixture(params=["hidden", "passed"])
def recurrent(request, tmp_path):
    """A time-major GRU, whose state is hidden or is passed in and out."""
    if request.param == "hidden":
        return save_model(tmp_path, [node("GRU", "x w r", "y", hidden_size=3)], {"x": ["t", "n", 4]}, **GRU)
    layer = onnx.helper.make_node("GRU", ["x", "w", "r", "", "", "h0"], ["y", "h"], hidden_size=3)
    return save_model(tmp_path, [layer], {"x": ["t", "n", 4], "h0": [1, "n", 3]}, ["y", "h"], **GRU)


def report(source, **keywords):
    return mo_rnn.convert_model(source, **keywords).verify()


def plugin(source, text):
    (source.parent / "plugin.py").write_text(text, encoding="utf-8")
    return [source.parent / "plugin.py"]


def test_it_says_what_it_compared_with(chain, monkeypatch):
    assert str(report(chain)).startswith("Verified against ONNX Runtime")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    text = str(report(chain))
    assert text.startswith("Checked in part against our evaluation") and "ONNX Runtime is not installed" in text
    assert "Not checked: the front end" in text
    assert "x[3, 4]" in text and "x[4, 4]" in text


@pytest.mark.parametrize(
    ("fault", "has_runtime"), [(BROKEN_REPLACER, True), (BROKEN_REPLACER, False), (BROKEN_EXTRACTOR, True)]
)
def test_it_names_the_first_tensor_that_diverges(chain, monkeypatch, fault, has_runtime):
    if not has_runtime:
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ConversionError, match=r'diverges is "squashed", from node "squashed_node" \(Tanh\)'):
        mo_rnn.convert_model(chain, extensions=plugin(chain, fault), verify=True)


def test_a_mismatch_exits_with_1(chain, capsys):
    command = [str(chain), "--output_dir", str(chain.parent), "--verify"]
    assert main(command) == 0
    assert main([*command, "--extensions", str(plugin(chain, BROKEN_REPLACER)[0])]) == 1
    assert '"squashed"' in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("keywords", "oracle"),
    [
        ({"input": "product", "output": "squashed"}, "ONNX Runtime"),
        ({"compress_to_fp16": True, "batch": 2}, "ONNX Runtime"),
        ({"mean_values": "[1,2,3,4]", "scale": 2, "layout": "x(nc->cn),y(nc->cn)"}, "ONNX Runtime"),
        ({"input": "x[2,4]{u8}", "scale_values": "x[255,128,64,255]"}, "ONNX Runtime"),
    ],
)
def test_deploy_options(chain, keywords, oracle):
    result = report(chain, **keywords)
    assert result.verified and result.oracle == oracle


@pytest.mark.parametrize("option", ["stateful", "expose_states"])
def test_a_stream_passes(recurrent, option):
    result = report(recurrent, **{option: True})
    assert result.verified and result.oracle == "ONNX Runtime" and not result.notes


def test_a_stream_that_forgets_its_state_fails(recurrent):
    result = report(recurrent, stateful=True, extensions=plugin(recurrent, FORGETFUL))
    assert result.divergence.tensor == "y"


def test_the_users_arrays(chain):
    x = floats(7, 4)
    product = x @ floats(4, 3)
    arrays = chain.parent / "arrays.npz"

    def checked(**tensors):
        np.savez(arrays, **tensors)
        return report(chain, verify_with=arrays)

    assert checked(x=x, y=np.exp(np.tanh(product)), product=product).oracle == "arrays.npz"
    assert checked(x=x).trials == ["x[7, 4]"]
    with pytest.raises(ConversionError, match='diverges is "squashed"'):
        checked(x=x, y=np.exp(product), squashed=product, product=product)
    with pytest.raises(OptionError, match="no array for the input 'x'"):
        checked(y=x)
    with pytest.raises(OptionError, match=r"'x' is \[4, 7\], but must be \[\?,4\]"):
        checked(x=x.T)
    with pytest.raises(OptionError, match=r"(?s)no tensor or node named 'prodcut'.*'product'"):
        checked(x=x, prodcut=product)
    with pytest.raises(OptionError, match="cannot read"):
        checked(x=np.array([print], object))


def test_without_openvino_the_extra_is_named(chain, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(OptionError, match=r"pip install \S+\[verify\]"):
        mo_rnn.convert_model(chain, verify=True)


def test_ids_and_lengths_are_drawn_in_range():
    def network(b, ids, lengths):
        x = b.gather(b.const(floats(6, 2)), b.cast(ids, I64))
        return b.add(ops.ReverseSequence(0, 1), x, lengths)

    for ids, lengths in sample_inputs(build(network, ids=("n", "t"), lengths=(I64, ("n",)))):
        assert set(ids.flat) <= set(range(6)) and ids.max() > 3
        assert lengths.min() >= 1 and lengths.max() == ids.shape[1]


@pytest.mark.parametrize(
    ("got", "expected", "error"),
    [
        ([np.nan, np.inf, 10.0], [np.nan, np.inf, 8.0], 0.25),
        ([np.nan], [1.0], np.inf),
        ([1.0], [np.inf], np.inf),
        ([[1.0]], [1.0], np.inf),
        ([1, 2, 3, 5], [1, 2, 3, 4], 0.25),
    ],
)
def test_the_measure_of_error(got, expected, error):
    assert difference("y", np.array(got), np.array(expected)).error == error


def test_sizes_need_fit_only_the_branch_that_is_taken():
    assert convert_model(corpus_file("real_silero_vad", "model.onnx")).verify().passed


def test_frozen_inputs_channels_and_casts_reach_the_sources_runtime(tmp_path):
    nodes = [node("Cast", "image", "pixels", to=1), node("Mul", "pixels gain", "y")]
    source = save_model(tmp_path, nodes, {"image": (onnx.TensorProto.UINT8, [1, 2, 2, 3]), "gain": [3]})
    keywords = {"input": "gain->[1 2 3]", "reverse_input_channels": True, "mean_values": "image[10,20,30]", "scale": 8}
    assert report(source, **keywords).verified
    forgetful = convert_model(source, **keywords | {"reverse_input_channels": False}).save(tmp_path / "other.xml")
    assert not convert_model(source, **keywords).verify(forgetful).passed


def test_strict_fails_without_an_independent_reference(chain, monkeypatch, capsys):
    command = [str(chain), "--output_dir", str(chain.parent)]
    assert main([*command, "--verify_strict"]) == 0
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert main([*command, "--verify"]) == 0
    capsys.readouterr()
    assert main([*command, "--verify_strict"]) == 1
    assert "Not checked: the front end" in capsys.readouterr().out


def test_strict_fails_on_an_output_that_never_varied(tmp_path):
    nodes = [node("Sub", "x ten", "low"), node("Relu", "low", "dead"), node("Tanh", "x", "y")]
    source = save_model(tmp_path, nodes, outputs=["y", "dead"], ten=np.float32(10))
    assert (result := report(source)).passed and result.unvaried == ["dead"]
    with pytest.raises(ConversionError, match='"dead" never varied'):
        convert_model(source, verify_strict=True)


def test_outputs_that_the_users_arrays_leave_out_are_named(tmp_path):
    source = save_model(tmp_path, [node("Tanh", "x", "y"), node("Exp", "x", "z")], outputs=["y", "z"])
    np.savez(tmp_path / "arrays.npz", x=floats(2, 4), y=np.tanh(floats(2, 4)))
    result = report(source, verify_with=tmp_path / "arrays.npz")
    assert result.passed and not result.verified and "Not checked: the output 'z'" in str(result)


def test_the_tolerance_is_the_users(chain):
    assert report(chain, extensions=plugin(chain, BROKEN_REPLACER), verify_tolerance=10).tolerance == 10
    with pytest.raises(ConversionError, match=r"tolerance 0\.02"):
        convert_model(chain, extensions=plugin(chain, BROKEN_REPLACER), verify_tolerance=0.02)
    with pytest.raises(OptionError, match="negative"):
        convert_model(chain, verify_tolerance=-1)


def test_labels_are_compared_for_class_scores_only(chain, tmp_path):
    assert not report(chain).labels
    (tmp_path / "dense").mkdir()
    regression = save_model(tmp_path / "dense", [node("MatMul", "x w", "y")], {"x": [5, 4]}, w=floats(4, 3))
    assert not report(regression).labels
    source = save_model(tmp_path, [node("Softmax", "x", "y")], {"x": [5, 4]})
    assert report(source).labels == {"y": (10, 10)}
    (tmp_path / "other").mkdir()
    other = save_model(tmp_path / "other", [node("Neg", "x", "z"), node("Softmax", "z", "y")], {"x": [5, 4]})
    wrong = convert_model(other).save(tmp_path / "other.xml")
    assert convert_model(source, verify_tolerance=1).verify(wrong).labels == {"y": (0, 10)}


def test_progress_is_reported_in_order(chain):
    shares = []
    convert_model(chain).verify(progress=lambda step, done: shares.append(done))
    assert len(shares) > 4 and shares == sorted(shares) and shares[-1] <= 1


def test_a_fault_on_one_thread_alone_is_found(chain, monkeypatch):
    run = Compiled.run

    def faulty(self, calls, names, fed_back, setting):
        results = run(self, calls, names, fed_back, setting)
        return [{name: x + (setting.threads == 1) for name, x in result.items()} for result in results]

    monkeypatch.setattr(Compiled, "run", faulty)
    assert not (result := report(chain)).passed and "only when OpenVINO runs on one thread" in str(result)


def test_quantised_inputs_stand_for_small_numbers():
    def network(b, x):
        return (b.cast(x, np.dtype("float32")) - -100.0) * 0.25

    for (x,) in sample_inputs(build(network, x=(np.dtype("int8"), (50,)))):
        assert -104 <= x.min() < -100 < x.max() <= -96


def test_a_divisor_is_drawn_away_from_zero():
    for x, speed in sample_inputs(build(lambda b, x, speed: x / b.unsqueeze(speed, 0), x=(2, 50), speed=(50,))):
        assert x.min() < 0 and speed.min() >= 0.5
