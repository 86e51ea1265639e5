"""Plugins that are passed as functions, as in a notebook."""

import sys
import types
import warnings

import pytest

import mo_rnn
from mo_rnn.registration.declarations import declared
from tests.helpers import assert_close, floats, run

from .models import compiled, node, save_model

X = floats(3, 4)
EXTRACTOR = '@extractor("onnx", "com.example::Scale")\ndef scale(b, x): return {} * x'
REPLACER = '@replacer(ops.Relu, phase="{}")\ndef swap(b, node): return {} * node.inputs[0]'


@pytest.fixture
def cell(monkeypatch):
    """Runs code in a fresh main module, as a notebook runs a cell, and returns that module."""
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    monkeypatch.setitem(declared, "__main__", [])

    def run_cell(code):
        exec(compile(code, "<cell>", "exec"), vars(main))
        return main

    run_cell("from mo_rnn.plugin import *")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "this conversion does not use")
        yield run_cell


@pytest.fixture
def custom(tmp_path):
    return save_model(tmp_path, [node("com.example::Scale", "x", "y")])


@pytest.mark.parametrize("as_module", [False, True])
def test_the_last_run_of_a_cell_counts(cell, tmp_path, as_module):
    source = save_model(tmp_path, [node("com.example::Scale", "x", "a"), node("Relu", "a", "y")])
    for factor, phase in ((2, "front"), (3, "back")):
        main = cell(EXTRACTOR.format(factor) + "\n" + REPLACER.format(phase, factor))
        extensions = main if as_module else [main.scale, main.swap]
        assert_close(run(compiled(source, extensions=extensions), X), [factor**2 * X])


def test_a_corrected_cell_leaves_no_warning(cell, custom):
    cell(EXTRACTOR.format(2).replace("Scale", "Scael") + "\n" + REPLACER.format("back", 1))
    main = cell(EXTRACTOR.format(2) + "\ndel swap")
    assert_close(run(compiled(custom, extensions=main.scale), X), [2 * X])


def test_a_plugin_that_is_not_passed_is_warned_of(cell, tmp_path):
    source, old = save_model(tmp_path, [node("Relu", "x", "y")]), cell(REPLACER.format("back", 2)).swap
    cell(REPLACER.format("back", 3))
    for extensions in (None, [old]):
        with pytest.warns(UserWarning, match="does not use the replacer 'swap'. Add swap to") as caught:
            mo_rnn.convert_model(source, extensions=extensions)
        assert caught[0].filename == __file__
    assert_close(run(compiled(source, extensions=[]), X), [X.clip(0)])


def test_a_table_is_passed_with_its_module(cell, custom):
    main = cell('extractor_table("onnx", {"com.example::Scale": ops.Negative()})')
    with pytest.warns(UserWarning, match=r"sys\.modules\['__main__'\]"), pytest.raises(mo_rnn.UnsupportedError):
        mo_rnn.convert_model(custom)
    assert_close(run(compiled(custom, extensions=[main]), X), [-X])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("passed = [lambda b, x: x]", "declares nothing"),
        ("class Own(ops.Op): pass\npassed = [Own]", "needs no loading"),
        ("import json\npassed = [json]", "json declares nothing"),
        (f"{EXTRACTOR.format(2)}\nold = scale\n{EXTRACTOR.format(3)}\npassed = [old, scale]", "declared twice"),
        (EXTRACTOR.format("1 / 0") + "\npassed = [scale]", "<cell>:2 failed: ZeroDivisionError"),
    ],
)
def test_what_cannot_be_used_is_refused(cell, custom, code, message):
    with pytest.raises(mo_rnn.PluginError, match=message):
        mo_rnn.convert_model(custom, extensions=cell(code).passed)
