"""The inputs and outputs that pass a state on are found, and data is never taken for a state."""

import numpy as np
import pytest

from mo_rnn import OptionError, convert_model
from tests.cli.models import (
    GRU_WEIGHTS,
    LSTM_WEIGHTS,
    corpus_file,
    expected,
    model_of,
    request,
)
from tests.helpers import assert_close, floats

from .models import (
    CONSTANTS,
    assert_frames_match,
    passing_states,
    streamed,
)


@pytest.mark.parametrize(
    "keywords",
    [
        {"stateful": True},
        {"transform": "LowLatency2[use_const_initializer=False]"},
        {"transform": "MakeStateful[param_res_names={'h0':'hn', 'c0':'cn'}]"},
        {"state_pairs": {"h0": "hn", "c0": "cn"}},
    ],
)
def test_pairs_become_variables(keywords):
    model, x, zeros = convert_model(passing_states(), **keywords), floats(12, 2, 4), np.zeros((1, 2, 6), np.float32)
    assert [port.name for port in model.inputs + model.outputs + model.states] == ["x", "y", "h0", "c0"]
    assert_close(
        [np.concatenate(streamed(request(model), x, 0))], expected(passing_states(), x=x, h0=zeros, c0=zeros)[1:2]
    )


@pytest.mark.parametrize(("pairs", "message"), [({"h1": "hn"}, "no input 'h1'"), ({"h0": "y"}, "cannot be fed back")])
def test_wrong_pairs_are_refused(pairs, message):
    with pytest.raises(OptionError, match=message):
        convert_model(passing_states(), state_pairs=pairs)


def test_packed_states_and_a_cache_are_found_but_not_an_output_of_the_inputs_shape():
    body = """
        window = Concat <axis = 0> (cache, x)
        mean = ReduceMean <axes = [0]> (window)
        next_cache = Slice (window, one, end, zero)
        h0, c0 = Split (packed)
        g, hn, cn = LSTM <hidden_size = 6> (mean, W, R, B, "", h0, c0)
        next_packed = Concat <axis = 0> (hn, cn)
        y = MatMul (hn, D)"""
    signature = (
        "(float[1, N, 4] x, float[2, N, 6] packed, float[2, N, 4] cache)"
        " => (float[] y, float[] next_packed, float[] next_cache)"
    )
    source = model_of(signature, body, **LSTM_WEIGHTS, **CONSTANTS, D=(6, 4))
    states = {"packed": np.zeros((2, 3, 6), np.float32), "cache": np.zeros((2, 3, 4), np.float32)}
    assert_frames_match(source, "x", floats(5, 1, 3, 4), states)


def test_a_state_is_found_behind_a_reset_flag():
    body = 'kept = Mul (h0, keep) y, hn = GRU <hidden_size = 6> (x, W, R, B, "", kept)'
    signature = "(float[1, N, 4] x, float[1, N, 6] h0, float[N, 1] keep) => (float[] y, float[] hn)"
    source, states = model_of(signature, body, **GRU_WEIGHTS), {"h0": np.zeros((1, 2, 6), np.float32)}
    assert_frames_match(source, "x", floats(4, 1, 2, 4), states, keep=np.float32([[1], [0]]))


def test_a_step_of_an_unknown_cell_is_paired_by_its_update():
    body = "a = MatMul (x, U) m = Mul (s, s) t = Add (a, m) next = Sin (t) y = MatMul (next, V)"
    source = model_of("(float[N, 4] x, float[N, 6] s) => (float[] y, float[] next)", body, U=(4, 6), V=(6, 2))
    assert_frames_match(source, "x", floats(5, 3, 4), {"s": np.zeros((3, 6), np.float32)})


@pytest.mark.parametrize(
    ("case", "name", "frame", "states", "fixed"),
    [
        ("real_dtln_onnx", "input_2", (1, 1, 257), {"input_3": (1, 2, 128, 2)}, {}),
        ("real_silero_vad", "input", (2, 576), {"state": (2, 2, 128)}, {"sr": np.array(16000)}),
        (
            "real_gtcrn_stream",
            "mix",
            (1, 257, 1, 2),
            {"conv_cache": (2, 1, 16, 16, 33), "tra_cache": (2, 3, 1, 1, 16), "inter_cache": (2, 1, 33, 16)},
            {},
        ),
    ],
)
def test_trained_streaming_models_match_over_100_frames(case, name, frame, states, fixed):
    zeros = {state: np.zeros(shape, np.float32) for state, shape in states.items()}
    assert_frames_match(corpus_file(case, "model.onnx"), name, floats(100, *frame, scale=0.3), zeros, **fixed)


def test_a_lone_step_whose_input_is_as_wide_as_its_state_needs_its_pair_named():
    body = "a = MatMul (x, U) b = MatMul (h, V) s = Add (a, b) next = Tanh (s) y = MatMul (next, D)"
    signature = "(float[1, 4] h, float[1, 4] x) => (float[] y, float[] next)"
    source = model_of(signature, body, U=(4, 4), V=(4, 4), D=(4, 2))
    with pytest.raises(OptionError, match="may be data, or a state"):
        convert_model(source, stateful=True)
    for keywords in ({"state_pairs": {"h": "next"}}, {"data_inputs": "x"}):
        assert_frames_match(source, "x", floats(4, 1, 4), {"h": np.zeros((1, 4), np.float32)}, keywords)


@pytest.mark.parametrize(
    "answer_of", ["y = Mul (far, gain)", "m = Mul (far, gain) y = Add (m, gain)", "y = Add (far, gain)"]
)
def test_data_that_an_output_resembles_stays_an_input(answer_of):
    body = f'g, hn = GRU <hidden_size = 6> (x, W, R, B, "", h0) gain = Sigmoid (hn) {answer_of}'
    signature = "(float[1, 1, 4] x, float[1, 1, 6] h0, float[1, 1, 6] far) => (float[] y, float[] hn)"
    states = {"h0": np.zeros((1, 1, 6), np.float32)}
    assert_frames_match(model_of(signature, body, **GRU_WEIGHTS), "x", floats(3, 1, 1, 4), states, far=floats(1, 1, 6))


def test_a_gated_state_of_free_shape_starts_as_one_zero():
    body = """shape = Shape (x) h = Expand (s, shape) j = Concat <axis = 1> (x, h) c = Conv <pads = [1, 1]> (j, K)
        z = Sigmoid (c) kept = Mul (z, h) next = Add (kept, x) y = ReduceMean <axes = [1]> (next)"""
    source = model_of("(float[N, 2, W] x, float[A, B, C] s) => (float[] y, float[] next)", body, K=(2, 4, 3))
    assert_frames_match(source, "x", floats(4, 2, 2, 5), {"s": np.zeros((1, 1, 1), np.float32)})


@pytest.mark.parametrize("keywords", [{"stateful": True}, {"state_pairs": {"h0": "hn", "c0": "cn"}}])
def test_scale_divides_the_data_and_not_the_state(keywords):
    x, zeros = floats(6, 2, 4) * 255, np.zeros((1, 2, 6), np.float32)
    stream = request(convert_model(passing_states(), scale=255, **keywords))
    assert_close(
        [np.concatenate(streamed(stream, x, 0, 3))], expected(passing_states(), x=x / 255, h0=zeros, c0=zeros)[1:2]
    )


@pytest.mark.parametrize("window", ["Conv <pads = [2, 2]>", "ConvTranspose"])
def test_a_sequence_added_after_a_cropped_window_is_no_state(window):
    body = f"p = {window} (x, K) c = Slice (p, zero, less_two, two) y = Add (c, skip) z = Tanh (y)"
    source = model_of("(float[1, 4, T] skip, float[1, 4, T] x) => (float[] y, float[] z)", body, **CONSTANTS)
    model = convert_model(source, input="skip[1,4,T],x[1,4,T]", stateful=True)
    assert [port.name for port in model.inputs] == ["skip", "x"]


@pytest.mark.parametrize("length", [1, 3])
def test_a_sequence_added_after_a_cache_is_no_state(length):
    body = """j = Concat <axis = 2> (cache, x) next = Slice (j, less_two, end, two) c = Conv (j, K)
        y = Add (c, skip) z = Tanh (y)"""
    inputs = f"float[2, 4, {length}] x, float[2, 4, 2] cache, float[2, 4, {length}] skip"
    model = convert_model(
        model_of(f"({inputs}) => (float[] y, float[] z, float[] next)", body, **CONSTANTS), stateful=True
    )
    assert [port.name for port in model.inputs + model.states] == ["x", "skip", "cache"]


def test_a_state_whose_next_value_is_a_constant_gets_it():
    source = model_of(
        "(float[2] x, float[2] s) => (float[] y, float[] next)", "y = Add (x, s) next = Identity (C)", C=(2,)
    )
    assert_frames_match(source, "x", floats(3, 2), {"s": np.zeros(2, np.float32)}, {"state_pairs": {"s": "next"}})


def test_values_with_no_name_do_not_go_to_a_state():
    body = 'y, hn = GRU <hidden_size = 6> (x, W, R, B, "", h0)'
    source = model_of("(float[1, 2, 6] h0, float[T, 2, 4] x) => (float[] y, float[] hn)", body, **GRU_WEIGHTS)
    for flag in ("mean_values", "scale_values"):
        with pytest.raises(OptionError, match="'h0', which is a state"):
            convert_model(source, stateful=True, **{flag: [2]})
    x, stream = floats(4, 2, 4), request(convert_model(source, stateful=True, mean_values="[0],[2]"))
    assert_close([stream.infer(x)[0]], expected(source, x=x - 2, h0=np.zeros((1, 2, 6), np.float32))[:1])


def test_a_cache_that_grows_by_a_fixed_step_is_the_state():
    body = "next = Concat <axis = 1> (cache, x) y = ReduceMean <axes = [1]> (next)"
    source = model_of("(float[1, 1, 3] x, float[1, T, 3] cache) => (float[] y, float[] next)", body)
    assert_frames_match(source, "x", floats(4, 1, 1, 3), {"cache": np.zeros((1, 0, 3), np.float32)})


def test_a_state_with_readers_of_two_layouts_is_right_after_a_reset():
    body = "next = Conv (x, K) y = Sub (next, s)"
    source = model_of("(float[N, 4, 4] x, float[N, 4, 2] s) => (float[] y, float[] next)", body, **CONSTANTS)
    stream = request(convert_model(source, state_pairs={"s": "next"}))
    for _ in range(2):
        state = np.zeros((2, 4, 2), np.float32)
        for x in floats(4, 2, 4, 4):
            y, state = expected(source, x=x, s=state)
            assert_close([stream.infer(x)[0]], [y])
        stream.reset_state()


def test_a_sequence_that_meets_another_behind_its_padding_is_no_state():
    body = "p = Pad (x, pads) c = Conv (p, K) m = Mul (c, skip) y = Add (m, c)"
    source = model_of("(float[1, 4, T] x, float[1, 4, T] skip) => (float[] y)", body, **CONSTANTS)
    assert [port.name for port in convert_model(source, stateful=True).inputs] == ["x", "skip"]


@pytest.mark.parametrize(
    "update",
    [
        "next = Reshape (x, shape)",
        "r = Reshape (x, shape) m = Mul (r, G) next = Add (m, H)",
        "n = LayerNormalization (x, G, H) next = Reshape (n, shape)",
    ],
)
def test_a_state_that_is_made_in_the_place_of_an_input_is_kept(update):
    signature = "(float[2, 3, 4] x, float[3, 2, 4] s) => (float[] y, float[] next)"
    source = model_of(signature, f"y = Tanh (s) {update}", G=(4,), H=(4,), shape=[3, 2, 4])
    states = {"s": np.zeros((3, 2, 4), np.float32)}
    assert_frames_match(source, "x", floats(3, 2, 3, 4), states, {"state_pairs": {"s": "next"}})
