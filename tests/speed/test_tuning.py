"""`--tune`, with made-up timings on IRs that really run."""

import itertools
import shlex

import numpy as np
import onnx
import pytest

import mo_rnn
from mo_rnn import cli, tuning
from mo_rnn.tuning import timing
from mo_rnn.verify.compiled import Compiled, Setting
from tests.helpers import floats
from tests.onnx.oracle import parse

from .models import check, layer_weights, stack

WIN, UNSTEADY, LOSS = [1.5] * 5, [0.9, 0.9, 1.2, 1.2, 1.2], [0.5] * 5


@pytest.fixture
def gains(monkeypatch):
    """The gains of the next comparisons. Once the list is empty, each challenger loses."""
    script = []

    def scripted(incumbent, challenger):
        incumbent(), challenger()
        return script.pop(0) if script else LOSS

    monkeypatch.setattr(timing, "gains", scripted)
    monkeypatch.setattr(timing, "seconds_a_call", lambda call: 0.002)
    return script


def test_the_printed_flags_give_the_same_ir_without_timing(gains, tmp_path, capsys):
    onnx.save(stack("6,1,3", ["LSTM", "LSTM"]), source := tmp_path / "model.onnx")
    gains += [UNSTEADY, WIN]
    assert cli.main([str(source), "--tune_threads=1", "--tune_precision=f32", "-o", str(tmp_path / "tuned")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[3] == "Tuned in f32 on 1 thread, with x[6, 1, 3]: 2.000 ms a call before any change"
    assert lines[4].endswith(": 1.20x, but not steadily")
    assert lines[5:7] == [
        '  "l0" and 1 more (LSTM of 4) as loop: 1.50x, kept',
        "For the same IR without timing, replace --tune with: --forms=l0=loop,l1=loop",
    ]
    assert cli.main([str(source), *shlex.split(lines[6].split(": ")[1]), "-o", str(tmp_path / "again")]) == 0
    for name in ("model.xml", "model.bin"):
        assert (tmp_path / "tuned" / name).read_bytes() == (tmp_path / "again" / name).read_bytes()


def test_a_tuned_model_is_right_and_keeps_the_form_that_the_user_named(gains, tmp_path):
    gains.append(WIN)
    model = check(stack("T,1,3", ["LSTM", "RNN"]), tmp_path, [floats(9, 1, 3)], tune=True, forms="l0=kernel")
    assert [layer.form for layer in model.layers] == ["kernel", "loop"]
    assert [finding.change for finding in model.tuning.findings] == ['"l1" (RNN of 4) as loop']
    assert model.tuning.flags == ["--forms=l0=kernel,l1=loop"]


def test_only_a_rewrite_that_changes_the_ir_is_timed(gains):
    gains.append(WIN)
    found = mo_rnn.convert_model(stack(kinds=["LSTM"]), stateful=True, forms="kernel", tune=True).tuning
    assert (found.shapes, [x.change for x in found.findings]) == ("x[1, 1, 3]", ["without add_body_for_usual_shape"])
    assert found.flags == ["--forms=kernel", "--disable_replacers=add_body_for_usual_shape"]


def test_a_faster_ir_with_other_outputs_is_not_kept(gains, tmp_path):
    (tmp_path / "spoil.py").write_text(
        "from mo_rnn.plugin import Builder, Graph, replacer\n"
        "@replacer(Graph, phase='speed')\n"
        "def spoil(graph, options):\n"
        "    if options.forms:\n"
        "        x = graph.outputs[0]\n"
        "        with Builder(graph) as b:\n"
        "            graph.set_inputs(graph.results[0], (x + 1,))\n"
    )
    gains.append(WIN)
    found = mo_rnn.convert_model(stack("T,1,3", ["LSTM"]), tune=True, extensions=tmp_path / "spoil.py").tuning
    assert [finding.problem for finding in found.findings] == ["gives other outputs"]
    assert not found.flags
    assert str(found).endswith("the IR is the same without --tune.")


def test_what_is_left_when_the_time_is_up_is_reported(gains, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SECONDS", 0)
    found = mo_rnn.convert_model(stack(kinds=["LSTM"]), tune=True).tuning
    assert found.shapes == "x[50, 1, 3]"
    assert {finding.problem for finding in found.findings} == {"not tried, since the time was up"}


def test_generated_inputs_are_long_enough_for_strided_windows(gains, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SECONDS", 0)
    text = """(float[N,1,T] x, int32[N] lengths) => (float[?,?,?,?] y) {
        frames = Conv<strides=[10]>(x, k) steps = Transpose<perm=[2,0,1]>(frames)
        y = GRU<hidden_size=4, linear_before_reset=1>(steps, l_w, l_r, l_b, lengths)
    }"""
    model = parse(text, k=floats(3, 1, 20), **layer_weights("l", "GRU"))
    assert mo_rnn.convert_model(model, tune=True).tuning.shapes == "x[1, 1, 510], lengths[1]"


def test_the_users_own_inputs_are_timed_or_refused(gains, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SECONDS", 0)
    np.savez(tmp_path / "fit.npz", x=floats(7, 4, 3))
    np.savez(tmp_path / "misfit.npz", x=floats(7, 4, 2))
    assert mo_rnn.convert_model(stack(kinds=["LSTM"]), tune_with=tmp_path / "fit.npz").tuning.shapes == "x[7, 4, 3]"
    with pytest.raises(mo_rnn.OptionError, match=r"'x' is \[7, 4, 2\], but must be"):
        mo_rnn.convert_model(stack(kinds=["LSTM"]), tune_with=tmp_path / "misfit.npz")


def test_inputs_that_the_model_does_not_take_ask_for_the_users_own(gains):
    model = parse("(float[7919] x, int64[2] shape) => (float[?,?] y) { y = Reshape(x, shape) }")
    with pytest.raises(mo_rnn.OptionError, match=r"(?s)cannot run the IR on x\[7919\].*--tune_with"):
        mo_rnn.convert_model(model, tune=True)


def test_a_precision_that_the_runtime_replaces_is_refused(gains, monkeypatch):
    monkeypatch.setattr(Compiled, "in_effect", lambda self, setting: Setting("bf16", 1))
    with pytest.raises(mo_rnn.OptionError, match="has no f32 on this machine"):
        mo_rnn.convert_model(stack(kinds=["LSTM"]), tune_precision="f32")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tune": True, "target": "plain"}, "cannot go with another --target"),
        ({"tune_threads": 0}, "not a positive whole number"),
        ({"tune_precision": "f8"}, "not one of f32, bf16, f16"),
    ],
)
def test_options_that_cannot_be_met_are_refused(keywords, message):
    with pytest.raises(mo_rnn.OptionError, match=message):
        mo_rnn.convert_model(stack(), **keywords)


@pytest.mark.parametrize(
    ("costs", "wins"),
    [([8], True), ([8, 8, 8, 8, 8, 30], True), ([9.8], False), ([5, 5, 12], False), ([11], False)],
    ids=["faster", "one hiccup", "within the margin", "unsteady", "slower"],
)
def test_a_challenger_must_win_clearly_while_the_machine_slows_down(costs, wins, monkeypatch):
    clock = [0.0]

    def call_of(milliseconds):
        each_round = itertools.cycle(np.repeat(milliseconds, 2))

        def call():
            clock[0] += next(each_round) / 1000 * (1 + clock[0] / 10)

        return call

    monkeypatch.setattr(timing, "perf_counter", lambda: clock[0])
    assert timing.is_clear_win(timing.gains(call_of([10]), call_of(costs))) == wins
