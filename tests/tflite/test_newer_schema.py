"""Fields that are newer than the TensorFlow that made the fixtures, in a file written slot by slot."""

import flatbuffers
import numpy as np
import pytest

from mo_rnn import convert_model
from mo_rnn.errors import ModelError, UnsupportedError
from tests.helpers import compile_ir, floats, run

WEIGHTS = floats(2, 3)
FULLY_CONNECTED = 9


def table(builder, slots):
    """A slot holds a NumPy number or vector, a text, a table as a dict, or a list of tables."""
    offsets = {slot: child(builder, value) for slot, value in slots.items() if not isinstance(value, np.generic)}
    builder.StartObject(max(slots, default=0) + 1)
    for slot, value in slots.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{value.dtype.name.capitalize()}Slot")(slot, value.item(), 0)
    return builder.EndObject()


def child(builder, value):
    if isinstance(value, dict):
        return table(builder, value)
    if not isinstance(value, list):
        return builder.CreateString(value) if isinstance(value, str) else builder.CreateNumpyVector(value)
    tables = [table(builder, item) for item in value]
    builder.StartVector(4, len(tables), 4)
    for offset in reversed(tables):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def dense_model(folder, weights_file="weights.data", options=None):
    """y = x W', with W in an external file."""
    identifier = np.uint32(2**31)
    tensors = [{0: np.int32([1, 3]), 3: "x"}, {0: np.int32([2, 3]), 10: identifier}, {3: "y"}]
    operator = {1: np.int32([0, 1]), 2: np.int32([2]), 4: options or {}}
    model = {
        1: [{3: np.int32(FULLY_CONNECTED)}],
        2: [{0: tensors, 1: np.int32([0]), 2: np.int32([2]), 3: [operator]}],
        8: [{0: weights_file}],
        9: [{0: identifier, 2: np.uint64(64), 3: np.uint64(WEIGHTS.nbytes)}],
    }
    builder = flatbuffers.Builder()
    builder.Finish(table(builder, model), b"TFL3")
    (folder / "weights.data").write_bytes(bytes(64) + WEIGHTS.tobytes())
    (folder / "model.tflite").write_bytes(builder.Output())
    return folder / "model.tflite"


def test_weights_in_an_external_file(tmp_path):
    compiled = compile_ir(convert_model(dense_model(tmp_path)).save(tmp_path / "ir.xml"))
    np.testing.assert_allclose(run(compiled, floats(1, 3))[0], floats(1, 3) @ WEIGHTS.T, atol=1e-6)


@pytest.mark.parametrize(("name", "cause"), [("lost.data", "lost.data is missing"), ("../weights.data", "outside")])
def test_an_external_file_must_be_in_the_folder(name, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        convert_model(dense_model(tmp_path, name))


def test_an_unknown_option_is_refused(tmp_path):
    with pytest.raises(UnsupportedError, match="option 7"):
        convert_model(dense_model(tmp_path, options={7: np.int32(1)}))
