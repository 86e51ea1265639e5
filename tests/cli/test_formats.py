"""What holds for a model of each format. The front ends' own tests check these fixtures against their frameworks."""

import zipfile

import numpy as np
import pytest

from mo_rnn import cli, convert_model
from tests.helpers import assert_close, floats

from .models import CAUSAL_GRU, ROOT, answer, modules_of, request

# The file, perhaps within an archive; its input; the time axis; and the libraries that reading it needs.
FORMATS = {
    "onnx": (CAUSAL_GRU, None, "[?,?,3]", 1, {"google.protobuf"}),
    "tf": ("tests/tf/fixtures/text/model.pbtxt", None, "[?,?,4]", 0, {"google.protobuf"}),
    "keras": ("layer_shared_with_nested_model.keras", "tests/keras/fixtures/keras-3.16.zip", "[?,?,3]", 1, {"h5py"}),
    "mxnet": ("foreach_from_zero_state-0000.params", "tests/mxnet/fixtures/mxnet-1.9.zip", "[?,?,3]", 0, set()),
    "tflite": ("tests/tflite/fixtures/weights_behind.tflite", None, "[?,?,3]", 1, {"flatbuffers"}),
}
LIBRARIES = {"google.protobuf", "h5py", "flatbuffers", "onnx", "tflite", "ml_dtypes", "openvino", "onnxruntime"}
SLOW_IMPORTS = {"xml.sax.saxutils", "mo_rnn.verify", "numpy.ma"}


def model_file(format, folder):
    name, archive, *_ = FORMATS[format]
    if not archive:
        return ROOT / name
    with zipfile.ZipFile(ROOT / archive) as fixtures:
        fixtures.extractall(folder)
    return folder / name


@pytest.mark.parametrize("format", FORMATS)
def test_uneven_chunks_equal_the_whole_before_and_after_a_reset(format, tmp_path):
    path, (shape, time) = model_file(format, tmp_path), FORMATS[format][2:4]
    whole, stream = convert_model(path, input=shape), request(convert_model(path, input=shape, stateful=True))
    for batch in (2, 3):
        x = floats(batch, 12, whole.inputs[0].shape[2]).swapaxes(time, 1)
        chunks = [stream.infer([chunk.copy()])[0] for chunk in np.split(x, [1, 3, 8], time)]
        assert_close([np.concatenate(chunks, time)], answer(whole, x.copy())[:1])
        stream.reset_state()


@pytest.mark.parametrize("format", FORMATS)
def test_a_conversion_imports_only_what_its_format_needs(format, tmp_path):
    modules = modules_of(model_file(format, tmp_path), "--input", FORMATS[format][2], "-o", tmp_path)
    assert modules & LIBRARIES <= FORMATS[format][4]
    assert not modules & SLOW_IMPORTS
    assert {
        name.split(".")[2] for name in modules if name.startswith("mo_rnn.extractors.") and name.count(".") > 2
    } == {format}


def test_tensorflow_flags_name_the_model_and_the_ir(tmp_path):
    fixtures, folder = ROOT / "tests" / "tf" / "fixtures", ["-o", str(tmp_path)]
    assert cli.main(["--saved_model_dir", str(fixtures / "keras"), "--saved_model_tags", "serve", *folder]) == 0
    assert cli.main([str(fixtures / "keras"), "--signature", "serving_default", *folder]) == 0
    assert cli.main(["--input_meta_graph", str(fixtures / "cudnn_checkpoint" / "model.ckpt.meta"), *folder]) == 0
    assert cli.main(["-m", str(fixtures / "text" / "model.pbtxt"), "--input_model_is_text", *folder]) == 0
    assert sorted(path.stem for path in tmp_path.glob("*.xml")) == ["keras", "model", "model.ckpt", "saved_model"]
