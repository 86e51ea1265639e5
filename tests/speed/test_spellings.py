"""The small rewrites that only save time, each with its near misses."""

import numpy as np
import openvino as ov
import pytest

import mo_rnn
from mo_rnn import ops
from mo_rnn.graph import control
from tests.helpers import assert_close, build, compile_graph, floats, run
from tests.onnx.oracle import answers, parse

from .models import changes_the_graph, check, count, layer_weights, stack


@pytest.mark.parametrize(
    ("shape", "scale", "applies"),
    [
        ([-1, 3, 6], (6,), True),
        ([-1, 6, 1], (6, 1), True),
        ([-1, 3, 6], (), True),
        ([-1, 6, 1, 6], (6, 1, 1), False),
        ([-1, 2, 3], (2, 3), False),
        ([-1, 3, 6], (2, 1, 1, 1), False),
        ([2, 3, 6], (6,), False),
    ],
)
def test_arithmetic_moves_ahead_of_a_reshape_only_along_the_columns(shape, scale, applies, tmp_path):
    text = "(float[N,5] x) => (float y) { p = MatMul(x, w) q = Reshape(p, shape) y = Max(scale, q) }"
    model = parse(text, w=floats(5, 6), shape=shape, scale=floats(*scale))
    model.graph.output[0].ClearField("type")
    check(model, tmp_path, [floats(6, 5)])
    assert changes_the_graph("apply_before_reshape", model) == applies


def gated(rows, total, spans):
    text = f"""(float[{rows},5] x, float[{rows},5] h) => (float[?,?] y) {{
        p = MatMul(x, w) q = MatMul(h, r) total = {total}
        a = Slice(total, a0, a1, last) b = Slice(total, b0, b1, last) s = Sigmoid(a) t = Sin(b) y = Mul(s, t)
    }}"""
    bounds = {name: [bound] for name, bound in zip(("a0", "a1", "b0", "b1"), spans)}
    weights = {"w": floats(5, 40), "r": floats(5, 40, seed=1), "bias": floats(40), "by_row": floats(rows, 1)}
    return parse(text, last=[-1], **bounds, **weights)


@pytest.mark.parametrize(
    ("replacer", "rows", "total", "spans", "applies"),
    [
        ("add_gate_by_gate", 1, "Add(p, q)", (20, 40, 0, 20), True),
        ("add_gate_by_gate", 1, "Add(p, q)", (0, 21, 19, 40), False),
        ("add_gate_by_gate", 3, "Add(p, q)", (0, 20, 20, 40), False),
        ("multiply_gate_by_gate", 3, "Add(p, bias)", (-16, 99, 2, 18), True),
        ("multiply_gate_by_gate", 3, "Add(p, by_row)", (0, 20, 20, 40), False),
        ("multiply_gate_by_gate", 3, "Add(p, bias)", (0, 8, 8, 16), False),
        ("multiply_gate_by_gate", 1, "Add(p, bias)", (0, 20, 20, 40), False),
    ],
)
def test_gates_are_computed_one_by_one(replacer, rows, total, spans, applies, tmp_path):
    check(gated(rows, total, spans), tmp_path)
    assert changes_the_graph(replacer, gated(rows, total, spans)) == applies


@pytest.mark.parametrize(("second", "choices"), [("f", 1), ("g", 2)])
def test_choices_on_one_condition_become_one(second, choices, tmp_path):
    text = f"""(float[N,3] x, bool f, bool g) => (float[2,N,3] y) {{
        s = Sin(x) z = Cos(x) a = Where(f, x, z) b = Where({second}, z, s)
        p = Unsqueeze(a, zero) q = Unsqueeze(b, zero) y = Concat<axis=0>(p, q)
    }}"""
    calls = [[floats(2, 3), np.array(flag), np.array(not flag)] for flag in (True, False)]
    assert count(check(parse(text, zero=[0]), tmp_path, *calls), "Select") == choices


def input_sizes(converted):
    return [x.shape[0] for x in converted.graph.inputs]


@pytest.mark.parametrize(
    ("node", "rows", "are_shared"),
    [("Concat<axis=1>(x, z)", 3, True), ("Concat<axis=0>(x, z)", 1, False), ("Add(x, z)", 1, False)],
)
def test_sizes_are_shared_only_where_the_source_needs_them_equal(node, rows, are_shared, tmp_path):
    model = parse(f"(float[A,2] x, float[B,2] z) => (float[?,?] y) {{ y = {node} }}")
    first, second = input_sizes(check(model, tmp_path, [floats(3, 2), floats(rows, 2, seed=1)]))
    assert (first == second) == are_shared


def test_a_join_in_a_branch_says_nothing_of_the_inputs(tmp_path):
    text = """(float[A,2] x, float[B,2] z, bool flag) => (float[?,?] y) {
        y = If(flag) <then_branch = a () => (float[?,?] p) { p = Concat<axis=1>(x, z) },
                      else_branch = b () => (float[?,?] q) { size = Shape(z) q = Expand(one, size) }>
    }"""
    calls = [[floats(3, 2), floats(rows, 2), np.array(rows == 3)] for rows in (3, 5)]
    check(parse(text, one=np.float32(1)), tmp_path, *calls)


@pytest.mark.parametrize(("shape", "is_hoisted"), [("2,4,4", True), ("2,4,1", False)])
def test_a_value_larger_than_its_sources_stays_in_the_loop(shape, is_hoisted, tmp_path):
    text = f"""(float[2,4,4] h0, float[T,{shape}] u, float[T,2,1,4] v) => (float[2,4,4] last) {{
        last = Scan(h0, u, v) <num_scan_inputs = 2, body = step (float[2,4,4] h, float[{shape}] a, float[2,1,4] b)
            => (float[2,4,4] next) {{ outer = Mul(a, b) s = Add(h, outer) next = Sin(s) }}>
    }}"""
    inputs = [floats(2, 4, 4), floats(5, *map(int, shape.split(","))), floats(5, 2, 1, 4)]
    graph = check(parse(text), tmp_path, inputs).graph
    products = [x for x in graph.ordered() if isinstance(x.op, ops.Multiply) and x.output.dtype.kind == "f"]
    assert bool(products) == is_hoisted


def test_a_branch_spells_the_sizes_that_its_inputs_give_and_is_passed_the_others(tmp_path):
    def model(b, x, z, flag):
        def scaled(by):
            return lambda b: [x * b.cast(b.scalar(by.shape[0] * 2 - 1, by), np.float32)]

        return control.branch(b, flag, scaled(x), scaled(z))

    request = compile_graph(build(model, x=["A", 2], z=["B"], flag=(bool, [])), tmp_path).create_infer_request()
    for rows, others, flag in [(3, 5, True), (3, 5, False), (2, 7, False), (4, 7, True)]:
        x = floats(rows, 2)
        expected = x * (2 * (rows if flag else others) - 1)
        assert_close(request.infer([x, floats(others), np.array(flag)]).to_tuple(), [expected])


@pytest.mark.parametrize("is_read_later", [False, True])
def test_an_unmet_requirement_in_a_branch_spoils_every_output(is_read_later, tmp_path):
    def model(b, x, flag, is_met):
        y, z = control.branch(b, flag, lambda b: [b.add(ops.Require(), x, is_met), x + 1], lambda b: [x * 2, x * 3])
        return [y, z, *[x - y] * is_read_later]

    compiled = compile_graph(build(model, x=["N"], flag=(bool, []), is_met=(bool, [])), tmp_path)
    x, outputs = floats(3), 2 + is_read_later
    for flag, is_met, expected in [(1, 1, [x, x + 1, x * 0]), (0, 0, [x * 2, x * 3, -x]), (1, 0, [x * np.nan] * 3)]:
        assert_close(run(compiled, x, np.array(flag, bool), np.array(is_met, bool)), expected[:outputs])


@pytest.mark.parametrize(("ones", "shape"), [((1,), (2, 3)), ((1, 1, 1), (2, 3)), ((1, 1), (0, 3)), ((3,), (2, 1))])
def test_a_broadcast_goes_one_way_only_if_the_target_settles_the_shape(ones, shape, tmp_path):
    graph = build(lambda b, x, like: b.broadcast(x, b.shape(like)), x=ones, like=["A", "B"])
    x, like = floats(*ones), np.zeros(shape, np.float32)
    assert_close(run(compile_graph(graph, tmp_path), x, like), [x + like])


@pytest.mark.parametrize("direction", ["forward", "reverse"])
@pytest.mark.parametrize("fixed_later", [None, [5, 3, 3]])
def test_a_time_major_kernel_beside_another_reader_of_its_input(direction, fixed_later):
    text = f"""(float[T,N,3] x) => (float[T,N,4] y, float[1,N,4] h, float[?,?] rows) {{
        steps, h = LSTM<hidden_size=4, direction="{direction}">(x, l_w, l_r, l_b) y = Squeeze(steps, one)
        turned = Transpose<perm=[1,0,2]>(x) rows = Flatten(turned)
    }}"""
    source = parse(text, one=[1], **layer_weights("l"))
    model = mo_rnn.convert_model(source).to_openvino()
    if fixed_later:
        model.reshape(fixed_later)
    request = ov.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    for shape in [fixed_later] if fixed_later else [(5, 3, 3), (3, 3, 3), (1, 2, 3), (4, 1, 3)]:
        assert_close(request.infer([floats(*shape)]).to_tuple(), answers(source, floats(*shape)))


def test_the_steps_of_a_time_major_kernel_are_turned_at_once_only_for_a_free_batch():
    assert changes_the_graph("turn_steps_at_once", stack(kinds=["LSTM"]))
    assert not changes_the_graph("turn_steps_at_once", stack("T,2,3", ["LSTM"]))


def test_sizes_that_both_branches_need_equal_are_shared(tmp_path):
    text = """(float[A,2] x, float[B,2] z, bool flag) => (float[?,?] y) {
        y = If(flag) <then_branch = a () => (float[?,?] p) { p = Concat<axis=1>(x, z) },
                      else_branch = b () => (float[?,?] q) { q = Concat<axis=1>(z, x) }>
    }"""
    converted = check(parse(text), tmp_path, [floats(3, 2), floats(3, 2, seed=1), np.array(False)])
    assert len({x.shape[0] for x in converted.graph.inputs[:2]}) == 1


@pytest.mark.parametrize(("slack", "applies"), [(0, True), (2, False)])
def test_a_computed_cut_is_a_gather_only_if_it_stays_inside(slack, applies, tmp_path):
    def model(b, x, count):
        stop = b.add(ops.Minimum(), b.add(ops.Maximum(), b.cast(count, np.int64), 0), b.dim(x, 1) + slack)
        cut = b.slice(x, 1, 0, stop)
        return [cut, b.pad_axis(cut, 1, 0, b.dim(x, 1) + slack - stop, 0.5)]

    graph = build(model, x=["N", "T", 20], count=(np.int32, []))
    compiled = compile_graph(graph, tmp_path)
    assert (ops.Slice(1) not in [node.op for node in graph]) == applies
    for steps, asked in [(5, 3), (5, 5), (5, 0), (2, 9), (0, 1), (4, -1), (5, 3)]:
        x, stop = floats(2, steps, 20), min(max(asked, 0), steps + slack)
        padded = np.pad(x[:, :stop], [(0, 0), (0, steps + slack - stop), (0, 0)], constant_values=0.5)
        assert_close(run(compiled, x, np.array(asked, np.int32)), [x[:, :stop], padded])


def test_a_length_behind_several_strides_takes_one_division(tmp_path):
    graph = build(lambda b, x: b.scalar(((x.shape[0] - 3) // 2 - 1) // 3 + 1, x), x=["T"])
    compiled = compile_graph(graph, tmp_path)
    assert [type(node.op) for node in graph if isinstance(node.op, ops.Divide | ops.FloorMod)] == [ops.Divide]
    for steps in range(14):
        assert run(compiled, floats(steps))[0] == ((steps - 3) // 2 - 1) // 3 + 1
