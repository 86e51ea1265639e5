"""Loads the plugins that the user names or has installed. No other place is searched."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.util
import itertools
import os
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from ..errors import OptionError, PluginError
from .declarations import Entry, declared, entries_of, latest_entries
from .faults import failed_to_load

ENTRY_POINT_GROUP = "mo_rnn.plugins"

Extension: TypeAlias = str | os.PathLike[str] | ModuleType | Callable[..., Any]

_serials = itertools.count()
_SKIPPED_MODULES = ("setup", "conftest", "tests", "__main__")


class Plugin(NamedTuple):
    name: str  # as the user knows it
    package: str  # empty for the functions that were passed one by one
    entries: list[Entry]


def load_extensions(extensions: Iterable[Extension]) -> list[Plugin]:
    """Each file, folder and module is one plugin. All functions together are one more."""
    plugins: list[Plugin] = []
    functions = []
    for extension in dict.fromkeys(extensions):
        if callable(extension):
            functions.append(extension)
            continue
        plugin = _load_module(extension) if isinstance(extension, ModuleType) else _load_path(Path(extension))
        if not plugin.entries:
            raise PluginError(
                f"the extension {plugin.name} declares nothing", hint="Use the decorators of mo_rnn.plugin."
            )
        plugins.append(plugin)
    if functions:
        plugins.append(Plugin("functions", "", [entry for function in functions for entry in _declared_by(function)]))
    return plugins


def _declared_by(function: Callable[..., Any]) -> list[Entry]:
    if entries := entries_of(function):
        return entries
    name = getattr(function, "__name__", repr(function))
    if isinstance(function, type):
        hint = "An op or a cell kind needs no loading. Pass the extractors and replacers that use it."
    else:
        hint = "Put a decorator of mo_rnn.plugin, such as @extractor, above all other decorators of the function."
    raise PluginError(f"the extension {name} declares nothing", hint=hint)


def _load_module(module: ModuleType) -> Plugin:
    return _import_plugin(module.__name__, module.__name__, latest_entries)


def _load_path(path: Path) -> Plugin:
    """Imports a file or a folder afresh. It gets a module name of its own, so it collides with no other module."""
    package = f"_mo_rnn_extension_{next(_serials)}"
    spec = _module_spec(package, path)
    sys.modules[package] = module = importlib.util.module_from_spec(spec)
    with failed_to_load(str(path), package):
        if spec.origin and spec.loader:
            spec.loader.exec_module(module)
    return _import_plugin(str(path), package)


def _module_spec(package: str, path: Path) -> importlib.machinery.ModuleSpec:
    if not path.exists():
        raise OptionError(f"the extension {path} does not exist")
    if not path.is_dir() and path.suffix.lower() != ".py":
        raise OptionError(f"the extension {path} is neither a Python file nor a folder")
    file = str(path.absolute() / "__init__.py" if path.is_dir() else path.absolute())
    loader = importlib.machinery.SourceFileLoader(package, file) if os.path.isfile(file) else None
    spec = importlib.machinery.ModuleSpec(package, loader, origin=file if loader else None)
    spec.has_location = loader is not None
    spec.submodule_search_locations = [str(path.absolute())] if path.is_dir() else None
    return spec


def installed_plugins() -> list[Plugin]:
    """The plugins that installed packages name in their entry points."""
    modules: dict[str, str] = {}
    for folder in _distributions_with_plugins():
        from importlib.metadata import PathDistribution  # slow to import, so only once there is a plugin

        for point in PathDistribution(Path(folder)).entry_points.select(group=ENTRY_POINT_GROUP):
            modules.setdefault(point.name, point.module)
    return [_import_plugin(name, module) for name, module in sorted(modules.items())]


def _distributions_with_plugins() -> Iterator[str]:
    """The metadata folders that mention our entry points. The current folder is skipped, even if it is on the path."""
    for site in sys.path:
        if os.path.isdir(site) and os.access(site, os.R_OK) and not os.path.samefile(site, os.curdir):
            for name in sorted(name for name in os.listdir(site) if name.endswith((".dist-info", ".egg-info"))):
                with contextlib.suppress(OSError), open(os.path.join(site, name, "entry_points.txt"), "rb") as file:
                    if ENTRY_POINT_GROUP.encode() in file.read():
                        yield os.path.join(site, name)


def _import_plugin(name: str, package: str, entries_in: Callable[[str], list[Entry]] = declared.__getitem__) -> Plugin:
    """Imports all modules of `package`, and collects the entries in each."""
    with failed_to_load(name, package):
        for module in submodules(package):
            importlib.import_module(module)
    modules = sorted(module for module in declared if f"{module}.".startswith(f"{package}."))
    return Plugin(name, package, [entry for module in modules for entry in entries_in(module)])


@functools.cache
def submodules(package: str, deep: bool = True) -> list[str]:
    """The names of a package's modules, without its tests and scripts."""
    names = []
    module = sys.modules.get(package) or importlib.import_module(package)
    for found in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if found.name not in _SKIPPED_MODULES and not found.name.startswith("test_"):
            name = f"{package}.{found.name}"
            names += [name, *(submodules(name) if found.ispkg and deep else [])]
    return names
