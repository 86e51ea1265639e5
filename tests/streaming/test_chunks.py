"""A sequence that is fed in chunks gives what it gives whole."""

import numpy as np
import pytest

from mo_rnn import UnsupportedError, convert_model
from tests.cli.models import (
    CAUSAL_GRU,
    GRU_WEIGHTS,
    corpus_file,
    expected,
    model_of,
    request,
    session,
    shapes,
)
from tests.helpers import assert_close, floats

from .models import (
    AS_WAVE,
    SHIFTED_TOKENS,
    TOKENS,
    around_gru,
    assert_frames_match,
    assert_streams,
    streamed,
    time_major,
)


@pytest.mark.parametrize(
    "before",
    [
        "c = Identity (x)",
        "c = Conv <pads = [2, 0]> (x, K)",
        "c = Conv <pads = [6, 0], dilations = [3]> (x, K)",
        "p = Pad (x, pads, half) c = Conv (p, K)",
        "p = Pad (x, pads) c = MaxPool <kernel_shape = [3]> (p)",
        "p = Conv <pads = [2, 2]> (x, K) c = Slice (p, zero, less_two, two)",
        "p = ConvTranspose (x, K) c = Slice (p, zero, less_two, two)",
        "p = Pad (x, pads) c = Slice (p, zero, less_two, two)",
        "p = Conv <pads = [2, 0]> (x, K) q = Conv <pads = [4, 0], dilations = [2]> (p, K) c = Add (q, x)",
        'p = Pad <mode = "edge"> (x, pads) c = Conv (p, K)',
        "c = MaxPool <kernel_shape = [3], pads = [2, 0]> (x)",
        "p = Pad (x, pads) c = Conv <pads = [2, 0], dilations = [2]> (p, K)",
        "s = Slice (x, zero, less_two, two) d = Tanh (s) p = Pad (d, pads) c = Sub (x, p)",
        "c = CumSum (x, time)",
        "c = AveragePool <kernel_shape = [4], pads = [3, 0]> (x)",
        "p = Pad (x, pads) q = AveragePool <kernel_shape = [3], pads = [2, 0]> (p) c = Conv (q, K)",
        "p = ConvTranspose <strides = [2], pads = [0, 1]> (x, K) c = Tanh (p)",
        "p = ConvTranspose <strides = [2], dilations = [2]> (x, K) c = Slice (p, zero, less_three, two)",
        "p = Pad (x, pads) q = ConvTranspose <strides = [2], pads = [0, 1]> (p, K) c = Conv <dilations = [2]> (q, K)",
    ],
)
def test_uneven_chunks_equal_the_whole_before_and_after_a_reset(before):
    model = around_gru(before)
    stream = request(convert_model(model, stateful=True))
    for batch in (2, 3):
        x = floats(batch, 4, 12)
        assert_close([np.concatenate(streamed(stream, x, 2))], expected(model, x=x))
        stream.reset_state()


def test_a_cell_with_no_kernel_streams_as_a_loop():
    model, x = around_gru(attributes=', activations = ["HardSigmoid", "Softsign"]'), floats(2, 4, 12)
    converted = convert_model(model, stateful=True)
    assert not converted.layers[0].native
    assert_close([np.concatenate(streamed(request(converted), x, 2))], expected(model, x=x))


def test_a_scan_keeps_its_states():
    body = """s, y = Scan <num_scan_inputs = 1, body = step (float[2] a, float[2] v) => (float[2] b, float[2] o) {
        m = Mul (a, half) b = Add (m, v) o = Sin (b) }> (start, x)"""
    model, x = model_of("(float[T, 2] x) => (float[T, 2] y)", body, start=(2,), half=np.float32(0.5)), floats(12, 2)
    assert_close([np.concatenate(streamed(request(convert_model(model, stateful=True)), x, 0))], expected(model, x=x))


@pytest.mark.parametrize("after", ["y = Tanh (final)", "s = Slice (h, last, end, zero) y = Squeeze (s, zero)"])
def test_the_last_step_is_that_of_all_fed_so_far(after):
    model, x = around_gru(after=after), floats(2, 4, 12)
    assert_close(streamed(request(convert_model(model, stateful=True)), x, 2)[-1:], expected(model, x=x))


def test_chunks_of_one_fixed_step_keep_their_context():
    x = floats(1, 9, 3)
    model = convert_model(CAUSAL_GRU, input="frames[1,1,3]", stateful=True)
    assert shapes(model.inputs + model.states) == {"frames": (1, 1, 3), "conv/context": (1, 3, 2), "gru/h": (1, 8)}
    assert_close([np.concatenate(streamed(request(model), x, 1, 9), 1)], expected(CAUSAL_GRU, frames=x))


def test_lengths_count_the_steps_of_each_chunk():
    signature = "(float[T, N, 4] x, int32[N] lengths) => (float[] y)"
    source, x = model_of(signature, "y = GRU <hidden_size = 6> (x, W, R, B, lengths)", **GRU_WEIGHTS), floats(6, 2, 4)
    stream = request(convert_model(source, stateful=True))
    chunks = [stream.infer([x[:4], np.int32([4, 3])])[0], stream.infer([x[4:], np.int32([1, 0])])[0]]
    assert_close([np.concatenate(chunks)], expected(source, x=x, lengths=np.int32([5, 3])))


def conv_and_passed_state(pads, length):
    body = f"""c = Conv <pads = {pads}> (x, K) t = Transpose <perm = [2, 0, 1]> (c)
        y, hn = GRU <hidden_size = 6> (t, W, R, B, "", h0)"""
    signature = f"(float[2, 4, {length}] x, float[1, 2, 6] h0) => (float[] y, float[] hn)"
    return model_of(signature, body, **GRU_WEIGHTS, K=(4, 4, 3))


@pytest.mark.parametrize("length", ["T", 4])
def test_context_is_carried_beside_the_models_own_state(length):
    stream, x = request(convert_model(conv_and_passed_state([2, 0], length), stateful=True)), floats(2, 4, 12)
    whole = expected(conv_and_passed_state([2, 0], "T"), x=x, h0=np.zeros((1, 2, 6), np.float32))
    assert_close([np.concatenate(streamed(stream, x, 2, 3))], whole[:1])


def test_only_a_model_of_fixed_frames_may_look_ahead():
    states = {"h0": np.zeros((1, 2, 6), np.float32)}
    assert_frames_match(conv_and_passed_state([1, 1], 4), "x", floats(3, 2, 4, 4), states)
    with pytest.raises(UnsupportedError, match="looks ahead"):
        convert_model(conv_and_passed_state([1, 1], "T"), stateful=True)


@pytest.mark.parametrize("length", [1, 2, 4])
def test_a_file_of_a_fixed_length_keeps_its_context_and_is_refused_for_reading_that_length(length):
    signature, x = f"float[2, 4, {length}] x", floats(2, 4, 12)
    before = "s = Slice (x, zero, less_two, two) p = Pad (s, pads) q = Conv <pads = [2, 0]> (x, K) c = Add (q, p)"
    before = before if length > 1 else "c = Conv <pads = [2, 0]> (x, K)"
    stream = request(convert_model(around_gru(before, signature=signature), stateful=True))
    assert_close([np.concatenate(streamed(stream, x, 2, 12 // length))], expected(around_gru(before), x=x))
    after = "s = Shape <end = 1> (h) n = Cast <to = 1> (s) y = Div (h, n)"
    with pytest.raises(UnsupportedError, match="length"):
        convert_model(around_gru(after=after, signature=signature), stateful=True)


@pytest.mark.parametrize(
    ("case", "time"),
    [
        ("real_dfn3_enc", {"feat_erb": 2, "feat_spec": 2}),
        ("real_dfn3_erb_dec", {"emb": 1, "e3": 2, "e2": 2, "e1": 2, "e0": 2}),
    ],
)
def test_trained_models_stream_frame_by_frame(case, time):
    path = corpus_file(case, "model.onnx", folder="trained")
    inputs = {x.name: floats(*(n if isinstance(n, int) else 21 for n in x.shape)) for x in session(path).get_inputs()}
    frames = [{name: x.take([t], time[name]) for name, x in inputs.items()} for t in range(21)]
    stream = request(convert_model(path, input={name: x.shape for name, x in frames[0].items()}, stateful=True))
    answers = [stream.infer(frame).to_tuple() for frame in frames]
    whole = expected(path, **inputs)
    assert_close([np.concatenate(parts, y.shape.index(21)) for y, *parts in zip(whole, *answers)], whole)


@pytest.mark.parametrize("chunk", [1, 2, 3])
def test_edge_padding_streams_in_fixed_chunks_around_its_own_size(chunk):
    source, x = around_gru('a = Tanh (x) p = Pad <mode = "edge"> (a, pads) c = Conv (p, K)'), floats(1, 4, 12)
    stream = request(convert_model(source, input=f"x[1,4,{chunk}]", stateful=True))
    assert_close([np.concatenate(streamed(stream, x, 2, 12 // chunk))], expected(source, x=x))


SUMMED_TOKENS = "p = CumSum (x, first) e = Gather (E, p)"


@pytest.mark.parametrize("before", [SHIFTED_TOKENS, SUMMED_TOKENS])
def test_a_state_of_64_bits_streams(before):
    source, x = time_major("int64[T, 1] x", before, **TOKENS), np.arange(12).reshape(12, 1) % 2
    assert_close([np.concatenate(streamed(request(convert_model(source, stateful=True)), x, 0))], expected(source, x=x))


def test_a_first_difference_behind_edge_padding_streams():
    before = 'p = Pad <mode = "edge"> (x, step) q = Slice (p, zero, last, zero) e = Sub (x, q)'
    source, x = time_major("float[T, 1, 4] x", before, step=[1, 0, 0, 0, 0, 0]), floats(12, 1, 4)
    assert_close([np.concatenate(streamed(request(convert_model(source, stateful=True)), x, 0))], expected(source, x=x))


@pytest.mark.parametrize(
    "upsampling",
    [
        "ConvTranspose <strides = [2]> (v, U)",
        "Resize (v, , thrice)",
        'Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (v, , thrice)',
    ],
)
def test_context_is_carried_at_the_rate_of_an_upsampled_sequence(upsampling):
    after = f"{AS_WAVE} u = {upsampling} y = Conv <pads = [4, 0]> (u, F)"
    source = around_gru(after=after, U=(6, 6, 2), F=(1, 6, 5))
    assert_streams(source, source, floats(2, 4, 12), 2, (1, 2, 7))


@pytest.mark.parametrize(
    ("before", "with_any_length"),
    [
        ("p = Pad (x, pads) c = AveragePool <kernel_shape = [3]> (p)", None),
        ("c = AveragePool <kernel_shape = [2], pads = [1, 0]> (x)", None),
        ("p = Pad (x, pads) a = Slice (p, two, end, two) d = Slice (p, zero, less_two, two) c = Sub (a, d)", None),
        (
            "p = ConvTranspose (x, K) c = Slice (p, zero, one, two)",
            "p = ConvTranspose (x, K) c = Slice (p, zero, less_two, two)",
        ),
    ],
)
def test_a_file_of_one_step_keeps_what_it_pads(before, with_any_length):
    source = around_gru(before, signature="float[2, 4, 1] x")
    assert_streams(source, around_gru(with_any_length or before), floats(2, 4, 8), 2, 8, joined_axis=0)


def test_a_delay_is_not_moved_past_a_join_with_a_repeated_vector():
    before = """p = Conv <pads = [2, 2]> (x, K) q = Slice (p, zero, less_two, two) s = Shape (q) r = Expand (V, s)
        j = Concat <axis = 1> (q, r) k = Pad (j, pads) c = Conv (k, F)"""
    source = around_gru(before, V=(4, 1), F=(4, 8, 3))
    assert_streams(source, source, floats(2, 4, 12), 2, (1, 2, 7), joined_axis=0)


@pytest.mark.parametrize("length", ["8", "2", "1", "?"])
def test_a_frame_has_only_the_length_of_its_file(length):
    with pytest.raises(UnsupportedError, match="looks ahead"):
        convert_model(conv_and_passed_state([1, 1], 4), stateful=True, input=f"x[2,4,{length}]")


@pytest.mark.parametrize("flag", ["stateful", "expose_states"])
def test_the_summary_says_when_a_model_runs_in_frames(flag):
    assert "runs in frames" in repr(convert_model(conv_and_passed_state([1, 1], 4), **{flag: True}))
    assert "runs in frames" not in repr(convert_model(conv_and_passed_state([2, 0], 4), **{flag: True}))


def test_a_layer_streams_ahead_of_a_chain_that_picks_its_steps():
    steps = " ".join(
        f"p{t} = Gather (h, at{t}) m{t} = Mul (s{t}, w) a{t} = Add (m{t}, p{t}) s{t + 1} = Tanh (a{t})"
        for t in range(5)
    )
    body = f"g = GRU <hidden_size = 6> (x, W, R, B) h = Squeeze (g, one) {steps} y = Neg (s5)"
    constants = GRU_WEIGHTS | {f"at{t}": np.int64(t) for t in range(5)} | {"one": [1], "w": (6,), "s0": (2, 6)}
    source, x = model_of("(float[5, 2, 4] x) => (float[] y)", body, **constants), floats(5, 2, 4)
    stream = request(convert_model(source, stateful=True, input="x[?,2,4]"))
    assert_close(streamed(stream, x, 0, (1, 3))[-1:], expected(source, x=x))
