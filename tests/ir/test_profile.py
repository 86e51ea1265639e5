"""The times themselves differ from run to run. These tests check what is timed, how often it runs, and the sums."""

from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as opset
import pytest

from mo_rnn import cli, ir, ops
from mo_rnn.errors import ConversionError
from mo_rnn.graph import control
from mo_rnn.graph.graph import Origin
from mo_rnn.ir.extract.port_maps import Slicing
from mo_rnn.ir.inspect import profile
from mo_rnn.ir.inspect.profile import measuring, replay
from tests.helpers import build, floats, rewrite

from .sample import RELEASED, edited, inspect, write

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.usefixtures("few_calls")


def profiled(capsys, xml, *flags):
    return inspect(capsys, xml, "--profile", "--json", "--profile_precision", "f32", *flags)[1]["profile"]


def rows_by_name(parent):
    return {name: x for row in parent["layers"] for name, x in ({row["name"]: row} | rows_by_name(row)).items()}


def assert_sums_hold(parent):
    inside = sum(row["microseconds"] for row in parent["layers"])
    assert inside + parent["other_microseconds"] == pytest.approx(parent["microseconds"])
    for row in parent["layers"]:
        if row["layers"]:
            assert_sums_hold(row)


def test_it_sees_into_loops_and_the_branches_that_are_taken(capsys):
    found = profiled(capsys, RELEASED, "--input", "x[37,2,3],negate->False")
    rows, layers = rows_by_name(found), ir.read(RELEASED).layers
    assert found["inputs"] == "x[37,2,3],negate[]->False"
    assert (rows["smoother"]["remark"], rows["sign"]["remark"]) == ("37 iterations", "takes else")
    assert (rows["sign"]["layer_index"], 0) in map(tuple, found["idle_bodies"])
    timed = [layers[x] for row in rows["smoother"]["layers"] for x in (row["layer_index"], *row["fused"]) if x]
    assert "Sin" in [layer.type for layer in timed]
    assert_sums_hold(found)


def test_a_loop_that_ends_by_its_data_is_followed_with_the_users_arrays(tmp_path, capsys):
    """It counts up to a limit of 10, and takes one branch on the first three steps."""
    count, limit = opset.parameter([1], np.float32), opset.parameter([1], np.float32)
    choice = opset.if_op(opset.less(count, np.float32([3])).output(0))
    sides = [opset.parameter([1], np.float32) for _ in range(2)]
    results = [opset.result(make(side)) for make, side in zip((opset.sin, opset.cos), sides)]
    choice.set_then_body(ov.Model([results[0]], [sides[0]]))
    choice.set_else_body(ov.Model([results[1]], [sides[1]]))
    choice.set_input(count.output(0), *sides)
    chosen = choice.set_output(*results)
    following = opset.add(count, np.float32([1]))
    body = [opset.result(x) for x in (opset.less(following, limit), following, chosen)]

    x, end = (opset.parameter([1], np.float32, name=name) for name in ("x", "end"))
    loop = opset.loop(opset.constant(np.int64(-1)), opset.constant(True))
    loop.set_function(ov.Model(body, [count, limit]))
    loop.set_special_body_ports([-1, 0])
    loop.set_merged_input(count, x.output(0), body[1].output(0))
    loop.set_invariant_input(limit, end.output(0))
    loop.friendly_name, choice.friendly_name = "counter", "choice"
    ov.save_model(ov.Model([loop.get_iter_value(body[2].output(0), -1)], [x, end]), tmp_path / "m.xml", False)

    np.savez(tmp_path / "call.npz", x=[0], end=[10])
    rows = rows_by_name(profiled(capsys, tmp_path / "m.xml", "--profile_with", tmp_path / "call.npz"))
    assert rows["counter"]["remark"] == "10 iterations"
    assert rows["choice"]["remark"] == "takes then 3 times, takes else 7 times"


def test_it_says_where_it_cannot_look(tmp_path, capsys, monkeypatch):
    x = opset.parameter([1, 5, 3], np.float32)
    weights = floats(1, 12, 3), floats(1, 12, 4), floats(1, 12)
    layer = opset.gru_sequence(x, floats(1, 1, 4), np.int32([5]), *weights, 4, "forward", clip=2.0, name="clipped")
    ov.save_model(ov.Model(layer.outputs()[:1], [x]), tmp_path / "m.xml", False)
    assert "hides the inside" in rows_by_name(profiled(capsys, tmp_path / "m.xml"))["clipped"]["remark"]

    monkeypatch.setattr(profile, "MOST_OPENED_BODIES", 0)
    assert rows_by_name(profiled(capsys, RELEASED))["sign"]["remark"] == "not looked into: the limit is 0 bodies"


def test_nested_loops_count_their_iterations_in_all(tmp_path, capsys):
    def network(b, x):
        def outer(b, iteration, states, slices):
            b.origin = Origin("inner")
            (total,) = control.loop(
                b, lambda b, _, s, y: control.Step([b.add(ops.Sin(), s[0] + y[0])], []), states, slices
            ).states
            return control.Step([total], [])

        b.origin = Origin("outer")
        return control.loop(b, outer, [b.const(floats(4))], [x]).states

    found = profiled(capsys, write(rewrite(build(network, x=(40, 6, 4)), target="plain"), tmp_path / "m.xml"))
    remarks = [row["remark"] for row in rows_by_name(found).values() if row["type"] == "Loop"]
    assert remarks == ["40 iterations", "240 iterations"]


@pytest.mark.parametrize(
    ("name", "flags", "inputs"),
    [("tiny_lstm", [], "features[1,50,4]"), ("causal_gru", ["--stateful"], "frames[1,1,3]")],
)
def test_made_up_inputs_have_the_sizes_of_a_usual_call(tmp_path, capsys, name, flags, inputs):
    cli.main(["--input_model", str(EXAMPLES / f"{name}.onnx"), "--output_dir", str(tmp_path), *flags])
    capsys.readouterr()
    assert f"on 1 thread, with {inputs}." in inspect(capsys, tmp_path / f"{name}.xml", "--profile")[1]


def test_an_op_that_mo_rnn_lacks_is_timed_all_the_same(tmp_path, capsys):
    x = opset.parameter([-1], np.int32, name="x")
    ov.save_model(ov.Model([opset.bitwise_not(x, name="inverted")], [x]), tmp_path / "m.xml")
    assert "inverted" in rows_by_name(profiled(capsys, tmp_path / "m.xml", "--input", "[1000]"))


def test_a_pause_does_not_count():
    calm, paused, later = (measuring._Reading(calls, {"op": mean}) for calls, mean in ((1, 90), (2, 4050), (4, 2030)))
    assert measuring._mean_between(calm, paused, "op") == 4050
    assert 10 <= measuring._mean_between(paused, later, "op") <= 12


@pytest.mark.parametrize(
    ("slicing", "steps"),
    [
        (Slicing(0, -1, 0, -1), [[3], [2], [1], [0]]),
        (Slicing(0, 0, -1, 2, 2), [[0, 1], [2, 3]]),
        (Slicing(0, 1, 3), [[1], [2]]),
    ],
)
def test_a_sequence_is_cut_as_the_port_map_says(slicing, steps):
    assert [step.tolist() for step in replay._steps(np.arange(4), slicing)] == steps


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input", "y[1]"], "no input 'y'; its inputs are 'x', 'negate'"),
        (["--input", "x[5,3,3]"], r"'x' is \[5, 3, 3\], but the IR takes f32\[\?,2,3\]"),
        (["--input", "x[?,2,3]"], "takes fixed shapes"),
        (["--input", "x[999999999,2,3]"], "at most 268,435,456 elements"),
        (["--profile_with", "missing.npz"], "cannot read missing.npz"),
        (["--profile_with", "half.npz"], "no array for the input 'negate'"),
    ],
)
def test_a_mistake_is_explained(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    np.savez("half.npz", x=floats(5, 2, 3))
    with pytest.raises(ConversionError, match=message):
        inspect(capsys, RELEASED, *flags)


def test_a_damaged_ir_is_shown_but_not_run(tmp_path, capsys):
    status, summary = inspect(capsys, edited(tmp_path, 'offset="0"', 'offset="5000"'), "--profile", "--json")
    assert (status, "profile" in summary) == (1, False)
