"""The second body of a streaming model, with calls that go back and forth between the two."""

import random

import numpy as np
import openvino as ov
import pytest

import mo_rnn
from mo_rnn import summary
from tests.helpers import assert_close, floats
from tests.onnx.oracle import answers, parse

from .models import check, layer_weights, named, stack


def compiled(model, threads=1):
    return ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads})


def check_stream(source, request, rows, chunks):
    """From a reset, the chunks give what the whole sequence gives."""
    x, results = floats(sum(chunks), rows, 3), []
    request.reset_state()
    for chunk in np.split(x, np.cumsum(chunks)[:-1]):
        request.start_async([chunk])
        request.wait()
        results.append([tensor.data.copy() for tensor in request.output_tensors])
    assert_close([np.concatenate(parts) for parts in zip(*results)], answers(source, x))


def random_stream(seed):
    """Layers behind a causal convolution, perhaps. Further outputs are the input itself and a repeated one."""
    dice = random.Random(seed)
    kinds = [dice.choice(["LSTM", "GRU", "RNN"]) for _ in range(dice.randint(1, 2))]
    source = stack(dice.choice(["T,N,3", "T,N,3", "T,1,3"]), kinds, dice.choice(["", "", ", clip=0.7"]))
    if dice.random() < 0.5:
        text = """() => () {
            turned = Transpose<perm=[1,2,0]>(x) mixed = Conv<pads=[2,0]>(turned, k)
            back = Transpose<perm=[2,0,1]>(mixed)
        }"""
        front = parse(text, k=floats(3, 3, 3, scale=0.3)).graph
        source.graph.node[0].input[0] = "back"
        source.graph.initializer.extend(front.initializer)
        for node in front.node[::-1]:
            source.graph.node.insert(0, node)
    for index, name in enumerate(dice.sample(["x", "l0_y", source.graph.output[0].name], dice.randint(0, 2))):
        source.graph.node.add(op_type="Identity", input=[name], output=[f"again{index}"])
        source.graph.output.add(name=f"again{index}")
    return source


@pytest.mark.parametrize("seed", range(1, 3))
def test_calls_alternate_between_the_bodies(seed):
    source = random_stream(seed)
    converted = mo_rnn.convert_model(source, stateful=True)
    has_free_rows = converted.inputs[0].shape[1] is None
    request = compiled(converted.to_openvino(), threads=seed % 2).create_infer_request()
    for rows, chunks in [(1, [1, 1, 3, 1, 2, 2, 1]), (3, [1, 4, 1]), (1, [5, 1, 1]), (1, [1, 1]), (2, [1, 1])]:
        check_stream(source, request, rows if has_free_rows else 1, chunks)


@pytest.mark.parametrize(("steps", "rows"), [(1, 1), (4, 1), (1, 3)])
def test_the_ir_can_be_reshaped_afterwards(steps, rows):
    source = stack(kinds=["GRU"])
    converted = mo_rnn.convert_model(source, stateful=True)
    assert summary.shape_notes(converted.graph) == ["A call with x[1,1,3] takes a faster body of its own."]
    model = converted.to_openvino()
    model.reshape([steps, rows, 3])
    check_stream(source, compiled(model).create_infer_request(), rows, [steps] * 3)


def test_an_empty_chunk_keeps_the_state():
    request = compiled(mo_rnn.convert_model(stack(), stateful=True).to_openvino()).create_infer_request()
    check_stream(stack(), request, 1, [1, 0, 1, 2, 0, 1])


def test_the_summary_lists_a_layer_once_with_both_its_forms():
    layers = mo_rnn.convert_model(stack(), stateful=True, forms="l0=kernel,unrolled").layers
    assert [(x.name, x.special_form) for x in layers] == [("l0", "kernel"), ("l1", "unrolled")]


@pytest.mark.parametrize(
    ("shape", "keywords"),
    [("T,N,3", {}), ("T,N,3", {"stateful": True, "target": "plain"}), ("4,2,3", {"stateful": True})],
)
def test_a_whole_sequence_another_target_and_fixed_shapes_get_one_body(shape, keywords):
    assert not summary.shape_notes(mo_rnn.convert_model(stack(shape), **keywords).graph)


def steps_with_given_state(layers=6, tail="y = Identity(top)"):
    lines = [
        f'l{i}, h{i} = GRU<hidden_size=4>({f"h{i - 1}" if i else "x"}, l{i}_w, l{i}_r, l{i}_b, "", state)'
        for i in range(layers)
    ]
    weights = {k: x for i in range(layers) for k, x in layer_weights(f"l{i}", "GRU", 4).items()}
    text = f"""(float[1,N,4] x, float[1,M,4] state, int64 rate) => (float[?,?,?] y, float[?,?,?] h0) {{
        {" ".join(lines)} top = Identity(h{layers - 1}) {tail}
    }}"""
    return named(parse(text, high=np.int64(16000), pairs=[1, -1, 8], **weights))


def test_a_branch_that_does_not_take_the_usual_shape_is_left_to_the_general_body(tmp_path):
    tail = """is_high = Equal(rate, high)
        y = If(is_high) <then_branch = a () => (float[?,?,?] p) { p = Reshape(top, pairs) },
                         else_branch = b () => (float[?,?,?] q) { q = Neg(top) }>"""
    calls = [
        [floats(1, rows, 4), floats(1, rows, 4, seed=1), np.array(rate)]
        for rows, rate in [(1, 8000), (2, 16000), (2, 8000), (1, 8000)]
    ]
    assert summary.shape_notes(check(steps_with_given_state(tail=tail), tmp_path, *calls).graph)


@pytest.mark.parametrize("steps", [1, -1])
@pytest.mark.parametrize("keywords", [{"target": "plain"}, {"disable_replacers": "add_body_for_usual_shape"}])
def test_a_stream_with_one_body_can_be_reshaped_to_more_rows(steps, keywords):
    model = mo_rnn.convert_model(stack(), stateful=True, **keywords).to_openvino()
    model.reshape([steps, 3, 3])
    check_stream(stack(), compiled(model).create_infer_request(), 3, [1, 1, 1])


@pytest.mark.parametrize(("hop", "has_body"), [(64, True), (4, False)])
def test_raw_audio_with_a_given_state_gets_a_body_for_one_frame(hop, has_body, tmp_path):
    layers = [
        f'l{i}, h{i} = GRU<hidden_size=4>(frames, l_w, l_r, l_b, "", {f"h{i - 1}" if i else "h"})' for i in range(6)
    ]
    text = f"""(float[N,1,T] x, float[1,N,4] h) => (float[?,?,?] h5) {{
        windows = Conv<strides=[{hop}]>(x, k) frames = Transpose<perm=[2,0,1]>(windows) {" ".join(layers)}
    }}"""
    model = parse(text, k=floats(3, 1, hop, scale=0.1), **layer_weights("l", "GRU"))
    calls = [[floats(rows, 1, frames * hop), floats(1, rows, 4)] for rows, frames in [(1, 1), (1, 3), (2, 1), (1, 1)]]
    assert bool(summary.shape_notes(check(model, tmp_path, *calls).graph)) == has_body
