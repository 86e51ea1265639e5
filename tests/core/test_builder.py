import numpy as np
import pytest

from mo_rnn.plugin import ShapeError, UnsupportedError, control, ops
from mo_rnn.types.tensor import Derived

from ..helpers import assert_close, build, compile_graph, floats, op_counts, run


def test_the_text_form_shows_types_constants_and_bodies():
    def model(b, x):
        step = lambda b, i, states, slices: control.Step([states[0] + slices[0]])  # noqa: E731
        return control.loop(b, step, [b.const([0.0, 1.0])], [x]).states

    assert str(build(model, x=("T", 2))).splitlines() == [
        "graph(%0: float32[T, 2] x):",
        "  %1: float32[2] = Loop(dims[T], _, [0.0, 1.0], %0, states=1, sequences=1, block=0)",
        "    body(%2: int64[], %3: float32[2], %4: float32[2]):",
        "      %5: float32[2] = Add(%3, %4)",
        "      return True, %5",
        "  return %1 out0",
    ]


def test_shape_arithmetic_folds_and_dimensions_stay_free(tmp_path):
    def model(b, x):
        doubled = b.concat([x, x], 1)
        return b.reshape(doubled, b.vector([b.dim(doubled, 0) * b.dim(doubled, 1), -1])), b.shape(doubled) - 3

    graph = build(model, x=("N", "T", 4))
    assert "ShapeOf" not in op_counts(graph)
    assert str(graph.outputs[0].type) == "float32[2*N*T, 4]"
    compiled = compile_graph(graph, tmp_path)
    for n, t in [(1, 2), (3, 5)]:
        x = floats(n, t, 4)
        assert_close(run(compiled, x), [np.concatenate([x, x], 1).reshape(-1, 4), [n - 3, 2 * t - 3, 1]])


def test_equal_nodes_are_built_once():
    graph = build(lambda b, x: (x + 1) * (x + 1), x=(3,))
    assert op_counts(graph)["Add"] == 1


def test_work_on_weights_waits_until_they_are_read():
    weights = floats(300, 200)
    graph = build(lambda b: b.concat(b.split(b.const(weights) * 2, 2, 1)[::-1], 0))
    tensor = graph.outputs[0].constant
    assert isinstance(tensor, Derived)
    assert_close([tensor.array()], [np.concatenate(np.split(weights * 2, 2, 1)[::-1])])


def test_a_huge_fill_stays_a_broadcast():
    assert op_counts(build(lambda b: b.full([50_000, 50_000], 1.0)))["Broadcast"] == 1


def test_shapes_that_do_not_fit_are_refused_with_both():
    with pytest.raises(ShapeError, match=r"\[N, 3\] and \[4, 2\]"):
        build(lambda b, x: x @ b.const(floats(4, 2)), x=("N", 3))


def test_a_growing_state_gets_a_free_dimension(tmp_path):
    def model(b, x):
        step = lambda b, i, states, slices: control.Step([b.concat([states[0], states[0] + 1], 0)])  # noqa: E731
        return control.loop(b, step, [x], trips=3).states

    graph = build(model, x=(1,))
    assert not graph.outputs[0].type.is_static
    assert_close(run(compile_graph(graph, tmp_path), np.zeros(1, np.float32)), [[0, 1, 1, 2, 1, 2, 2, 3]])


def test_branches_capture_values_and_input_dimensions(tmp_path):
    def model(b, x):
        few = b.add(ops.Less(), b.dim(x, 0), 3)
        return control.branch(b, few, lambda b: [x + 1], lambda b: [b.full([x.shape[0] - 1], 7.0)])

    compiled = compile_graph(build(model, x=("N",)), tmp_path)
    assert_close(run(compiled, np.zeros(2, np.float32)), [[1, 1]])
    assert_close(run(compiled, np.zeros(4, np.float32)), [[7, 7, 7]])


def test_nesting_past_the_limit_is_refused():
    def nested(b, flag):
        return control.branch(b, flag, lambda b: nested(b, flag), lambda b: [flag])

    with pytest.raises(UnsupportedError, match="nested more than 32 deep"):
        build(nested, flag=(bool, ()))


def test_unstacking_a_free_axis_gives_nan_on_another_size(tmp_path):
    compiled = compile_graph(build(lambda b, x: b.unstack(x, 0, 2), x=("T", 3)), tmp_path)
    assert_close(run(compiled, floats(2, 3)), list(floats(2, 3)))
    assert np.isnan(run(compiled, floats(3, 3))).all()


@pytest.mark.parametrize(("copies", "extra", "parts"), [(2, 0, 2), (1, 1, 1), (6, 4, 2)])
def test_a_size_that_depends_on_the_data_is_spelled_from_a_multiple_of_it(copies, extra, parts, tmp_path):
    def model(b, x):
        steps = b.cast(b.arange(b.cast(x, np.int64)), np.float32)
        joined = b.concat([steps] * copies + [b.full([extra], 7.0)], 0)
        return b.full([joined.shape[0] * 3 // parts, steps.shape[0]], 1.0, None, joined)

    compiled = compile_graph(build(model, x=()), tmp_path)
    for count in (2, 5):
        assert run(compiled, np.float32(count))[0].shape == ((count * copies + extra) * 3 // parts, count)
