"""`--compress_to_int8` measures each layer, and spares those that it would ruin."""

import numpy as np
import onnx
import pytest

import mo_rnn
from mo_rnn.cli.command import main
from mo_rnn.tuning import timing
from tests.helpers import assert_close, compile_ir, floats, run
from tests.onnx.oracle import answers, parse

from . import models
from .models import UNITS


@pytest.fixture(autouse=True)
def integers_seem_faster(monkeypatch):
    monkeypatch.setattr(timing, "gains", lambda old, new: [1.01, 1.01])
    monkeypatch.setattr(timing, "seconds_a_call", lambda call: 0.001)


def compressed(model, **keywords):
    return mo_rnn.convert_model(model, compress_to_int8=True, **keywords)


def forms(model):
    return {layer.name: layer.form for layer in model.compression.layers}


def test_the_command_shrinks_a_model_and_prints_a_table(tmp_path, capsys):
    model = models.tagger()
    onnx.save(model, tmp_path / "tagger.onnx")
    assert main([str(tmp_path / "tagger.onnx"), "-o", str(tmp_path), "--compress_to_int8", "--verify"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["h", "32,768", "int8_kernel"] in [row[:3] for row in rows]
    assert ["model", "size", "latency", "error"] in rows
    assert (tmp_path / "tagger.bin").stat().st_size < 0.3 * model.ByteSize()


def test_only_the_layer_that_is_ruined_stays_in_floats(tmp_path):
    touchy = floats(UNITS, UNITS, scale=0.1)
    touchy[0] = 100  # meets a feature that is always 0, and leaves the other weights less than a step
    model = parse(
        f"""(float[N, {UNITS}] x) => (float[N, {UNITS}] y) {{
            kept = Mul(x, mask)
            ruined = MatMul(kept, touchy)
            y = MatMul(ruined, plain)
        }}""",
        mask=np.float32(np.arange(UNITS) > 0),
        touchy=touchy,
        plain=models.weights(UNITS, UNITS, 0),
    )
    converted, x = compressed(model), floats(4, UNITS)
    assert forms(converted) == {"ruined": "floats", "y": "int8_weights"}
    assert_close(run(compile_ir(converted.save(tmp_path)), x), answers(model, x), 0.03)
    assert set(forms(compressed(model, int8_tolerance=0)).values()) == {"floats"}


def test_an_error_that_builds_up_in_a_state_is_seen():
    weights = np.where(np.eye(UNITS), np.float32(1), np.float32(0.0005))  # the small ones round to 0
    model = parse(
        f"""(float[1, {UNITS}] x, float[1, {UNITS}] state) => (float[1, {UNITS}] next) {{
            kept = MatMul(state, weights)
            next = Add(kept, x)
        }}""",
        weights=weights,
    )
    assert forms(compressed(model, state_pairs={"state": "next"})) == {"kept": "floats"}


def test_a_branch_that_no_sample_takes_stays_in_floats():
    model = parse(
        f"""(float[1, {UNITS}] x, bool first) => (float[1, {UNITS}] y) {{
            y = If(first) <
                then_branch = a () => (float[1, {UNITS}] taken) {{ taken = MatMul(x, one) }},
                else_branch = b () => (float[1, {UNITS}] other) {{ other = MatMul(x, two) }}>
        }}""",
        one=models.weights(UNITS, UNITS, 1),
        two=models.weights(UNITS, UNITS, 2),
    )
    converted = compressed(model, calibration={"x": floats(1, UNITS), "first": np.array(True)})
    assert forms(converted) == {"taken": "int8_weights", "other": "floats"}


def test_integers_that_are_slower_are_only_stored(monkeypatch):
    monkeypatch.setattr(timing, "gains", lambda old, new: [0.9, 0.9])
    assert forms(compressed(models.lstm(), input_shape=[20, 1, UNITS])) == {"y": "int8_weights"}


def test_calibration_gives_an_unbounded_input_the_kernel(tmp_path):
    model, samples = models.lstm("Identity(x)", **models.layer_weights("a", 0, w_scale=0.02)), floats(3, 20, 2, UNITS)
    np.savez(tmp_path / "samples.npz", x=samples)
    assert forms(compressed(model, input_shape=[20, 2, UNITS])) != {"y": "int8_kernel"}
    plans = []
    for calibration in (tmp_path / "samples.npz", ({"x": x} for x in samples), samples):
        converted = compressed(model, calibration=calibration)
        plans.append(converted.compression.plan)
    assert forms(converted) == {"y": "int8_kernel"} and len(set(plans)) == 1
    unseen = floats(30, 1, UNITS)
    assert_close(run(compile_ir(converted.save(tmp_path)), unseen), answers(model, unseen), 0.04)


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        ([], "holds no samples"),
        ({"z": floats(2)}, "has no input 'z'"),
        ({}, "no array for the input 'x'"),
        (floats(2, 1, 3), r"'x' is \[2, 1, 3\], but must be"),
        ([["text"]], "holds no numbers"),
        ("missing.npz", "cannot read missing.npz"),
        (3, "cannot read 3"),
    ],
)
def test_bad_samples_are_named(calibration, message):
    with pytest.raises(mo_rnn.ConversionError, match=message):
        compressed(models.lstm(), calibration=calibration)


def test_an_integer_form_can_be_named():
    assert forms(compressed(models.lstm(), input_shape=[2, 1, UNITS], forms={"y": "int8_unrolled"})) == {
        "y": "int8_unrolled"
    }


def test_its_options_need_the_flag():
    with pytest.raises(mo_rnn.ConversionError, match="go with --compress_to_int8"):
        mo_rnn.convert_model(models.lstm(), int8_tolerance=0.1)


@pytest.mark.parametrize(("second", "steps"), [("Identity (b)", 50), ("Concat <axis = 0> (b, b)", 25)])
def test_sequences_that_are_added_are_both_generated_long(second, steps):
    model = parse(
        f"""(float[T, 1, {UNITS}] a, float[S, 1, {UNITS}] b) => (float[T, 1, 1, {UNITS}] y) {{
            other = {second}
            x = Add(a, other)
            y = LSTM <hidden_size = {UNITS}> (x, a_w, a_r)
        }}""",
        **models.layer_weights("a", 0),
    )
    assert f"a[50, 1, {UNITS}], b[{steps}, 1, {UNITS}]" in str(compressed(model).compression)
