import re

import numpy as np
import openvino as ov
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mo_rnn import ir
from mo_rnn.errors import ModelError
from tests.helpers import assert_close, compile_ir, floats, run

from .fuzz import inspect_or_refuse
from .sample import DATA, DECAY, RELEASED, W, edited, sample_outputs, write_sample

XML = RELEASED.read_text("utf-8")
BOMB = '<!DOCTYPE net [<!ENTITY a "aaaaaaaa"><!ENTITY b "&a;&a;&a;&a;">]><net version="11" name="&b;"/>'
OUTSIDE = '<!DOCTYPE net [<!ENTITY a SYSTEM "m.bin">]><net version="11">&a;</net>'
NESTED = '<layers><layer id="0" type="Loop"><body>' * 500 + "</body></layer></layers>" * 500


@pytest.mark.parametrize("xml", sorted(DATA.glob("sample-*.xml")), ids=lambda path: path.stem)
def test_what_an_earlier_release_wrote_opens_whole(tmp_path, xml):
    model, x = ir.read(xml), floats(4, 2, 3)
    assert len(model.layers) == xml.read_text("utf-8").count("<layer ")
    assert ir.check(model) == []
    assert np.array_equal(model.array(model.layer("encoder").producer(3))[0], W)
    assert any(np.array_equal(model.array(node), DECAY) for node in model.layers if node.type == "Const")
    model.save(tmp_path / "m.xml")
    assert_close(run(compile_ir(tmp_path / "m.xml"), x, np.array(True)), sample_outputs(x, True))


def test_reading_and_writing_gives_the_same_bytes(tmp_path):
    ir.read(write_sample(tmp_path / "first.xml")).save(tmp_path / "second.xml")
    for suffix in ("xml", "bin"):
        assert (tmp_path / f"first.{suffix}").read_bytes() == (tmp_path / f"second.{suffix}").read_bytes()


@pytest.mark.parametrize("version", [10, 11])
def test_what_openvino_writes_is_read_and_written_again(tmp_path, version):
    ov.serialize(ov.Core().read_model(RELEASED), tmp_path / "saved.xml", tmp_path / "saved.bin")
    theirs = ir.read(edited(tmp_path, 'version="11"', f'version="{version}"', tmp_path / "saved.xml"))
    summary, ours = ir.summarise(theirs), ir.summarise(ir.read(RELEASED))
    assert summary["version"] == version
    for key in ("inputs", "outputs", "states", "recurrent_layers", "ops", "problems"):
        assert summary[key] == ours[key]
    theirs.save(tmp_path / "again.xml")
    x = floats(4, 2, 3)
    assert_close(run(compile_ir(tmp_path / "again.xml"), x, np.array(False)), sample_outputs(x, False))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_a_windows_editor_saves_it_reads_the_same(tmp_path, encoding):
    text = XML.replace("utf-8", encoding.removesuffix("-sig"))
    (tmp_path / "M.XML").write_text(text, encoding, newline="\r\n")
    (tmp_path / "M.BIN").write_bytes(RELEASED.with_suffix(".bin").read_bytes())
    assert ir.summarise(ir.read(tmp_path / "M.XML")) == ir.summarise(ir.read(RELEASED))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (XML[: len(XML) // 2], "damaged or truncated"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("<!DOCTYPE html><html><body>404</body></html>", "HTML page"),
        ("<annotation/>", "its root is <annotation>"),
        ('<net version="7"/>', "version 7"),
        ('<?xml version="1.0" encoding="klingon"?><net/>', "unknown encoding"),
        (BOMB, "declares entities"),
        (OUTSIDE, "declares entities"),
        (f'<net version="11">{NESTED}</net>', "nested more than 64 deep"),
        (XML.replace('<layer id="0"', '<layer id="first"', 1), "layer \"x\": an element <layer> has the id 'first'"),
        (XML.replace(" to-port=", " to=", 1), "lacks its 'to-port'"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    (tmp_path / "m.xml").write_text(text, "utf-8")
    with pytest.raises(ModelError, match=rf"m\.xml: .*{re.escape(cause)}"):
        ir.read(tmp_path / "m.xml")


_PARTS = [match.span() for match in re.finditer(r'(?<==")[^"]*(?=")|<(port|edge|data|input|output) .*', XML)]
_WORDS = ["", "0", "1", "-1", "?", "9" * 19, "9" * 5000, "u4", "bf16", "Const", "Result", "LSTMCell", "TensorIterator"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(_PARTS), st.sampled_from(_WORDS), min_size=3, max_size=12))
def test_any_damage_gives_a_report_or_our_error(edits):
    text = XML
    for (start, end), word in sorted(edits.items(), reverse=True):
        text = text[:start] + word + text[end:]
    inspect_or_refuse(text.encode())
