"""The models and the checks that the tests of streaming share."""

import numpy as np

from mo_rnn import convert_model
from tests.cli.models import (
    GRU_WEIGHTS,
    LSTM_WEIGHTS,
    expected,
    model_of,
    request,
    session,
)
from tests.helpers import assert_close

END = [2**62]


CONSTANTS = {
    "K": (4, 4, 3), "one": [1], "two": [2], "zero": [0], "end": END, "last": [-1], "less_two": [-2],
    "less_three": [-3], "thrice": np.float32([1, 1, 3]), "half_more": np.float32([1, 1, 1.5]),
    "pads": [0, 0, 2, 0, 0, 0], "half": np.float32(0.5), "joined": [0, 0, -1], "time": np.int64(2),
}  # fmt: skip


def around_gru(
    before="c = Identity (x)", after="y = Identity (h)", attributes="", signature="float[N, 4, T] x", **more
):
    """x is [N, 4, T]. `before` makes c of it, which a GRU turns into h, [T, N, 6], of which `after` makes y."""
    body = f"""{before}
        t = Transpose <perm = [2, 0, 1]> (c)
        [gru] g, final = GRU <hidden_size = 6 {attributes}> (t, W, R, B)
        h = Squeeze (g, one)
        {after}"""
    return model_of(f"({signature}) => (float[] y)", body, **GRU_WEIGHTS, **CONSTANTS, **more)


def streamed(stream, x, axis, cuts=(1, 2, 7)):
    return [stream.infer([chunk])[0] for chunk in np.split(x, cuts, axis)]


def assert_streams(source, free, x, axis, cuts, joined_axis=None):
    """`free` is the `source` with a free length."""
    results = streamed(request(convert_model(source, stateful=True)), x, axis, cuts)
    assert_close([np.concatenate(results, axis if joined_axis is None else joined_axis)], expected(free, x=x))


def passing_states():
    """The outputs come in another order than the inputs, and their shapes are all alike."""
    signature = "(float[T, N, 4] x, float[1, N, 6] h0, float[1, N, 6] c0) => (float[] cn, float[] y, float[] hn)"
    return model_of(signature, 'y, hn, cn = LSTM <hidden_size = 6> (x, W, R, B, "", h0, c0)', **LSTM_WEIGHTS)


def assert_frames_match(source, name, frames, states, keywords=None, **fixed):
    """The source's outputs are its answer, and then its states in order."""
    model = convert_model(source, stateful=True, **keywords or {})
    assert [port.name for port in model.inputs] == [name, *fixed]
    assert [port.name for port in model.states] == list(states)
    stream, oracle = request(model), session(source)
    for frame in frames:
        wanted, *following = oracle.run(None, {name: frame} | states | fixed)
        states = dict(zip(states, following))
        assert_close(stream.infer({name: frame} | fixed).to_tuple(), [wanted], 2e-4)


def time_major(signature, before, after="y = Squeeze (g, one)", **constants):
    """`before` makes e, [T, 1, 4], which a GRU turns into g, of which `after` makes y."""
    body = f"{before} g = GRU <hidden_size = 6> (e, W, R, B) {after}"
    return model_of(f"({signature}) => (float[] y)", body, **GRU_WEIGHTS, **CONSTANTS, **constants)


TOKENS = {"E": (10, 4), "bos": [[3]], "first": np.int64(0)}


SHIFTED_TOKENS = "[culprit] p = Slice (x, zero, last, zero) q = Concat <axis = 0> (bos, p) e = Gather (E, q)"


AS_WAVE = "v = Transpose <perm = [1, 2, 0]> (h)"
