"""Whatever happens to a file, it converts or gets our own error."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mo_rnn import convert_model
from mo_rnn.errors import ConversionError, ModelError
from mo_rnn.extractors.tflite.loader import load_model

from .test_models import FIXTURES

NAMES = ["gru_loop", "stateful_gru", "unusual_fused_ops", "int8_lstm", "branches_and_variables", "weights_behind"]


@pytest.mark.parametrize("name", ["gru_loop", "weights_behind"])
@pytest.mark.parametrize("share", [0.01, 0.3, 0.6, 0.99])
def test_a_cut_off_download_is_called_truncated(name, share, tmp_path):
    content = (FIXTURES / f"{name}.tflite").read_bytes()
    (tmp_path / "model.tflite").write_bytes(content[: int(share * len(content))])
    with pytest.raises(ModelError, match=r"model\.tflite.*truncated"):
        convert_model(tmp_path / "model.tflite")


@pytest.mark.parametrize("file_name", ["MODEL.TFLITE", "modèle.bin"])
def test_a_model_is_recognised_under_any_name(file_name, tmp_path):
    (tmp_path / file_name).write_bytes((FIXTURES / "gru_loop.tflite").read_bytes())
    assert len(convert_model(tmp_path / file_name).layers) == 2


@settings(max_examples=400, derandomize=True, deadline=None)
@given(name=st.sampled_from(NAMES), random=st.randoms(use_true_random=True))
def test_the_loader_raises_only_our_errors(name, random, tmp_path_factory):
    content = bytearray((FIXTURES / f"{name}.tflite").read_bytes())
    for _ in range(random.randint(1, 6)):
        content[random.randrange(len(content))] = random.choice([0, 1, 2, 127, 255, random.randrange(256)])
    path = tmp_path_factory.mktemp("damaged") / "model.tflite"
    path.write_bytes(content)
    with contextlib.suppress(ConversionError):
        assert load_model(path, None).format == "tflite"
