"""The decorators that declare plugins, and the registry that finds them. Built-ins use nothing else."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .errors import OptionError, PluginError

Function = TypeVar("Function", bound=Callable[..., Any])

PHASES = ("front", "middle", "layout", "deploy", "back", "legalize")


class FrontEnd(NamedTuple):
    format: str
    recognises: Callable[[Path], bool]
    function: Callable[..., Any]


class Extractor(NamedTuple):
    format: str
    op_type: str
    since: int
    function: Callable[..., Any]


class Replacer(NamedTuple):
    roots: tuple[type, ...]
    phase: str
    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return self.function.__name__


class Emitter(NamedTuple):
    name: str
    function: Callable[..., Any]


Entry = FrontEnd | Extractor | Replacer | Emitter
AnyEntry = TypeVar("AnyEntry", FrontEnd, Extractor, Replacer, Emitter)

# Declaring changes no conversion by itself: a `Registry` chooses the modules whose entries count.
_declared: dict[str, list[Entry]] = {}


def _declare(entries: Callable[[Function], Iterable[Entry]]) -> Callable[[Function], Function]:
    module = sys._getframe(2).f_globals["__name__"]

    def decorate(function: Function) -> Function:
        _declared.setdefault(module, []).extend(entries(function))
        return function

    return decorate


def front_end(format: str, *, recognises: Callable[[Path], bool]) -> Callable[[Function], Function]:
    """Declares `load(path, options) -> SourceModel` for the files that `recognises` accepts."""
    return _declare(lambda function: [FrontEnd(format, recognises, function)])


def extractor(format: str, *op_types: str, since: int = 0) -> Callable[[Function], Function]:
    """Declares `extract(b, *inputs, **attributes)`, which returns the op's output, or a tuple or list of them.

    An attribute that the signature lacks is an error. A keyword `node` gets the `SourceNode`. The newest extractor
    whose `since` is not above the node's version is used.
    """
    return _declare(lambda function: [Extractor(format, op_type, since, function) for op_type in op_types])


def replacer(*roots: type, phase: str | tuple[str, ...]) -> Callable[[Function], Function]:
    """Declares `replace(b, node)` for the nodes whose op is one of `roots`.

    It returns the node's new output or outputs, a dict from any old values to new ones, a `Declined`, or None.
    With the root `Graph` it is `rewrite(graph, options)`: it runs once, as the phase begins, and may return a
    new graph.
    """
    phases = (phase,) if isinstance(phase, str) else phase
    if unknown := [name for name in phases if name not in PHASES]:
        raise PluginError(f"there is no phase {unknown[0]!r}; the phases are {', '.join(PHASES)}")
    return _declare(lambda function: [Replacer(roots, name, function) for name in phases])


def emitter(name: str) -> Callable[[Function], Function]:
    """Declares `emit(graph, path, options)`, which writes the finished graph."""
    return _declare(lambda function: [Emitter(name, function)])


class Registry:
    """The plugins of one conversion. A built-in module is imported only when it is asked for."""

    def front_ends(self) -> list[FrontEnd]:
        return _entries(FrontEnd, _submodules("mo_rnn.extractors", deep=False))

    def front_end(self, path: Path, format: str | None = None) -> FrontEnd | None:
        front_ends = self.front_ends()
        if format and all(entry.format != format for entry in front_ends):
            raise OptionError(
                f"unknown framework {format!r}; choose from {', '.join(entry.format for entry in front_ends)}"
            )
        return next(
            (entry for entry in front_ends if (entry.format == format if format else entry.recognises(path))), None
        )

    def extractors(self, format: str) -> dict[str, list[Extractor]]:
        """For each op type its extractors, newest first."""
        table: dict[str, list[Extractor]] = {}
        for entry in sorted(_entries(Extractor, _submodules(f"mo_rnn.extractors.{format}")), key=lambda e: -e.since):
            table.setdefault(entry.op_type, []).append(entry)
        return table

    def replacers(self) -> list[Replacer]:
        return _entries(Replacer, _submodules("mo_rnn.replacers"))

    def emitter(self, name: str = "ir") -> Emitter:
        return next(entry for entry in _entries(Emitter, ["mo_rnn.ir.emitter"]) if entry.name == name)


def _submodules(package: str, deep: bool = True) -> list[str]:
    names = []
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        names += [module.name, *(_submodules(module.name) if module.ispkg and deep else [])]
    return names


def _entries(kind: type[AnyEntry], modules: list[str]) -> list[AnyEntry]:
    for module in modules:
        importlib.import_module(module)
    return [entry for module in modules for entry in _declared.get(module, ()) if isinstance(entry, kind)]
