"""Models given as bytes, arrays given as a dict, and how a model shows itself."""

import gc
import gzip
import io
import tempfile
import zipfile
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from mo_rnn import ConversionError, ModelError, OptionError, convert_model
from tests.helpers import floats

from .models import CAUSAL_GRU, ROOT, expected, model_of

FILES = [
    "examples/causal_gru.onnx",
    "tests/tf/fixtures/dynamic_rnn/model.pb",
    "tests/tf/fixtures/text/model.pbtxt",
    "tests/tflite/fixtures/gru_loop.tflite",
    "tests/keras/fixtures/keras-3.12.zip/attention.h5",
    "tests/keras/fixtures/keras-3.12.zip/attention.keras",
    "tests/pytorch/fixtures/torch-2.13.zip/weights.exported.pt2",
    "tests/pytorch/fixtures/torch-2.13.zip/weights.traced.pt",
]


def written(model, folder):
    xml = model.save(folder / "model.xml")
    return xml.read_bytes(), xml.with_suffix(".bin").read_bytes()


@pytest.mark.parametrize("name", FILES, ids=lambda name: name.rpartition("/")[2])
def test_bytes_give_the_same_ir_as_their_file(name, tmp_path):
    path = ROOT / name
    if path.parent.suffix == ".zip":
        with zipfile.ZipFile(path.parent) as archive:
            path = tmp_path / archive.extract(path.name, tmp_path)
    from_bytes, from_file = convert_model(path.read_bytes()), convert_model(path, model_name="model")
    assert written(from_bytes, tmp_path / "bytes") == written(from_file, tmp_path / "file")


def test_an_open_file_names_the_model_and_its_copy_lasts_as_long(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    with CAUSAL_GRU.open("rb") as file:
        model = convert_model(file)
    gc.collect()
    assert model.verify().verified
    assert model.save(tmp_path).name == "causal_gru.xml"
    del model
    gc.collect()
    assert not list((tmp_path / "temporary").glob("mo_rnn_*"))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (b"", ModelError, "^<bytes>: the file is empty"),
        (bytearray(b"no model"), ModelError, "^<bytes>: .*known format"),
        (io.BytesIO(CAUSAL_GRU.read_bytes()[:500]), ModelError, "^<bytes>: "),
        (gzip.compress(b"model", mtime=0), ModelError, "gzip"),
        (io.StringIO("text"), OptionError, "text mode"),
    ],
    ids=["empty", "unknown", "truncated", "compressed", "text"],
)
def test_bad_bytes_are_refused(source, error, message):
    with pytest.raises(error, match=message):
        convert_model(source)


def test_the_bytes_of_one_of_two_files_are_refused(tmp_path):
    with pytest.raises(ModelError, match=r"(?s)^<bytes>: .*model\.bin is missing.*give its path"):
        convert_model(convert_model(CAUSAL_GRU).save(tmp_path).read_bytes())


def test_verify_takes_a_dict(tmp_path):
    x = floats(1, 5, 3)
    (y,) = expected(CAUSAL_GRU, frames=x)
    model = convert_model(CAUSAL_GRU, verify_with={"frames": x, "gains": y})
    assert model.verify({"frames": x.tolist()}).verified
    assert model.verify({"frames": x, "gains": y + 1}).divergence.tensor == "gains"
    assert model.verify(model.save(tmp_path)).oracle == "the dict"
    np.savez(tmp_path / "wrong.npz", frames=x, gains=y + 1)
    assert not model.verify(tmp_path / "wrong.npz", xml=str(tmp_path / "causal_gru.xml")).passed
    with pytest.raises(ConversionError, match="differs from the dict"):
        convert_model(CAUSAL_GRU, verify_with={"frames": x, "gains": y + 1})


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "no array for the input 'frames'"),
        ({"frame": floats(1, 5, 3)}, "frames"),
        ({"frames": floats(1, 5, 2)}, r"is \[1, 5, 2\], but must be"),
        ({"frames": "text"}, "holds no numbers"),
        ({"frames": [[1], [1, 2]]}, "cannot read 'frames' as an array"),
        (floats(1, 5, 3), "must be a dict"),
    ],
)
def test_unfit_arrays_are_refused(arrays, message):
    with pytest.raises(OptionError, match=message):
        convert_model(CAUSAL_GRU).verify(arrays)


def test_a_model_shows_its_ports_and_layers():
    model = convert_model(CAUSAL_GRU, stateful=True, target="plain")
    rows = [["frames", "float32", "[?,?,3]"], ["gru/h", "float32", "[?,8]"], ["gru", "GRU", "8", "forward", "kernel"]]
    in_text = [line.split() for line in repr(model).splitlines()]
    in_html = [
        [cell.text for cell in row if cell.text] for row in ElementTree.fromstring(model._repr_html_()).iter("tr")
    ]
    assert all(row in in_text and row in in_html for row in rows)


def test_names_stay_text_and_long_lists_are_cut():
    name, others = '<b>"a" & $b$</b>\n\x1b', [f"y{number}" for number in range(60)]
    outputs = ", ".join(f"float[2] {output}" for output in others)
    source = model_of(f"(float[2] x) => ({outputs})", " ".join(f"{output} = Relu(x)" for output in others))
    source.graph.input[0].name = name
    for node in source.graph.node:
        node.CopyFrom(onnx.helper.make_node("Relu", [name], node.output))
    model = convert_model(source, model_name="<i>")
    texts = list(ElementTree.fromstring(model._repr_html_()).itertext())
    for text in ('mo_rnn.Model "<i>"', r'<b>"a" & $b$</b>\n\x1b', "and 10 more"):
        assert text in texts and text in repr(model)
