"""The plugins of one conversion: the built-in ones, the installed ones, and those that the user names."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from ..errors import OptionError, PluginError
from ..options import Options
from .declarations import PHASES, Emitter, Entry, Extractor, FrontEnd, Replacer, Runtime, declared, purpose
from .extensions import Extension, Plugin, installed_plugins, load_extensions, submodules
from .faults import blamed_on, place_of

AnyEntry = TypeVar("AnyEntry", FrontEnd, Extractor, Replacer, Emitter, Runtime)


class Registry:
    """Looks up the front ends, extractors, replacers, runtimes and emitters of one conversion.

    A built-in module is imported only when its entries are needed. The entries of other plugins come before the
    built-in ones. `disabled` names the replacers to leave out.
    """

    def __init__(self, extensions: Iterable[Extension] = (), disabled: Iterable[str] = ()) -> None:
        plugins = [*load_extensions(extensions), *installed_plugins()]
        self.plugins: list[Plugin] = list({plugin.package: plugin for plugin in plugins}.values())
        self.disabled = tuple(disabled)
        for plugin in self.plugins:
            _check_no_repeats(plugin)
        self._check_formats()
        if self.disabled:
            self.replacers()  # refuses an unknown name before any work is done

    def front_ends(self) -> list[FrontEnd]:
        return self._entries(FrontEnd, list(_built_in_front_ends().values()))

    def front_end(self, path: Path, format: str | None = None) -> FrontEnd | None:
        """The front end of `format`. Without a format, the first one that recognises `path`."""
        front_ends = {entry.format: entry for entry in self.front_ends()}
        if format:
            return _chosen("framework", format, front_ends)
        for entry in front_ends.values():
            with blamed_on(entry.recognises):
                if entry.recognises(path):
                    return entry
        return None

    def extractors(self, format: str) -> dict[str, list[Extractor]]:
        """The extractors of each op type. Those that override come first, and then those for newer versions."""
        table: dict[str, list[Extractor]] = {}
        entries = self._entries(Extractor, _modules_of_format(format))
        for entry in sorted(entries, key=lambda entry: (not entry.override, -entry.since)):
            if entry.format == format:
                table.setdefault(entry.op_type, []).append(entry)
        return table

    def runtimes(self, format: str) -> list[Runtime]:
        return [entry for entry in self._entries(Runtime, _modules_of_format(format)) if entry.format == format]

    def replacers(self) -> list[Replacer]:
        """The replacers that are not disabled. Within a phase, they are listed in the order in which they are tried."""
        built_in = [
            entry
            for phase in PHASES
            for module in _package_of_phase(phase).ORDER
            for entry in declared[module.__name__]
            if isinstance(entry, Replacer) and entry.phase == phase
        ]
        entries = self._with_plugins(Replacer, built_in)
        for name in self.disabled:
            _chosen("replacer", name, {entry.name: entry for entry in entries})
        return [entry for entry in entries if entry.name not in self.disabled]

    def unfinished(self, phase: str) -> Callable[[Any], bool]:
        """A test that is true of a node that must not be left after `phase`."""
        return _package_of_phase(phase).unfinished

    def emitter(self, name: str = "ir") -> Emitter:
        return _chosen(
            "emitter", name, {entry.name: entry for entry in self._entries(Emitter, ["mo_rnn.ir.write.emitter"])}
        )

    def emit(self, graph: Any, path: Path, options: Options, progress: Any = None) -> Any:
        """Runs the emitter that `options` names. It gets `progress` if it has a parameter of that name."""
        function = self.emitter(options.emitter).function
        keywords = {"progress": progress} if "progress" in inspect.signature(function).parameters else {}
        with blamed_on(function):
            return function(graph, path, options, **keywords)

    def provider(self, entry: Entry) -> str:
        """The name of the plugin that declares `entry`."""
        return next((plugin.name for plugin in self.plugins if entry in plugin.entries), "built-in")

    def _entries(self, kind: type[AnyEntry], built_in_modules: list[str]) -> list[AnyEntry]:
        for module in built_in_modules:
            importlib.import_module(module)
        return self._with_plugins(kind, [entry for module in built_in_modules for entry in declared.get(module, ())])

    def _with_plugins(self, kind: type[AnyEntry], built_in: Sequence[Entry]) -> list[AnyEntry]:
        sources = [*(plugin.entries for plugin in self.plugins), built_in]
        return _without_overridden([[entry for entry in source if isinstance(entry, kind)] for source in sources])

    def _check_formats(self) -> None:
        """Refuses an extractor or a runtime for an unknown format, since it would never be used."""
        for entry in (entry for plugin in self.plugins for entry in plugin.entries):
            if isinstance(entry, Extractor | Runtime):
                formats = [front_end.format for front_end in self.front_ends()]
                if entry.format not in formats:
                    raise PluginError(
                        f"{place_of(entry.function)}: there is no format {entry.format!r}",
                        hint=f"The formats are {', '.join(formats)}.",
                    )


def _package_of_phase(phase: str) -> ModuleType:
    return importlib.import_module(f"mo_rnn.replacers.{phase}")


def _built_in_front_ends() -> dict[str, str]:
    """The package of each format. The IR's front end is in `ir/`, since it shares its reader with `inspect`."""
    packages = submodules("mo_rnn.extractors", deep=False)
    return {"openvino": "mo_rnn.ir.extract"} | {package.rpartition(".")[2]: package for package in packages}


def _modules_of_format(format: str) -> list[str]:
    package = _built_in_front_ends().get(format)
    return submodules(package) if package else []


def _without_overridden(sources: list[list[AnyEntry]]) -> list[AnyEntry]:
    """Joins the entries of all plugins. `sources` has a list for each plugin, and the built-in one's is the last.

    If two plugins have an entry of the same title, exactly one of them must say `override`, and that one is kept.
    """
    owners: dict[str, tuple[int, AnyEntry]] = {}
    for source, entries in enumerate(sources):
        for entry in entries:
            owner, rival = owners.setdefault(entry.title, (source, entry))
            if owner != source and rival.override == entry.override:
                raise _clash(rival, entry)
            if entry.override and not rival.override:
                owners[entry.title] = (source, entry)
    return [
        entry
        for source, entries in enumerate(sources)
        for entry in entries
        # An overridden extractor still converts the versions before the `since` of the one that overrides it.
        if owners[entry.title][0] == source or isinstance(entry, Extractor)
    ]


def _check_no_repeats(plugin: Plugin) -> None:
    """Refuses two functions of one plugin that do the same job, since only one would be used. Replacers all run."""
    seen: dict[object, Entry] = {}
    for entry in plugin.entries:
        first = seen.setdefault((purpose(entry), entry.override), entry)
        if first.function is not entry.function and not isinstance(entry, Replacer):
            raise _clash(first, entry)


def _clash(first: Entry, second: Entry) -> PluginError:
    hint = "Both say override=True; load only one." if first.override else "Give override=True to the one to use."
    return PluginError(
        f"{first.title} is declared twice: at {place_of(first.function)} and at {place_of(second.function)}", hint=hint
    )


def _chosen(kind: str, name: str, entries: dict[str, AnyEntry]) -> AnyEntry:
    if name not in entries:
        import difflib

        nearest = difflib.get_close_matches(name, entries, n=8, cutoff=0)
        listed = "The nearest are" if len(nearest) < len(entries) else "Choose from"
        raise OptionError(f"unknown {kind} {name!r}", hint=f"{listed} {', '.join(nearest)}.")
    return entries[name]
