"""`--expose_states` makes hidden states inputs and outputs."""

import numpy as np

from mo_rnn import convert_model
from tests.cli.models import (
    CAUSAL_GRU,
    GRU_WEIGHTS,
    answer,
    expected,
    model_of,
    shapes,
)
from tests.helpers import assert_close, floats

from .models import (
    passing_states,
)


def test_hidden_states_are_exposed():
    model, x = convert_model(CAUSAL_GRU, expose_states=True), floats(2, 12, 3)
    assert shapes(model.inputs[1:]) == {"conv/context/in": (None, 3, 2), "gru/h/in": (None, 8)}
    assert [port.name for port in model.outputs] == ["gains", "conv/context/out", "gru/h/out"]
    states, gains = [np.zeros((2, *port.shape[1:]), np.float32) for port in model.inputs[1:]], []
    for chunk in np.split(x, [1, 5], 1):
        gain, *states = answer(model, chunk, *states)
        gains.append(gain)
    assert not model.states
    assert_close([np.concatenate(gains, 1)], expected(CAUSAL_GRU, frames=x))


def test_a_learned_initial_state_is_exposed_too():
    body = 'y = GRU <hidden_size = 6> (x, W, R, B, "", learned)'
    source, x = model_of("(float[T, 1, 4] x) => (float[] y)", body, **GRU_WEIGHTS, learned=(1, 1, 6)), floats(5, 1, 4)
    model = convert_model(source, expose_states=True)
    *_, initial = answer(model, x, np.zeros((1, 6), np.float32))
    assert_close(answer(model, x, initial)[:1], expected(source, x=x))


def test_exposing_leaves_the_models_own_pairs():
    model = convert_model(passing_states(), expose_states=True)
    assert [port.name for port in model.inputs + model.outputs] == ["x", "h0", "c0", "cn", "y", "hn"]
