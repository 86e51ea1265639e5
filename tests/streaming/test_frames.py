"""`--stateful` on models that take a frame a call, or an input that is complete in each call."""

import shlex

import numpy as np
import pytest

from mo_rnn import OptionError, UnsupportedError, convert_model
from tests.cli.models import GRU_WEIGHTS, expected, model_of, request
from tests.helpers import assert_close, floats

from .models import assert_frames_match
from .test_chunks import conv_and_passed_state

ZERO_STATE = np.zeros((1, 1, 6), np.float32)


def query_and_text(query_steps):
    body = """a, of_query = GRU <hidden_size = 6> (query, W, R, B) b, of_text = GRU <hidden_size = 6> (text, W, R, B)
        y = Mul (of_query, of_text)"""
    return model_of(f"(float[{query_steps}, 2, 4] query, float[T, 2, 4] text) => (float[] y)", body, **GRU_WEIGHTS)


def test_a_fixed_sequence_beside_a_free_one_is_not_taken_for_time():
    source, query, text = query_and_text(3), floats(3, 2, 4), floats(9, 2, 4)
    with pytest.raises(OptionError, match="axis 0 of 'query' may be time, or may belong whole to each call"):
        convert_model(source, stateful=True)
    stream = request(convert_model(source, stateful=True, layout="query(wnc)"))
    answers = [stream.infer([query, chunk])[0] for chunk in np.split(text, [1, 4])]
    assert_close(answers[-1:], expected(source, query=query, text=text))


@pytest.mark.parametrize(("steps", "layout"), [("S", None), (3, "query(tnc),text(tnc)")])
def test_two_sequences_stream_if_both_are_free_or_named(steps, layout):
    query, text = floats(6, 2, 4), floats(8, 2, 4)
    stream = request(convert_model(query_and_text(steps), stateful=True, layout=layout))
    answers = [stream.infer(list(chunks))[0] for chunks in zip(np.split(query, 2), np.split(text, 2))]
    assert_close(answers[-1:], expected(query_and_text("S"), query=query, text=text))


def with_a_first_call(tested="calls", later="h"):
    """As `if state is None` is in a scripted model."""
    body = f"""size = ReduceSum <keepdims = 0> ({tested}) is_first = Less (size, half) counted = Add (calls, half)
        next = If (is_first) <
            then_branch = first () => (float[1, 1, 6] a) {{ g, a = GRU <hidden_size = 6> (x, W, R, B) }},
            else_branch = later () => (float[1, 1, 6] b) {{ k, b = GRU <hidden_size = 6> (x, W, R, B, "", {later}) }}>
        y = Add (next, h)"""
    inputs = "float[1, 1, 4] x, float[1, 1, 6] h, float[1] calls" + ", float mode" * (tested == "mode")
    signature = f"({inputs}) => (float[] y, float[] next, float[] counted)"
    return model_of(signature, body, **GRU_WEIGHTS, half=np.float32(0.5), start=(1, 1, 6))


PAIRS = {"state_pairs": {"h": "next", "calls": "counted"}}


def test_a_layer_for_the_first_call_needs_no_state():
    states = {"h": ZERO_STATE, "calls": np.zeros(1, np.float32)}
    assert_frames_match(with_a_first_call(), "x", floats(4, 1, 1, 4), states, PAIRS)


@pytest.mark.parametrize("changed", [{"tested": "mode"}, {"later": "start"}])
def test_a_layer_that_may_start_afresh_in_later_calls_is_refused(changed):
    with pytest.raises(UnsupportedError, match="inside a loop or a branch"):
        convert_model(with_a_first_call(**changed), stateful=True, **PAIRS)


def convolved_frame(pads):
    body = f"""frame = Unsqueeze (x, two) c = Conv <pads = {pads}> (frame, K) row = Flatten (c)
        step = Unsqueeze (row, zero) g, next = GRU <hidden_size = 6> (step, W, R, B, "", h) y = Sigmoid (next)"""
    signature = "(float[2, 4] x, float[1, 2, 6] h) => (float[] y, float[] next)"
    return model_of(signature, body, **GRU_WEIGHTS, K=(4, 4, 3), zero=[0], two=[2])


def test_a_centred_window_on_one_step_works_within_the_frame():
    states = {"h": np.zeros((1, 2, 6), np.float32)}
    assert_frames_match(convolved_frame([1, 1]), "x", floats(3, 2, 4), states)
    with pytest.raises(UnsupportedError, match="axis of size 1, which may be time"):
        convert_model(convolved_frame([2, 0]), stateful=True)


def test_the_refusal_of_a_model_with_its_own_state_gives_the_flag_for_frames():
    source = conv_and_passed_state([1, 1], "T")
    with pytest.raises(UnsupportedError, match="looks ahead") as caught:
        convert_model(source, stateful=True)
    words = shlex.split(caught.value.hint)
    stream = request(convert_model(source, transform=words[words.index("--transform") + 1]))
    state = np.zeros((1, 2, 6), np.float32)
    for frame in floats(3, 2, 4, 5):
        y, state = expected(source, x=frame, h0=state)
        assert_close(stream.infer([frame]).to_tuple(), [y])
