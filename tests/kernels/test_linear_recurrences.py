"""Each form of each linear recurrence, on the runtime, against its equations in float64."""

import itertools

import numpy as np
import openvino as ov
import pytest

from mo_rnn.ir.inspect.report import summarise
from mo_rnn.ir.model import read
from mo_rnn.plugin import control, ops
from mo_rnn.summary import recurrent_layers
from tests.helpers import assert_close, build, compile_graph, floats, rewrite, run, runtime_layers

HEADS, KEYS = 2, 3


def erased(s, k, v, a):
    kept = s * a[..., :1, :]
    return kept + k * (v - (kept * k).sum(-2, keepdims=True))


class Symbols:
    """Lets the equations build a graph too."""

    def __init__(self, b, value):
        self.b, self.value = b, value

    def _with(self, op, other):
        return Symbols(self.b, self.b.add(op, self.value, other.value))

    def __add__(self, other):
        return self._with(ops.Add(), other)

    def __sub__(self, other):
        return self._with(ops.Subtract(), other)

    def __mul__(self, other):
        return self._with(ops.Multiply(), other)

    def __getitem__(self, first_row):
        return Symbols(self.b, self.b.slice(self.value, -2, 0, 1))

    def sum(self, axis, keepdims):
        return Symbols(self.b, self.b.reduce(ops.ReduceSum, self.value, axis, keepdims))


# The kind, the columns of the state, and the next state from the state, a key, a value and decays.
CELLS = {
    "diagonal": ("diagonal scan", 1, lambda s, k, v, a: s * a + k),
    "per head": ("linear attention", 4, lambda s, k, v, a: s * a[..., :1, :] + k * v),
    "per key": ("linear attention", 4, lambda s, k, v, a: s * a + k * v),
    "delta": ("delta rule", 4, erased),
}


def model(cell, time="T", is_signed=False):
    _, columns, update = CELLS[cell]

    def step(b, iteration, states, slices):
        s, q, k, v, a = (Symbols(b, x) for x in (*states, *slices))
        s = update(s, k, v, a)
        return control.Step([s.value], [(s * q).sum(-2, keepdims=True).value])

    def layer(b, s, q, k, v, a):
        final, y = control.loop(b, step, [s], [q, k, v, a if is_signed else b.add(ops.Abs(), a)])
        return [*y, *final]

    column = (time, "N", HEADS, KEYS, 1)
    return build(layer, s=("N", HEADS, KEYS, columns), q=column, k=column, v=(time, "N", HEADS, 1, columns), a=column)


def sample(cell, steps):
    """A third of the decays are exactly 0 or 1."""
    columns, column = CELLS[cell][1], (steps, 2, HEADS, KEYS, 1)
    decays = np.clip(floats(*column, seed=3) * 0.45 + 0.7, 0, 1)
    keys = np.tanh(floats(*column, seed=2)) / 2
    return [floats(2, HEADS, KEYS, columns), floats(*column), keys, floats(steps, 2, HEADS, 1, columns), decays]


def equations(cell, s, *sequences):
    s, y = s.astype(np.float64), np.empty(sequences[2].shape)
    for step, (q, k, v, a) in enumerate(zip(*sequences)):
        s = CELLS[cell][2](s, k, v, a)
        y[step] = (s * q).sum(-2, keepdims=True)
    return [y, s]


HAS_KERNELS = pytest.mark.skipif(int(ov.get_version()[:4]) < 2026, reason="the kernel is new in OpenVINO 2026")
KERNELS = [("delta", "gated_delta_net"), pytest.param("per head", "selective_ssm", marks=HAS_KERNELS)]


@pytest.mark.parametrize(("cell", "form"), [*itertools.product(CELLS, ["chunks", "loop"]), *KERNELS])
def test_a_form_holds_at_any_length_and_keeps_nan_from_earlier_steps(cell, form, tmp_path):
    graph = model(cell)
    compiled = compile_graph(graph, tmp_path, forms=(("", form),))
    assert [(layer.kind, layer.form) for layer in recurrent_layers(graph)] == [(CELLS[cell][0], form)]
    for steps in (33, 0, 1, 64 if form == "loop" else 10_000):
        inputs = sample(cell, steps)
        assert_close(run(compiled, *inputs), equations(cell, *inputs))
    for spoilt in range(1, 5):
        inputs = sample(cell, 40)
        inputs[spoilt][21:, 1] = np.nan
        assert_close(run(compiled, *inputs), equations(cell, *inputs))


@HAS_KERNELS
@pytest.mark.parametrize("time", ["T", 40])
def test_the_runtime_fuses_the_delta_rule(time, tmp_path):
    compiled = compile_graph(model("delta", time), tmp_path, forms=(("", "gated_delta_net"),))
    assert runtime_layers(compiled)["GatedDeltaNet"] == 1


@pytest.mark.parametrize("cell", CELLS)
def test_one_step_needs_no_loop(cell, tmp_path):
    graph, inputs = model(cell, time=1), sample(cell, 1)
    assert_close(run(compile_graph(graph, tmp_path), *inputs), equations(cell, *inputs))
    assert not any(isinstance(node.op, ops.Loop) for node in graph.all_nodes())


@pytest.mark.parametrize(("cell", "form"), [("diagonal", "chunks"), ("per head", "loop")])
def test_decays_that_may_be_negative_take_no_logarithm(cell, form, tmp_path):
    graph, inputs = model(cell, is_signed=True), sample(cell, 40)
    inputs[4] = 2 * inputs[4] - 1
    assert_close(run(compile_graph(graph, tmp_path, forms=(("", "chunks"),)), *inputs), equations(cell, *inputs))
    assert recurrent_layers(graph)[0].form == form


def test_a_state_that_is_read_whole_stays_a_loop():
    def layer(b, s, k, v):
        def step(b, iteration, states, slices):
            following = states[0] + slices[0] * slices[1]
            return control.Step([following], [following])

        return control.loop(b, step, [s], [k, v]).stacks

    graph = rewrite(build(layer, s=(1, 3, 4), k=("T", 1, 3, 1), v=("T", 1, 1, 4)))
    assert [layer.kind for layer in recurrent_layers(graph)] == ["loop"]


@pytest.mark.parametrize("start", [np.nan, -np.inf])
def test_a_choice_drops_a_state_that_is_not_finite(start, tmp_path):
    def step(b, iteration, states, slices):
        latest = b.where(b.add(ops.Less(), 0, slices[0]), slices[0], states[0])
        return control.Step([latest], [latest])

    graph = build(lambda b, h, x: control.loop(b, step, [h], [x]).stacks, h=(2, 3), x=("T", 2, 3))
    history, x = [np.full((2, 3), start, np.float32)], floats(20, 2, 3)
    for row in x:
        history.append(np.where(row > 0, row, history[-1]))
    assert_close(run(compile_graph(graph, tmp_path), history[0], x), [np.stack(history[1:])])


@pytest.mark.parametrize("rows", [3, "N"])
def test_rows_that_only_a_broadcast_brings_in_reach_the_state(rows, tmp_path):
    def layer(b, h, x, like):
        def step(b, iteration, states, slices):
            following = states[0] * 0.5 + slices[0]
            return control.Step([following], [following])

        final, y = control.loop(b, step, [h], [b.broadcast(x, [1, like.shape[0], 1])])
        return [*y, *final]

    compiled = compile_graph(build(layer, h=(1, 4), x=("T", 1, 4), like=(rows,)), tmp_path)
    history, x = [floats(1, 4)], floats(20, 1, 4)
    for row in x:
        history.append(history[-1] * 0.5 + row.repeat(3, 0))
    assert_close(run(compiled, history[0], x, floats(3)), [np.stack(history[1:]), history[-1]])


def test_inspect_names_the_kind(tmp_path):
    compile_graph(model("delta"), tmp_path, forms=(("", "chunks"),))
    layers = summarise(read(tmp_path / "model.xml"))["recurrent_layers"]
    assert [(x["kind"], x["hidden_size"], x["type"]) for x in layers] == [("delta rule", 24, "chunks")]


def test_a_square_matrix_serves_beside_its_transpose(tmp_path):
    weights, x = floats(16, 16), floats(3, 16)
    graph = build(lambda b, x: [x @ weights, x @ b.transpose(b.const(weights))], x=("N", 16))
    assert_close(run(compile_graph(graph, tmp_path), x), [x @ weights, x @ weights.T])


@pytest.mark.parametrize("width", [3, 512])
def test_recurrences_that_feed_each_other_are_joined_once(width, tmp_path):
    def step(b, iteration, states, slices):
        (peak, total), (k, v) = states, slices
        top = b.add(ops.Maximum(), peak - 0.1, k)
        total = b.add(ops.Exp(), peak - top) * total + v
        return control.Step([top, total], [total * b.add(ops.Tanh(), peak)])

    def layer(b, start, k, v):
        return control.loop(b, step, [start, start], [k, v])[1]

    graph = build(layer, start=("N", width), k=("T", "N", width), v=("T", "N", width))
    compiled = compile_graph(graph, tmp_path, forms=(("", "chunks"),))
    assert sum(node.op == ops.Concat(2) for node in graph) == 1
    for steps in (1, 8, 21):
        start, k, v = floats(2, width), floats(steps, 2, width, seed=1), floats(steps, 2, width, seed=2)
        peak, total, expected = start, start, []
        for k_t, v_t in zip(k, v):
            top = np.maximum(peak - 0.1, k_t)
            total = np.exp(peak - top) * total + v_t
            expected.append(total * np.tanh(peak))
            peak = top
        assert_close(run(compiled, start, k, v), [np.array(expected)])
