"""What a plugin's own op, cell kind and emitter get from the framework by declaring an axis map, a step or a phase."""

import numpy as np
import pytest

import mo_rnn
from mo_rnn.errors import OptionError, PluginError, UnsupportedError
from mo_rnn.testing import op_counts
from tests.helpers import assert_close, compile_ir, floats, native_kernels, run

from .models import BIAS, R, W, compiled, minimal_gated_unit, node, save_model

OP = """
    import numpy as np

    from mo_rnn.plugin import extractor, ops


    @extractor("onnx", "com.example::Normalise")
    def normalise(b, x):
        return b.add(NormalizeL2((2,), 0.5, "add"), x)


    class NormalizeL2(ops.Op, ir="opset1", ir_inputs=("axes",)):
        axes: tuple[int, ...]
        eps: float
        eps_mode: str

        def infer(self, x):
            return x.with_shape(x.shape)

        def evaluate(self, x):
            return x / np.sqrt((x * x).sum(self.axes, keepdims=True) + self.eps)
"""
AXIS_MAP = """
        def axis_map(self, result, x):
            return ops.same_axes(x.rank, ops.mixing(*self.axes))
"""
CELL_KIND = """
    from mo_rnn.plugin import extractor, ops


    class Minimal(ops.CellKind):
        name, gate_order, candidates = "minimal", "fn", "n"
        activations = (ops.SIGMOID, ops.TANH)

        def step(self, cell, from_input, h):
            x, r = cell.by_gate(from_input), cell.by_gate(cell.ports.r, axis=0)
            f = cell.gate("f", x["f"] + cell.linear(h, r["f"]), 0)
            return [(1 - f) * h + f * cell.gate("n", x["n"] + cell.linear(f * h, r["n"]), 1)]


    @extractor("onnx", "com.example::Minimal")
    def minimal(b, x, w, r, bias):
        cell = ops.Cell(Minimal(), r.shape[1], Minimal.activations)
        layer = ops.RNNSequence(cell, Minimal.gate_order, batch_dim=0, sequence_dim=1)
        return b.add(layer, *ops.Ports(x, w, r, bias))
"""
EMITTER = """
    from mo_rnn.plugin import emitter


    @emitter("text", last_phase={!r})
    def write_text(graph, path, options):
        path.with_suffix(".txt").write_text(str(graph), encoding="utf-8")
"""


def streamed(model, x, axis):
    """The output for `x`, fed in uneven chunks."""
    request = model.create_infer_request()
    return np.concatenate([request.infer([chunk])[0] for chunk in np.split(x, [1, 4], axis)], axis)


def save_rnn(folder, shape, first=None):
    """A time-major RNN, with the op `first` before it."""
    nodes = [
        node(first or "Identity", "x", "u"),
        node("RNN", "u w r", "steps", hidden_size=3),
        node("Squeeze", "steps one", "y"),
    ]
    return save_model(folder, nodes, {"x": shape}, w=W[None, :3], r=R[None, :3], one=np.array([1]))


def rnn(x):
    h, steps = np.zeros((x.shape[1], 3)), []
    for step in x:
        steps.append(h := np.tanh(step @ W[:3].T + h @ R[:3].T))
    return np.stack(steps)


def normalised(x):
    return x / np.sqrt((x**2).sum(2, keepdims=True) + 0.5)


def test_an_op_with_an_axis_map_streams(write, tmp_path):
    source, x = save_rnn(tmp_path, ["t", 2, 4], "com.example::Normalise"), floats(6, 2, 4)
    model = compiled(source, extensions=[write("op.py", OP + AXIS_MAP)], stateful=True)
    assert_close([streamed(model, x, 0)], [rnn(normalised(x))])


@pytest.mark.parametrize("old_batch", [1, 2])
def test_an_op_with_an_axis_map_takes_a_new_batch(write, tmp_path, old_batch):
    source, x = save_rnn(tmp_path, [6, old_batch, 4], "com.example::Normalise"), floats(6, 5, 4)
    converted = mo_rnn.convert_model(source, extensions=[write("op.py", OP + AXIS_MAP)], batch=5)
    assert "Loop" not in op_counts(converted.graph)
    assert_close(run(compile_ir(converted.save(tmp_path / "model.xml")), x), [rnn(normalised(x))])


def test_an_op_without_an_axis_map_converts_but_does_not_stream(write, tmp_path):
    source, x = save_rnn(tmp_path, ["t", 2, 4], "com.example::Normalise"), floats(6, 2, 4)
    extensions = [write("op.py", OP)]
    assert_close(run(compiled(source, extensions=extensions), x), [rnn(normalised(x))])
    with pytest.raises(UnsupportedError, match=r"Normalise.*cannot stream: it has no axis map"):
        mo_rnn.convert_model(source, extensions=extensions, stateful=True)


@pytest.mark.parametrize("stateful", [False, True])
def test_a_cell_kind(write, tmp_path, stateful):
    layer, x = node("com.example::Minimal", "x w r bias", "y"), floats(2, 6, 4)
    source = save_model(tmp_path, [layer], {"x": [2, "t", 4]}, w=W, r=R, bias=BIAS)
    model = compiled(source, extensions=[write("kind.py", CELL_KIND)], stateful=stateful)
    assert_close([streamed(model, x, 1)] if stateful else run(model, x), [minimal_gated_unit(x)])
    assert native_kernels(model) == 0


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("activations = (", "states = 'a', 'b', 'c'; activations = (", "'minimal' must have one or two states"),
        ("return [", "return [h, ", "a value for each state"),
        ("1)]", "1)][0]", "a value for each state"),
    ],
)
def test_a_cell_kind_that_fits_no_layer_is_refused(write, tmp_path, right, wrong, message):
    layer = node("com.example::Minimal", "x w r bias", "y")
    source = save_model(tmp_path, [layer], {"x": [2, "t", 4]}, w=W, r=R, bias=BIAS)
    with pytest.raises(PluginError, match=message):
        mo_rnn.convert_model(source, extensions=[write("kind.py", CELL_KIND.replace(right, wrong))])


def test_an_emitter_gets_the_graph_as_its_last_phase_leaves_it(write, tmp_path):
    source, extensions = save_rnn(tmp_path, ["t", 2, 4]), [write("text.py", EMITTER.format("deploy"))]
    converted = mo_rnn.convert_model(source, extensions=extensions, emitter="text", stateful=True)
    converted.save(tmp_path / "early.xml")
    text = (tmp_path / "early.txt").read_text(encoding="utf-8")
    assert "= RNNSequence(" in text and "= ReadValue(" in text
    assert not (tmp_path / "early.xml").exists()
    with pytest.raises(OptionError, match="wants the graph after another phase"):
        converted.save(tmp_path / "early.xml", emitter="ir")

    model, x = compiled(source, extensions=extensions, stateful=True), floats(6, 2, 4)
    assert_close([streamed(model, x, 0)], [rnn(x)])


def test_an_emitter_cannot_stop_before_the_options_are_met(write, tmp_path):
    extensions = [write("text.py", EMITTER.format("middle"))]
    with pytest.raises(PluginError, match="last phase is one of deploy, back, speed, legalize"):
        mo_rnn.convert_model(save_rnn(tmp_path, ["t", 2, 4]), extensions=extensions)
