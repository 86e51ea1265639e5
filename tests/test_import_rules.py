"""Imports go down only, the built-in plugins use what any plugin can, and a replacer's folder is its phase."""

import ast
import importlib
from pathlib import Path

import pytest

from mo_rnn.registration.declarations import PHASES, declared
from mo_rnn.registration.extensions import submodules

ROOT = Path(__file__).parent.parent
PLUGIN_FOLDERS = ("extractors", "replacers", "ir")
LAYERS = (
    "__version__ errors record terminal runtimes options registration types ops graph library analysis source adapt "
    "summary display asked_forms pipeline plugin testing verify tuning int8 api stream cli __init__"
).split()


def imported_by(path):
    """Each imported name in full, also those in functions and those for type checkers."""
    package = ("mo_rnn", *path.relative_to(ROOT).parts[path.is_relative_to(ROOT / "mo_rnn") : -1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((tuple(alias.name.split(".")), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = (*base, *filter(None, (node.module or "").split(".")))
            yield from (((*module, alias.name), node.level > 0) for alias in node.names)


def imports_under(folder):
    return [(path, *found) for path in (ROOT / folder).rglob("*.py") for found in imported_by(path)]


def test_the_framework_imports_only_lower_layers():
    for path, name, _ in imports_under("mo_rnn"):
        assert name[0] not in PLUGIN_FOLDERS, (path, name)
        if name[0] == "mo_rnn":
            own = path.relative_to(ROOT).parts[1].removesuffix(".py")
            assert name[1] in LAYERS[: LAYERS.index(own) + 1], (path, name)


@pytest.mark.parametrize("folder", PLUGIN_FOLDERS)
def test_a_built_in_plugin_imports_only_itself_and_the_plugin_module(folder):
    for path, name, is_relative in imports_under(folder):
        assert name[0] not in PLUGIN_FOLDERS, (path, name)
        if name[0] == "mo_rnn":
            assert name[1] == (folder if is_relative else "plugin"), (path, name)


def test_front_ends_do_not_import_each_other():
    for path, name, is_relative in imports_under("extractors"):
        assert not is_relative or name[2] == path.relative_to(ROOT).parts[1], (path, name)


@pytest.mark.parametrize(
    ("folder", "order"), [("replacers", ("cleanup", *PHASES)), ("ir", ("write", "extract", "inspect"))]
)
def test_subpackages_import_only_earlier_ones(folder, order):
    for path, name, is_relative in imports_under(folder):
        own = path.relative_to(ROOT).parts[1]
        if is_relative and name[2] in order and path != ROOT / folder / "__init__.py":
            assert own in order[order.index(name[2]) :], (path, name)


def test_a_replacer_lies_in_the_folder_of_its_phase_and_is_listed_there():
    for name in submodules("mo_rnn.replacers"):
        module, phases = importlib.import_module(name), {}
        for entry in declared.get(name, ()):
            phases.setdefault(entry.name, []).append(entry.phase)
            assert module in importlib.import_module(f"mo_rnn.replacers.{entry.phase}").ORDER, entry
        for replacer, own in phases.items():
            assert name.split(".")[2] == ("cleanup" if len(own) > 1 else own[0]), replacer
