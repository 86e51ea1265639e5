"""Runs what the README and the docs show, page by page, in a folder that holds the examples.

A `mo_rnn` command about a file that the reader is to bring is only parsed. The plugin guide has a test of its own.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from mo_rnn import cli
from mo_rnn.cli import flags

from .models import ROOT, python

WALKTHROUGH = ROOT / "docs" / "walkthrough.md"
TESTED_APART = (ROOT / "docs" / "plugins.md", WALKTHROUGH)
PAGES = [page for page in (*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))) if page not in TESTED_APART]
MODEL_ENDINGS = (".onnx", ".pb", ".pbtxt", ".meta", ".h5", ".keras", ".tflite", ".params", ".json", ".xml", ".npz", "/")


def blocks(page, languages="sh|bash|console|python"):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def is_runnable(arguments):
    read = [
        word for flag, word in zip(["", *arguments], arguments) if not flag.startswith(("-o", "--output", "--dump"))
    ]
    return all(Path(word).exists() for word in read if word.endswith(MODEL_ENDINGS) and not word.startswith("-"))


def run_command(words):
    program, *arguments = words
    if words[:2] == ["python", "mo_rnn.py"]:
        run_command(["mo_rnn", *arguments[1:]])
    elif Path(program).name == "mo_rnn" and is_runnable(arguments):
        compares = arguments[0] == "inspect" and sum(word.endswith(".xml") for word in arguments) == 2
        assert cli.main(arguments) == int(compares), words  # a comparison that finds differences exits with 1
    elif Path(program).name == "mo_rnn" and arguments[0] != "inspect":
        flags.parser().parse_args(arguments)
    elif program == "python" and arguments[0].startswith("examples/"):
        python(*arguments, check=True)


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def run_page(page):
    namespace = {}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        else:
            text = text.replace("\\\n", " ")
            if language == "console":
                text = "\n".join(re.findall(r"^\$ (.*)", text, re.MULTILINE))
            for command in re.split(r"\n|&&", text):
                if words := shlex.split(command, comments=True):
                    run_command(words)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_pages_commands_and_code_run(page, beside_the_examples):
    run_page(page)


def test_the_walkthrough_runs_and_prints_what_it_shows(beside_the_examples, capsys):
    run_page(WALKTHROUGH)

    printed = capsys.readouterr().out
    for _, text in blocks(WALKTHROUGH, "text"):
        for shown in filter(None, map(str.strip, text.split("..."))):
            assert shown in printed
            printed = printed.partition(shown)[2]
    assert Path("ir/int8.bin").stat().st_size < 0.3 * Path("ir/frame.bin").stat().st_size


def test_every_flag_in_the_help_is_documented():
    text = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    shown = set(re.findall(r"--\w+", flags.parser().format_help())) - {"--version", "--extension"}
    assert not {flag for flag in shown if flag not in text}
