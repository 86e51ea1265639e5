"""What `inspect` says of another tool's IR, and what it reads of mo_rnn's own record."""

import shlex

import numpy as np
import openvino as ov
import openvino.opset13 as opset
import pytest

from mo_rnn import cli, ir
from mo_rnn.ir.inspect import advice
from tests.helpers import compile_ir, floats, native_kernels, rewrite

from .sample import RELEASED, inspect, peephole_graph, write
from .test_checks import gru, saved


def advised(capsys, xml):
    return inspect(capsys, xml, "--json")[1]["advice"]


def rnn(folder, steps, lengths):
    x, weights = opset.parameter([2, steps, 3], np.float32), (floats(1, 4, 3), floats(1, 4, 4), floats(1, 4))
    layer = opset.rnn_sequence(x, floats(2, 1, 4), np.array(lengths), *weights, 4, "forward")
    return saved(folder, layer.outputs()[:1], [x]).path


def test_an_ir_on_native_kernels_is_left_alone(tmp_path, capsys):
    (verdict,) = advised(capsys, rnn(tmp_path, 500, lengths=[500, 500]))
    assert "would gain little" in verdict


def test_the_advised_command_does_what_was_promised(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = rnn(tmp_path, 500, lengths=[500, 300])
    verdict, command, *_ = advised(capsys, source)
    assert "from 0 to 1" in verdict
    assert cli.main(shlex.split(command)[1:]) == 0
    assert [native_kernels(compile_ir(xml)) for xml in (source, tmp_path / "converted" / "m.xml")] == [0, 1]


def test_a_cell_that_is_unrolled_in_plain_ops_is_found(tmp_path, capsys):
    x, h = opset.parameter([-1, 9, 3], np.float32), opset.parameter([-1, 4], np.float32)
    w, r, state = opset.constant(floats(3, 4)), opset.constant(floats(4, 4)), h
    for step in range(9):
        row = opset.gather(x, np.int64(step), np.int64(1))
        state = opset.tanh(opset.add(opset.matmul(row, w, False, False), opset.matmul(state, r, False, False)))
    verdict = advised(capsys, saved(tmp_path, [state], [x, h]).path)[0]
    assert verdict == "Converting it again would help: the recurrent layers on native kernels would go from 0 to 1."


@pytest.mark.parametrize(
    ("steps", "lengths", "options", "words"),
    [
        (-1, "fed", {}, "would help: the new IR would avoid the faults that the warnings name (ignored-lengths)"),
        (-1, "full", {"clip": 2.0}, "may help, but puts no more layers on native kernels"),
        (-1, "full", {"activations": ["hardsigmoid", "tanh"]}, "Convert the original model instead"),
    ],
)
def test_the_verdict_follows_the_trial(tmp_path, capsys, steps, lengths, options, words):
    assert words in advised(capsys, gru(tmp_path, steps, lengths, **options).path)[0]


def test_there_is_no_advice_on_our_own_ir_or_on_one_with_no_recurrence(tmp_path, capsys):
    x = opset.parameter([4], np.float32)
    assert advised(capsys, RELEASED) == advised(capsys, saved(tmp_path, [opset.tanh(x)], [x]).path) == []


def test_a_large_ir_is_not_tried(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(advice, "MOST_TRIED_LAYERS", 3)
    assert "too large to try" in advised(capsys, gru(tmp_path, 5, "fed").path)[0]


def test_each_direction_has_its_form_its_reason_and_its_own_loop(tmp_path):
    model = ir.read(write(rewrite(peephole_graph("T", ("forward", "reverse"))), tmp_path / "m.xml"))
    layers = ir.summarise(model)["recurrent_layers"]
    assert [(x["name"], x["kind"], x["direction"], x["form"], x["why"]) for x in layers] == [
        ("memory", "LSTM", direction, "loop", "no kernel takes peepholes") for direction in ("forward", "reverse")
    ]
    first, second = (model.layers[x["layer_index"]] for x in layers)
    assert first.type == second.type == "Loop" and first is not second


def test_converting_again_drops_the_earlier_record(tmp_path):
    xml = write(rewrite(peephole_graph(2)), tmp_path / "m.xml")
    assert ov.Core().read_model(xml).get_rt_info(["mo_rnn_layers", "layer0", "form"]).astype(str) == "unrolled"
    xml.write_text(xml.read_text().replace("layer0>", "layer7>"))
    assert cli.main(["--input_model", str(xml), "--output_dir", str(tmp_path / "new")]) == 0
    assert "layer7" not in (tmp_path / "new" / "m.xml").read_text()
