"""The framework imports no plugin, and plugins import only the framework."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PLUGIN_FOLDERS = ("extractors", "replacers", "ir")


def imported_by(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((tuple(alias.name.split(".")), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = (*base, *filter(None, (node.module or "").split(".")))
            yield from (((*module, alias.name), node.level > 0) for alias in node.names)


@pytest.mark.parametrize("folder", ["mo_rnn", *PLUGIN_FOLDERS])
def test_a_folder_reaches_no_plugin_folder_but_itself(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for name, is_relative in imported_by(path):
            assert name[0] == folder if is_relative else name[0] not in PLUGIN_FOLDERS, (path, name)
            assert not (name[0] == "mo_rnn" and name[1:2] and name[1] in PLUGIN_FOLDERS), (path, name)


def test_front_ends_do_not_import_each_other():
    for path in (ROOT / "extractors").glob("*/**/*.py"):
        own = path.relative_to(ROOT).parts[:2]
        assert all(name[:2] == own for name, is_relative in imported_by(path) if is_relative), path
