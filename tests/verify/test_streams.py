"""State and time are read from the source's behaviour, whatever the IR makes of them."""

import numpy as np
import onnx
import pytest

from mo_rnn.errors import ConversionError
from tests.helpers import floats
from tests.plugins.models import node
from tests.verify.impostors import checked, gru, model

STATEFUL = {"stateful": True}
LSTM_STEP = [onnx.helper.make_node("LSTM", ["x", "w", "r", "", "", "h", "c"], ["y", "h1", "c1"], hidden_size=4)]


def pairs(**names):
    return {"state_pairs": names}


def test_chunks_are_uneven_and_compared_with_the_whole(tmp_path):
    source = model(tmp_path, gru(h0="h", h="h1"), {"x": ["t", "n", 4], "h": [1, "n", 4]}, ["y", "h1"])
    result = checked(source, source, pairs(h="h1"), **STATEFUL)
    assert result.verified and all("on the whole sequence" in title for title in result.trials)
    assert "chunks of 3, 1 and 2" in result.trials[0]


def test_exposed_pairs_are_fed_back_and_not_scaled(tmp_path):
    inputs = {"x": ["t", 1, 4], "h": [1, 1, 4]}
    source = model(tmp_path, gru(h0="h", h="h1"), inputs, ["y", "h1"])
    assert checked(source, source, {"scale_values": "x[4]"}, expose_states=True, scale=4).verified
    assert not checked(source, source, {"scale_values": "x[4],h[4]"}, expose_states=True, scale=4).passed


@pytest.mark.parametrize("length", [1, 2, "t"])
def test_context_that_is_dropped_fails_at_any_length(tmp_path, length):
    nodes = [
        node("Transpose", "x", "nct", perm=[1, 2, 0]),
        node("Conv", "nct kernel", "filtered", pads=[2, 0]),
        node("Transpose", "filtered", "tnc", perm=[2, 0, 1]),
        *gru("tnc", h0="h", h="h1"),
    ]
    source = model(tmp_path, nodes, {"x": [length, 1, 4], "h": [1, 1, 4]}, ["y", "h1"])
    assert not checked(source, source, pairs(h="h1"), **STATEFUL).passed
    assert checked(source, source, pairs(h="h1"), **pairs(h="h1")).verified  # named pairs promise no more


@pytest.mark.parametrize(("length", "is_right"), [(3, True), ("t", False)])
def test_only_a_file_that_fixes_the_length_may_look_ahead_in_a_frame(tmp_path, length, is_right):
    nodes = [
        node("ReduceMean", "x", "mean", axes=[0]),
        node("Sub", "x mean", "centred"),
        *gru("centred", "y", "h", "h1"),
    ]
    source = model(tmp_path, nodes, {"x": [length, 1, 4], "h": [1, 1, 4]}, ["y", "h1"])
    result = checked(source, source, pairs(h="h1"), **STATEFUL)
    assert result.passed == result.verified == is_right


def test_states_that_are_crossed_fail(tmp_path):
    """Baked to one step, so that no whole sequence tells the pairs."""
    nodes = [node("Unsqueeze", "frame at0", "x"), *LSTM_STEP]
    inputs = {"frame": [1, 3], "h": [1, 1, 4], "c": [1, 1, 4]}
    source = model(tmp_path, nodes, inputs, ["y", "h1", "c1"], w=floats(1, 16, 3), r=floats(1, 16, 4))
    assert checked(source, source, pairs(h="h1", c="c1"), **STATEFUL).verified
    assert not checked(source, source, pairs(h="c1", c="h1"), **STATEFUL).passed
    assert "'c' is a state too" in checked(source, source, pairs(h="h1"), **STATEFUL).unchecked[0]


def test_a_step_that_does_not_show_its_state_is_not_verified(tmp_path):
    nodes = [node("MatMul", "h dense", "mixed"), node("Add", "x mixed", "sum"), node("Tanh", "sum", "y")]
    source = model(tmp_path, nodes, {"x": [1, 4], "h": [1, 4]})
    for state in "xh":
        assert not checked(source, source, pairs(**{state: "y"}), **STATEFUL).verified
    assert checked(source, source, pairs(h="y"), **pairs(h="y")).verified


def test_data_that_is_hidden_as_state_fails(tmp_path):
    source = model(tmp_path, [node("Add", "mic far", "x"), *gru()], {"mic": [3, 1, 4], "far": [3, 1, 4]})
    with pytest.raises(ConversionError, match="keeps 'mic' as state, but the source reads it as a sequence"):
        checked(source, source, pairs(mic="y"), **STATEFUL)


def test_lengths_count_each_chunk_and_other_inputs_stay(tmp_path):
    layer = onnx.helper.make_node("GRU", ["sum", "w", "r", "", "lengths", "h"], ["y", "h1"], hidden_size=4)
    inputs = {"x": ["t", "n", 4], "speaker": [4], "lengths": (onnx.TensorProto.INT32, ["n"]), "h": [1, "n", 4]}
    source = model(tmp_path, [node("Add", "x speaker", "sum"), layer], inputs, ["y", "h1"])
    result = checked(source, source, pairs(h="h1"), **STATEFUL)
    assert result.verified and "on the whole sequence" in result.trials[0]


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
def test_time_may_be_merged_with_the_batch(tmp_path, order):
    nodes = [
        *gru(y="steps", h0="h", h="h1"),
        node("Transpose", "steps", "z", perm=order),
        node("Reshape", "z rows", "y"),
    ]
    source = model(tmp_path, nodes, {"x": ["t", "n", 4], "h": [1, "n", 4]}, ["y", "h1"], rows=np.array([-1, 4]))
    assert checked(source, source, pairs(h="h1"), **STATEFUL).verified


def test_each_row_of_a_new_batch_is_a_stream(tmp_path):
    source, wide = (
        model(tmp_path / str(n), gru(h0="h", h="h1"), {"x": ["t", n, 4], "h": [1, n, 4]}, ["y", "h1"]) for n in (1, 3)
    )
    result = checked(source, wide, pairs(h="h1"), **STATEFUL)
    assert result.verified and "row by row, on the whole sequence" in result.trials[0]


def test_a_stream_that_the_source_cannot_take_whole_says_so(tmp_path):
    nodes = [node("Reshape", "x target", "same"), *gru("same")]
    source = model(tmp_path, nodes, {"x": [8, 1, 4]}, target=np.array([8, 1, 4]))
    result = checked(source, source, STATEFUL, **STATEFUL)
    assert result.passed and not result.verified and "calls after the first" in result.unchecked[0]


def test_a_cache_of_free_batch_does_not_start_empty(tmp_path):
    nodes = [node("Concat", "cache x", "y", axis=1), node("Slice", "y at1 at999 at1", "next")]
    source = model(tmp_path, nodes, {"x": ["n", 1], "cache": ["n", 3]}, ["y", "next"])
    assert checked(source, source, pairs(cache="next"), **STATEFUL).verified


@pytest.mark.parametrize("length", ["1", "4", "?"])
@pytest.mark.parametrize("output", ["y", "rows", "last"])
def test_chunks_add_up_to_a_length_that_the_file_holds(tmp_path, length, output):
    nodes = [
        node("Reshape", "x target", "same"),
        *gru("same", h="last"),
        node("Transpose", "y", "by_row", perm=[1, 0, 2]),
        node("Reshape", "by_row merged", "rows"),
    ]
    source = model(tmp_path, nodes, {"x": [8, 2, 4]}, [output], target=np.array([8, 2, 4]), merged=np.array([-1, 4]))
    resized = {"input": f"x[{length},2,4]"}
    result = checked(source, source, resized | STATEFUL, **resized, **STATEFUL)
    assert result.passed and "whole sequence of 8 steps" in result.trials[0]
    assert len(result.unchecked) == 1 and "more than 8 steps" in result.unchecked[0]
    assert not checked(source, source, resized, **resized, **STATEFUL).passed  # this IR forgets its state
