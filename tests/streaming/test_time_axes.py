"""Time is told from the batch, from frequency and from the features."""

import numpy as np
import pytest

from mo_rnn import OptionError, convert_model
from tests.cli.models import (
    GRU_WEIGHTS,
    expected,
    model_of,
    request,
)
from tests.helpers import assert_close, floats

from .models import (
    CONSTANTS,
    around_gru,
    assert_streams,
    streamed,
)


def test_time_is_followed_through_a_merge_with_the_batch():
    after = "f = Flatten <axis = 2> (h) s = Softmax (f) shape = Shape (h) y = Reshape (s, shape)"
    model, x = around_gru(after=after), floats(2, 4, 12)
    assert_close([np.concatenate(streamed(request(convert_model(model, stateful=True)), x, 2))], expected(model, x=x))


@pytest.mark.parametrize("shapes", [None, "x[T,1,4],skip[T,1,6]", "x[1,1,4],skip[1,1,6]"])
def test_a_second_sequence_streams_with_the_first(shapes):
    body = """g = GRU <hidden_size = 6> (x, W, R, B) s = Shape (skip) h = Reshape (g, s)
        p = Pad (skip, pads) late = Slice (p, zero, last, zero) y = Add (h, late)"""
    constants = CONSTANTS | {"pads": [1, 0, 0, 0, 0, 0]}
    source = model_of("(float[T, 1, 4] x, float[S, 1, 6] skip) => (float[] y)", body, **GRU_WEIGHTS, **constants)
    stream, x, skip = request(convert_model(source, input=shapes, stateful=True)), floats(5, 1, 4), floats(5, 1, 6)
    assert_close(
        [np.concatenate([stream.infer([x[[t]], skip[[t]]])[0] for t in range(5)])], expected(source, x=x, skip=skip)
    )


def test_frequency_is_not_taken_for_time():
    body = """p = Pad (x, pads) late = Slice (p, zero, last, one) bins = Reshape (late, shape)
        t = Transpose <perm = [1, 0, 2]> (bins) g = GRU <hidden_size = 6> (t, W, R, B)
        y = ReduceSum <keepdims = 0> (g, first_two)"""
    constants = CONSTANTS | {"pads": [0, 1, 0, 0, 0, 0, 0, 0], "shape": [-1, 3, 4], "first_two": [0, 1]}
    source, free = (
        model_of(f"(float[1, {t}, 3, 4] x) => (float[] y)", body, **GRU_WEIGHTS, **constants) for t in (2, "T")
    )
    with pytest.raises(OptionError, match="time may be axis 1 of 'x' or axis 2"):
        convert_model(source, stateful=True)
    x = floats(1, 6, 3, 4)
    for model in (convert_model(source, stateful=True, layout="ntfc"), convert_model(free, stateful=True)):
        assert_close([np.concatenate(streamed(request(model), x, 1, 3))], expected(free, x=x))


def test_an_axis_that_weights_fix_is_not_time():
    body = """rows = Reshape (x, by_frame) t = Transpose <perm = [1, 0, 2]> (rows)
        f = GRU <hidden_size = 6> (t, W, R, B)
        u = Transpose <perm = [2, 0, 1, 3]> (f) e = Reshape (u, by_time) y = GRU <hidden_size = 6> (e, V, R, B)"""
    constants = GRU_WEIGHTS | {"by_frame": [-1, 3, 4], "by_time": [-1, 1, 18], "V": (1, 18, 18)}
    source, free = (model_of(f"(float[1, {t}, 3, 4] x) => (float[] y)", body, **constants) for t in (3, "T"))
    assert_streams(source, free, floats(1, 9, 3, 4), 1, 3, joined_axis=0)


def test_a_lone_step_that_a_reshape_takes_for_the_lone_row_stays_time():
    body = """rows = Reshape (x, by_frame) t = Transpose <perm = [1, 0, 2]> (rows)
        f = GRU <hidden_size = 6> (t, W, R, B) u = Transpose <perm = [2, 0, 1, 3]> (f) r = Reshape (u, by_row)
        e = Transpose <perm = [1, 0, 2]> (r) y = GRU <hidden_size = 6> (e, V, Q, B)"""
    constants = GRU_WEIGHTS | {"by_frame": [-1, 3, 4], "V": (1, 18, 18), "Q": (1, 18, 6)}
    source, whole = (
        model_of(f"(float[1, {t}, 3, 4] x) => (float[] y)", body, **constants, by_row=[1, t, 18]) for t in (1, 5)
    )
    assert_streams(source, whole, floats(1, 5, 3, 4), 1, 5, joined_axis=0)
