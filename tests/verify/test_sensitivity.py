"""A mismatch that rounding alone explains is reported as not checked, and no other is."""

import onnx

from tests.helpers import floats
from tests.plugins.models import node

from .impostors import checked, model

INPUTS = {"x": ["T", "N", 4]}


def recurrence(folder, gain, w_scale=0.01):
    layer = onnx.helper.make_node("RNN", ["x", "w", "r"], ["steps"], hidden_size=32)
    weights = {"w": floats(1, 32, 4, scale=w_scale), "r": floats(1, 32, 32, scale=gain / 32**0.5)}
    return model(folder, [layer, node("Squeeze", "steps at1", "y")], INPUTS, **weights)


def test_a_chaotic_recurrence_is_checked_on_short_sequences(tmp_path):
    source = recurrence(tmp_path, gain=3)
    report = checked(source, source)
    assert report.passed and len(report.trials) == 2
    assert "on x[300, 1, 4], a change in the last bits of the weights" in " ".join(report.unchecked)
    assert not checked(source, source, verify_strict=True).passed


def test_chaos_does_not_hide_a_wrong_ir(tmp_path):
    assert not checked(recurrence(tmp_path, gain=3), recurrence(tmp_path / "other", gain=3, w_scale=0.011)).passed


def test_a_wrong_ir_of_a_calm_recurrence_fails(tmp_path):
    assert not checked(recurrence(tmp_path, gain=0.5), recurrence(tmp_path / "other", gain=0.6)).passed
