"""Counters, reads, writes and states of `while` loops, each against the same loop in Python."""

import numpy as np
import pytest

from mo_rnn.plugin import control, lists, ops

from ..helpers import assert_close, build, compile_graph, floats, op_counts, rewrite, run


def less(b, a, c):
    return b.add(ops.Less(), a, c)


def only_loop(graph):
    (loop,) = (node for node in graph.ordered() if isinstance(node.op, ops.Loop))
    return loop


def running_tanh(start, offset):
    """`for t in range(start, n): h = tanh(h + x[t + offset]); out[t] = h`, returning t too."""

    def model(b, x, n):
        def body(b, variables):
            t, out, h = variables
            h = b.add(ops.Tanh(), h + b.gather(x, t + offset))
            return [t + 1, lists.set_item(b, out, t, h), h]

        initial = [b.const(start), lists.empty(b, 6, x.dtype), b.full([2], 0.0)]
        return control.while_loop(b, lambda b, variables: less(b, variables[0], n), body, initial)

    def expected(x, n):
        out, h = np.zeros((6, 2)), np.zeros(2)
        for t in range(start, n):
            out[t] = h = np.tanh(h + x[t + offset])
        return [max(n, start), out, h]

    return model, expected


@pytest.mark.parametrize(("start", "offset"), [(0, 0), (1, 0), (1, -1), (0, 2), (0, -2)])
def test_a_counted_loop_keeps_its_bounds(tmp_path, start, offset):
    model, expected = running_tanh(start, offset)
    graph = rewrite(build(model, x=("T", 2), n=(np.int64, ())), "front")
    loop = only_loop(graph)
    assert (loop.op.states, loop.op.sequences) == (1, int(start + offset >= 0))
    compiled = compile_graph(graph, tmp_path)
    for n in (5, 0, 2, 1):
        assert_close(run(compiled, floats(8, 2), np.int64(n)), expected(floats(8, 2), n))


def test_a_loop_that_stops_on_its_data_stacks_what_it_appended(tmp_path):
    def model(b, x):
        def body(b, variables):
            t, out, value = variables
            return [t + 1, lists.append(b, out, value), value * 2]

        def goes_on(b, variables):
            return b.add(ops.LogicalAnd(), less(b, variables[0], 4), less(b, variables[2], 10))

        return control.while_loop(b, goes_on, body, [b.const(0), lists.empty(b, 0, x.dtype), x])[:2]

    graph = rewrite(build(model, x=(1,)), "front")
    assert only_loop(graph).op.states == 1
    compiled = compile_graph(graph, tmp_path)
    assert_close(run(compiled, np.float32([3])), [2, [[3], [6]]])
    assert_close(run(compiled, np.float32([0.5])), [4, [[0.5], [1], [2], [4]]])
    assert_close(run(compiled, np.float32([11])), [0, np.zeros((0, 1))])


def test_a_list_that_the_body_reads_stays_a_state(tmp_path):
    def model(b, x):
        def body(b, variables):
            t, out = variables
            return [t + 1, lists.set_item(b, out, t, b.gather(out, t - 1) + b.gather(out, t))]

        return control.while_loop(b, lambda b, variables: less(b, variables[0], 4), body, [b.const(1), x])[1]

    x = floats(4, 2)
    assert_close(run(compile_graph(build(model, x=(4, 2)), tmp_path), x), [np.cumsum(x, 0)])


def test_a_loop_that_only_remembers_is_no_loop(tmp_path):
    def model(b, x, mask, first):
        def step(b, iteration, states, slices):
            kept = b.where(b.unsqueeze(slices[1], 1), slices[0] * 2, states[1])
            return control.Step([slices[0], kept], [slices[0] - states[0], kept])

        states, stacks = control.loop(b, step, [first, first], [x, mask])
        return *states, *stacks

    graph = build(model, x=("T", "N", 2), mask=(bool, ("T", "N")), first=("N", 2))
    assert "Loop" not in op_counts(rewrite(graph, "front", "middle"))
    x, first, mask = floats(3, 2, 2), floats(2, 2), np.array([[0, 1], [1, 0], [0, 1]], bool)
    kept = np.array([[first[0], 2 * x[0, 1]], [2 * x[1, 0], 2 * x[0, 1]], [2 * x[1, 0], 2 * x[2, 1]]])
    expected = [x[-1], kept[-1], np.diff(x, axis=0, prepend=first[None]), kept]
    assert_close(run(compile_graph(graph, tmp_path), x, mask, first), expected)


def test_input_products_and_invariants_leave_a_loop_that_stays(tmp_path):
    w = floats(3, 2)

    def model(b, x, gain):
        def step(b, iteration, states, slices):
            return control.Step([b.add(ops.Sin(), states[0] * b.add(ops.Exp(), gain) + slices[0] @ b.const(w))])

        return control.loop(b, step, [gain], [x]).states

    graph = rewrite(build(model, x=("T", 3), gain=(2,)), "front", "middle", "layout")
    assert not {"MatMul", "Exp"} & set(op_counts(only_loop(graph).op.body))
    x, h = floats(5, 3), floats(2)
    for row in x:
        h = np.sin(h * np.exp(floats(2)) + row @ w)
    assert_close(run(compile_graph(graph, tmp_path), x, floats(2)), [h])


def test_assigning_one_step_of_each_row_is_a_stack(tmp_path):
    def model(b, x):
        def step(b, iteration, states, slices):
            rows = b.reshape(b.arange(x.shape[0]), [-1, 1, 1])
            indices = b.concat([rows, b.broadcast(iteration, [x.shape[0], 1, 1])], 2)
            return control.Step([b.add(ops.ScatterND(), states[0], indices, b.unsqueeze(slices[0] + 1, 1))])

        return control.loop(b, step, [b.full(x.shape, 0.0)], [b.move_axis(x, 1, 0)]).states

    graph = rewrite(build(model, x=("N", "T", 2)), "front", "middle")
    assert "Loop" not in op_counts(graph)
    assert_close(run(compile_graph(graph, tmp_path), floats(3, 4, 2)), [floats(3, 4, 2) + 1])


@pytest.mark.parametrize(("shortcut_value", "branches_left"), [(0.0, 0), (1.0, 1)])
def test_a_shortcut_for_ended_rows_goes_only_if_it_changes_nothing(tmp_path, shortcut_value, branches_left):
    def model(b, x, lengths):
        zeros = b.full(x.shape, 0.0)

        def masked(b):
            return [b.where(b.unsqueeze(b.add(ops.LessEqual(), lengths, 2), 1), zeros, x)]

        all_ended = b.add(ops.LessEqual(), b.reduce(ops.ReduceMax, lengths, None), 2)
        return control.branch(b, all_ended, lambda b: [b.full(x.shape, shortcut_value)], masked)

    graph = rewrite(build(model, x=("N", 2), lengths=(np.int64, ("N",))), "front")
    assert op_counts(graph)["If"] == branches_left
    compiled, x = compile_graph(graph, tmp_path), floats(2, 2)
    assert_close(run(compiled, x, np.array([1, 2])), [np.full((2, 2), shortcut_value)])
    assert_close(run(compiled, x, np.array([1, 3])), [x * [[0], [1]]])


def test_a_counter_compared_as_a_float_still_counts():
    def model(b, x):
        def goes_on(b, variables):
            return less(b, b.cast(variables[0], np.float32), b.cast(b.dim(x, 0), np.float32))

        def body(b, variables):
            return [variables[0] + 1, variables[1] * b.gather(x, variables[0])]

        return control.while_loop(b, goes_on, body, [b.const(0), b.const(1.0)])[1]

    loop = only_loop(rewrite(build(model, x=("T",)), "front"))
    assert (str(loop.inputs[0].scalar), loop.op.sequences) == ("T", 1)


def test_a_loop_over_one_step_is_counted(tmp_path):
    def model(b, x):
        def body(b, variables):
            return [variables[0] + 1, variables[1] + b.gather(x, variables[0])]

        return control.while_loop(b, lambda b, v: less(b, v[0], 1), body, [b.const(0), b.const([1.0, 2.0])])

    graph = rewrite(build(model, x=(1, 2)), "front")
    assert (only_loop(graph).inputs[0].scalar, only_loop(graph).op.sequences) == (1, 1)
    assert_close(run(compile_graph(graph, tmp_path), floats(1, 2)), [1, floats(1, 2)[0] + [1, 2]])
