"""What cannot stream is refused, and its node is named."""

import numpy as np
import pytest

from mo_rnn import OptionError, UnsupportedError, convert_model
from tests.cli.models import (
    GRU_WEIGHTS,
    model_of,
)

from .models import (
    AS_WAVE,
    CONSTANTS,
    END,
    SHIFTED_TOKENS,
    TOKENS,
    around_gru,
    time_major,
)


@pytest.mark.parametrize("shape", [None, "x[1,4,1]"])
@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"attributes": ', direction = "reverse"'}, '"gru".*backwards'),
        ({"before": "[culprit] c = Conv <pads = [1, 1]> (x, K)"}, "culprit.*looks ahead"),
        ({"before": "[culprit] c = Conv <pads = [2, 0], strides = [2]> (x, K)"}, "culprit.*strides"),
        ({"before": "[culprit] c = Conv <pads = [2, 2]> (x, K)"}, "more steps"),
        ({"before": "[culprit] c = ConvTranspose <strides = [2]> (x, K)"}, "more steps"),
        ({"before": "[culprit] c = ConvTranspose <strides = [2], pads = [1, 0]> (x, K)"}, "culprit.*mixes"),
        ({"before": '[culprit] p = Pad <mode = "reflect"> (x, pads) c = Conv (p, K)'}, "culprit.*pads time"),
        ({"after": "[culprit] y = ReduceMean <axes = [0]> (h)"}, "culprit.*whole sequence"),
        ({"after": "[culprit] y = Softmax <axis = 0> (h)"}, "culprit.*mixes"),
        ({"after": "[culprit] y = Slice (h, one, end, zero)"}, "culprit.*position"),
        ({"after": "y = Sub (h, final)"}, '"gru".*whole sequence'),
        ({"after": "s = Shape <end = 1> (h) n = Cast <to = 1> (s) [culprit] y = Div (h, n)"}, "culprit.*position"),
        (
            {"after": "s = Shape <end = 1> (h) n = Cast <to = 1> (s) r = Sqrt (n) [culprit] y = Div (h, r)"},
            "culprit.*length",
        ),
        ({"after": "s = Shape (h) r = Expand (final, s) y = Tanh (r)"}, '"gru".*whole sequence'),
    ],
)
def test_what_cannot_stream_is_named(parts, reason, shape):
    with pytest.raises(UnsupportedError, match=reason):
        convert_model(around_gru(**parts), input=shape, stateful=True)


def test_a_model_without_state_is_refused():
    with pytest.raises(OptionError, match="no recurrent state"):
        convert_model(model_of("(float[T, 4] x) => (float[T, 4] y)", "y = Tanh (x)"), stateful=True)


def test_the_trial_in_chunks_catches_a_context_that_the_model_passes_on_wrongly():
    body = (
        "j = Concat <axis = 2> (cache, x) [conv] y = Conv (j, K) end = Slice (j, less_two, stop, two) next = Neg (end)"
    )
    signature = "(float[1, 4, T] x, float[1, 4, 2] cache) => (float[] y, float[] next)"
    source = model_of(signature, body, K=(4, 4, 3), less_two=[-2], stop=END, two=[2])
    with pytest.raises(UnsupportedError, match=r"conv.*in a trial"):
        convert_model(source, stateful=True, state_pairs={"cache": "next"})


def test_steps_that_start_from_each_other_cannot_stream():
    body = (
        "g, h = GRU <hidden_size = 6> (x, W, R, B) next = MatMul (h, D) y = GRU <hidden_size = 6> (next, W, R, B, , h)"
    )
    source = model_of("(float[1, N, 4] x) => (float[] y)", body, **GRU_WEIGHTS, D=(6, 4))
    with pytest.raises(UnsupportedError, match="starts from"):
        convert_model(source, stateful=True)


@pytest.mark.parametrize(
    "after", ["y = Conv <pads = [2, 0]> (w, F)", "y = CumSum (w, time)", "y = CumSum (flat, last)"]
)
def test_looking_back_along_one_step_merged_with_its_features_is_refused(after):
    after = f"w = Reshape (g, wave) flat = Squeeze (w, zero) [culprit] {after}"
    source = time_major("float[1, 1, 4] x", "e = Identity (x)", after, wave=[1, 1, -1], F=(1, 1, 3))
    with pytest.raises(UnsupportedError, match="culprit"):
        convert_model(source, stateful=True)


def test_a_shift_that_drops_a_lone_token_is_refused():
    with pytest.raises(UnsupportedError, match="culprit"):
        convert_model(time_major("int64[1, 1] x", SHIFTED_TOKENS, **TOKENS), stateful=True)


def test_one_step_that_starts_from_its_sequence_is_refused():
    body = "s = Slice (x, last, end, zero) h = MatMul (s, D) y = GRU <hidden_size = 6> (x, W, R, B, , h)"
    source = model_of("(float[1, 2, 4] x) => (float[] y)", body, **GRU_WEIGHTS, **CONSTANTS, D=(4, 6))
    with pytest.raises(UnsupportedError, match="starts from its sequence"):
        convert_model(source, stateful=True)


@pytest.mark.parametrize(
    "resize",
    [
        "Resize (v, , half_more)",
        'Resize <mode = "linear"> (v, , thrice)',
        'Resize <nearest_mode = "floor"> (v, , thrice)',
        'Resize <coordinate_transformation_mode = "asymmetric"> (v, , thrice)',
    ],
)
def test_a_resize_that_does_not_just_repeat_each_step_is_refused(resize):
    with pytest.raises(UnsupportedError, match="culprit"):
        convert_model(around_gru(after=f"{AS_WAVE} [culprit] y = {resize}"), stateful=True)


@pytest.mark.parametrize("after", ["y = Slice (m, zero, end, zero, two)", "y = Softmax <axis = 0> (m)"])
def test_what_relates_steps_is_seen_in_a_file_of_one_step_that_cannot_be_freed(after):
    source = around_gru(after=f"m = Mul (h, unit) [culprit] {after}", signature="float[2, 4, 1] x", unit=np.float32(1))
    with pytest.raises(UnsupportedError, match="culprit"):
        convert_model(source, stateful=True)


def test_a_layer_that_reads_a_final_state_is_not_taken_for_a_stacked_one():
    """The factor of 1 may be the length, so the file's one step cannot be freed."""
    after = "e = Mul (final, unit) [culprit] y = GRU <hidden_size = 6> (e, V, Q, B)"
    source = around_gru(after=after, signature="float[2, 4, 1] x", unit=np.float32(1), V=(1, 18, 6), Q=(1, 18, 6))
    with pytest.raises(UnsupportedError, match=r"culprit.*final state"):
        convert_model(source, stateful=True)


def test_a_context_is_not_lost_where_one_step_cannot_be_traced():
    body = """[culprit] c = Conv <pads = [2, 0]> (x, F) flat = Flatten (c) s = Softmax (flat) e = Reshape (s, step)
        y = GRU <hidden_size = 6> (e, W, R, B)"""
    source = model_of("(float[1, 1, 4] x) => (float[] y)", body, **GRU_WEIGHTS, F=(1, 1, 3), step=[1, 1, 4])
    with pytest.raises(UnsupportedError, match=r"culprit.*looks back"):
        convert_model(source, stateful=True)


@pytest.mark.parametrize(
    "before",
    [
        "c = Conv <pads = [2, 0]> (f, K) e = Transpose <perm = [2, 0, 1]> (c)",
        "t = Transpose <perm = [2, 0, 1]> (f) g = GRU <hidden_size = 4> (t, V, V) e = Squeeze (g, one)",
    ],
)
def test_a_state_is_not_lost_along_frames_that_the_model_cuts_itself(before):
    body = f"""cut = Reshape (x, frames) f = Transpose <perm = [0, 2, 1]> (cut) {before}
        y, hn = GRU <hidden_size = 6> (e, W, R, B, "", h0)"""
    constants = GRU_WEIGHTS | {"frames": [1, 5, 4], "K": (4, 4, 3), "V": (1, 12, 4), "one": [1]}
    source = model_of("(float[1, 20] x, float[1, 1, 6] h0) => (float[] y, float[] hn)", body, **constants)
    with pytest.raises(UnsupportedError, match="needs a state too"):
        convert_model(source, stateful=True)


def test_a_final_state_that_is_repeated_for_each_step_of_the_file_is_refused():
    body = "g, h = GRU <hidden_size = 6> (x, W, R, B) [culprit] y = Tile (h, times)"
    source = model_of("(float[5, 2, 4] x) => (float[] y)", body, **GRU_WEIGHTS, times=[5, 1, 1])
    with pytest.raises(UnsupportedError, match=r"culprit.*its count 5"):
        convert_model(source, stateful=True)
    assert convert_model(source, stateful=True, resize_keep="culprit").outputs[0].shape == (5, 2, 6)
