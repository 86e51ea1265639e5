"""Runs the steps of a conversion: load the file, extract a graph, and rewrite it phase by phase."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from .adapt.interface import extract_model
from .adapt.planning import recognised
from .errors import ModelError, UnsupportedError
from .graph.driver import Driver
from .graph.garbage import rare_collections
from .graph.graph import Graph
from .graph.input_dims import spell_input_dims
from .options import Options
from .options.keywords import read_options
from .registration.declarations import PHASES, Replacer
from .registration.faults import blamed_on
from .registration.registry import Registry
from .source.extraction import Extraction
from .source.wrong_files import unrecognised, wrong_file


@rare_collections()
def load(source: Any, options: Options, registry: Registry) -> Extraction:
    """Parses the source, and pairs it with the extractors of its format. No op is converted yet.

    `source` is a `Path`, or a model in memory that the front end `options.framework` takes.
    """
    is_path = isinstance(source, Path)
    if is_path and not source.exists():
        raise ModelError("there is no such file or folder")
    front_end = registry.front_end(source, options.framework)
    if front_end is None:
        raise unrecognised(source, [entry.format for entry in registry.front_ends()])
    try:
        with blamed_on(front_end.function):
            model = front_end.function(source, options)
        if not (model.graph.nodes or model.graph.outputs):
            raise ModelError("the model is empty")
    except ModelError as error:
        raise (is_path and wrong_file(source, front_end.format)) or error from error.__cause__
    return Extraction(model, registry.extractors(model.format))


def load_source(path: Path, **keywords: Any) -> tuple[Extraction, Options]:
    """As `load`, from the keywords of `convert_model`."""
    options = read_options(keywords)
    return load(path, options, Registry(options.extensions)), options


def convert_source(path: Path, last_phase: str = "", **keywords: Any) -> Graph:
    """Converts a file up to `last_phase`, and writes nothing. The keywords are those of `convert_model`."""
    options = read_options(keywords)
    registry = Registry(options.extensions)
    return convert(load(path, options, registry), options, registry, lambda _: None, last_phase)


def extract(source: Any, options: Options, registry: Registry) -> Graph:
    """The source's graph in our ops, before any rewrite."""
    return extract_model(load(source, options, registry), options)


@rare_collections()
def convert(
    extraction: Extraction, options: Options, registry: Registry, begin: Callable[[str], None], last_phase: str = ""
) -> Graph:
    """The graph after `last_phase`, or by default the one that the emitter wants. `begin` is told of each phase."""
    last_phase = last_phase or registry.emitter(options.emitter).last_phase
    phases = _Phases(options, registry, begin)
    graph, phases.options = recognised(extraction, options, phases)
    for phase in PHASES[PHASES.index("layout") : PHASES.index(last_phase) + 1]:
        graph = phases.run(graph, phase)
    return graph


def rewrite(graph: Graph, options: Options, registry: Registry, phases: tuple[str, ...] = PHASES) -> Graph:
    """Runs `phases` in order. After the emitter's last, the graph is ready to be written."""
    runner = _Phases(options, registry, lambda phase: None)
    for phase in phases:
        graph = runner.run(graph, phase)
    return graph


class _Phases:
    """Runs the phases of one conversion. `adapt.planning.Phases` says what each method is for."""

    def __init__(self, options: Options, registry: Registry, begin: Callable[[str], None]) -> None:
        self.options, self.registry, self.begin = options, registry, begin
        self._replacers, self._last_phase = registry.replacers(), registry.emitter(options.emitter).last_phase

    def run(self, graph: Graph, phase: str) -> Graph:
        self.begin(phase)
        if phase == PHASES[0]:
            _dump(graph, self.options, "0_extract")
        graph = _rewrite_whole(graph, self.options, [x for x in self._replacers_of(phase) if not x.at_end])
        self.settle(graph, phase)
        graph = _rewrite_whole(graph, self.options, [x for x in self._replacers_of(phase) if x.at_end])
        self.settle(graph, phase)  # it has nothing to do, unless one of those has unsettled the graph
        if phase == self._last_phase:
            spell_input_dims(graph)
        _dump(graph, self.options, f"{PHASES.index(phase) + 1}_{phase}")
        _check_postcondition(graph, phase, self.registry)
        return graph

    def following_rows(self) -> _Phases:
        return _Phases(self.options.replace(may_hide_batch=False), self.registry, self.begin)

    def settle(self, graph: Graph, phase: str) -> None:
        Driver(phase, self._replacers_of(phase), self.options).run(graph)

    def _replacers_of(self, phase: str) -> list[Replacer]:
        return [x for x in self._replacers if x.phase == phase and x.target in ("", self.options.target)]


def _rewrite_whole(graph: Graph, options: Options, replacers: list[Replacer]) -> Graph:
    for replacer in replacers:
        if Graph in replacer.roots:
            with blamed_on(replacer.function):
                following = replacer.function(graph, options) or graph
            following.remarks = list(dict.fromkeys(graph.remarks + following.remarks))
            graph = following
    return graph


def _dump(graph: Graph, options: Options, name: str) -> None:
    if folder := options.dump_graphs:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.txt").write_text(f"{graph}\n", encoding="utf-8")


def _check_postcondition(graph: Graph, phase: str, registry: Registry) -> None:
    if node := next(filter(registry.unfinished(phase), graph.all_nodes()), None):
        raise UnsupportedError(
            f"no replacer up to the {phase} phase handles {type(node.op).__name__}", node=str(node.origin)
        )
