"""Other tools' IRs are made here with OpenVINO's own builder and writer."""

import numpy as np
import openvino as ov
import openvino.opset13 as opset
import pytest

from mo_rnn import ir
from tests.helpers import compile_ir, floats, native_kernels, run

from .sample import RELEASED, edited


def saved(folder, outputs, parameters, sinks=()):
    model = ov.Model([opset.result(output) for output in outputs], list(sinks), parameters)
    ov.save_model(model, folder / "m.xml", compress_to_fp16=False)
    return ir.read(folder / "m.xml")


def codes(model):
    return [problem.code for problem in ir.check(model)]


def gru(folder, steps, lengths, fed_weights=False, **attributes):
    """A GRU over a batch of 2. Its `lengths` are "fed", "full" or a list."""
    x, fed = opset.parameter([2, steps, 3], np.float32), opset.parameter([2], np.int64)
    full = opset.broadcast(opset.gather(opset.shape_of(x), [1], 0), [2])
    given = fed if lengths == "fed" else full if lengths == "full" else opset.constant(np.array(lengths))
    w = opset.parameter([1, 12, 3], np.float32) if fed_weights else floats(1, 12, 3)
    layer = opset.gru_sequence(
        x, floats(2, 1, 4), given, w, floats(1, 12, 4), floats(1, 12), 4, "forward", **attributes
    )
    return saved(folder, layer.outputs()[1:], [x, fed, *[w] * fed_weights])


@pytest.mark.parametrize(
    ("steps", "lengths", "options", "native", "problems"),
    [
        (-1, "full", {}, True, []),
        (5, [5, 5], {}, True, []),
        (5, [5, 3], {}, False, []),
        (5, "fed", {}, False, []),
        (-1, "fed", {}, True, ["ignored-lengths"]),
        (-1, [5, 3], {}, True, ["ignored-lengths"]),
        (-1, "fed", {"clip": 2.0}, False, []),
        (-1, "full", {"activations": ["sigmoid", "relu"]}, False, []),
        (-1, "full", {"fed_weights": True}, False, []),
        (-1, "full", {"activations_alpha": [0.5]}, True, ["ignored-activation-parameters"]),
    ],
)
def test_native_or_loop_is_what_the_runtime_does(tmp_path, steps, lengths, options, native, problems):
    model = gru(tmp_path, steps, lengths, **options)
    (layer,) = ir.summarise(model)["recurrent_layers"]
    assert (layer["kind"], layer["hidden_size"], layer["direction"]) == ("GRU", 4, "forward")
    assert layer["native"] == native == bool(native_kernels(compile_ir(model.path)))
    assert codes(model) == problems


@pytest.mark.parametrize("steps", [5, -1])
def test_lengths_are_ignored_just_where_the_warning_says(tmp_path, steps):
    model = gru(tmp_path, steps, "fed")
    full, short = (run(compile_ir(model.path), floats(2, 5, 3), np.array([5, n]))[0] for n in (5, 2))
    assert np.allclose(full, short) == (codes(model) == ["ignored-lengths"])


def test_an_activation_that_the_runtime_lacks(tmp_path):
    model = gru(tmp_path, -1, "full")
    assert codes(ir.read(edited(tmp_path, "sigmoid", "hardsigmoid", model.path))) == ["unknown-activation"]


def test_one_length_for_a_free_batch(tmp_path):
    x, h = opset.parameter([-1, -1, 3], np.float32), opset.parameter([-1, 1, 4], np.float32)
    steps = opset.gather(opset.shape_of(x), [1], 0)
    layer = opset.gru_sequence(x, h, steps, floats(1, 12, 3), floats(1, 12, 4), floats(1, 12), 4, "forward")
    assert codes(saved(tmp_path, layer.outputs(), [x, h])) == ["one-length"]


def iterator(folder, step, output_stride=1):
    """A TensorIterator around `step(x [2, 1, 4], h [2, 4])`, which gives the next h."""
    x, h = opset.parameter([2, 5, 4], np.float32), opset.parameter([2, 4], np.float32)
    inner_x, inner_h = opset.parameter([2, 1, 4], np.float32), opset.parameter([2, 4], np.float32)
    new_h = step(inner_x, inner_h)
    state, item = opset.result(new_h), opset.result(opset.unsqueeze(new_h, 1))
    loop = opset.tensor_iterator()
    loop.set_body(ov.Model([state, item], [inner_x, inner_h]))
    loop.set_sliced_input(inner_x, x.output(0), 0, 1, 1, -1, 1)
    loop.set_merged_input(inner_h, h.output(0), state.output(0))
    start, end = (0, -1)[::output_stride]
    return saved(folder, [loop.get_concatenated_slices(item.output(0), start, output_stride, 1, end, 1)], [x, h])


def cell_step(x, h):
    return opset.gru_cell(opset.squeeze(x, 1), h, floats(12, 4), floats(12, 4, seed=1), floats(12), 4)


def test_an_iterator_around_one_cell_is_one_native_layer(tmp_path):
    model = iterator(tmp_path, cell_step)
    (layer,) = ir.summarise(model)["recurrent_layers"]
    assert (layer["type"], layer["kind"], layer["native"], codes(model)) == ("TensorIterator", "GRU", True, [])
    assert native_kernels(compile_ir(model.path)) == 1


def test_opposite_strides_around_one_cell(tmp_path):
    assert codes(iterator(tmp_path, cell_step, output_stride=-1)) == ["opposite-strides"]


def test_a_reshaped_input_of_a_static_body(tmp_path):
    model = iterator(tmp_path, lambda x, h: opset.tanh(opset.add(opset.squeeze(x, 1), h)))
    assert codes(model) == ["reshaped-body-input"]


@pytest.mark.parametrize(
    ("trips", "remembers", "problems"),
    [(5, False, []), (-1, False, ["no-trip-count"]), (5, True, ["input-on-back-edge"])],
)
def test_loop_traps(tmp_path, trips, remembers, problems):
    x, h, inner_x, inner_h = (opset.parameter([rows, 4], np.float32) for rows in (5, 1, 1, 1))
    results = [opset.result(y) for y in (opset.constant(True), inner_x if remembers else opset.add(inner_x, inner_h))]
    loop = opset.loop(opset.constant(np.array(trips)), opset.constant(True))
    loop.set_function(ov.Model(results, [inner_x, inner_h]))
    loop.set_special_body_ports([-1, 0])
    loop.set_sliced_input(inner_x, x.output(0), 0, 1, 1, -1, 0)
    loop.set_merged_input(inner_h, h.output(0), results[1].output(0))
    assert codes(saved(tmp_path, [loop.get_iter_value(results[1].output(0), -1)], [x, h])) == problems


def test_a_free_state_with_no_initial_value(tmp_path):
    x, state = opset.parameter([-1, 4], np.float32), opset.read_value("h", np.float32, ov.PartialShape([-1, 4]))
    total = opset.add(state, x)
    assert codes(saved(tmp_path, [total], [x], [opset.assign(total, "h")])) == ["state-without-initial-value"]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('<edge from-layer="0"', '<edge from-layer="999"', "dangling-edge"),
        ('<edge from-layer="0"', '<gone from-layer="0"', "loose-input"),
        ('<layer id="1"', '<layer id="0"', "duplicate-id"),
        ('from-layer="3" from-port="1" to-layer="6"', 'from-layer="6" from-port="3" to-layer="6"', "cycle"),
        ('internal_layer_id="0"', 'internal_layer_id="99"', "bad-port-map"),
        ('<input external_port_id="1"', '<input external_port_id="99"', "bad-port-map"),
        ('offset="0"', 'offset="100000"', "bad-constant"),
        ('offset="0"', 'offset="-4"', "bad-constant"),
        ('shape="1,4,3"', 'shape="1,4,4"', "bad-constant"),
        ('variable_id="total"', 'variable_id="other"', "unread-variable"),
    ],
)
def test_damage_is_an_error(tmp_path, old, new, code):
    problems = ir.check(ir.read(edited(tmp_path, old, new)))
    assert ("error", code) in [(problem.severity, problem.code) for problem in problems]


def test_a_missing_bin_is_one_error(tmp_path):
    (tmp_path / "m.xml").write_bytes(RELEASED.read_bytes())
    (problem,) = ir.check(ir.read(tmp_path / "m.xml"))
    assert problem.message == "m.bin, which holds the weights, is missing"
