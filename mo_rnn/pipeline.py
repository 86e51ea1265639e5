"""The way of a model: load, extract, then each phase of rewrites."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import ops
from .core.driver import Driver
from .core.graph import Graph
from .core.input_dims import spell_input_dims
from .errors import ModelError, UnsupportedError
from .options import Options
from .reading.extraction import Extraction
from .reading.interface import extract_model
from .reading.wrong_files import unrecognised, wrong_file
from .registration.declarations import PHASES
from .registration.faults import blamed_on
from .registration.registry import Registry


def load(source: Any, options: Options, registry: Registry) -> Extraction:
    """The model as its file spells it, with the extractors of its format.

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
        raise (is_path and wrong_file(source)) or error from error.__cause__
    return Extraction(model, registry.extractors(model.format))


def extract(source: Any, options: Options, registry: Registry) -> Graph:
    """The model as its source means it, before any rewrite."""
    return extract_model(load(source, options, registry), options)


def rewrite(graph: Graph, options: Options, registry: Registry, phases: tuple[str, ...] = PHASES) -> Graph:
    """Runs `phases` in order. After the last of all, the graph holds only ops that the IR has."""
    replacers = registry.replacers()
    if phases[0] == PHASES[0]:
        _dump(graph, options, "0_extract")
    for phase in phases:
        in_phase = [replacer for replacer in replacers if replacer.phase == phase]
        for replacer in in_phase:
            if Graph in replacer.roots:
                with blamed_on(replacer.function):
                    graph = replacer.function(graph, options) or graph
        Driver(phase, in_phase).run(graph)
        if phase == PHASES[-1]:
            spell_input_dims(graph)
        _dump(graph, options, f"{PHASES.index(phase) + 1}_{phase}")
        _check_postcondition(graph, phase)
    return graph


def _dump(graph: Graph, options: Options, name: str) -> None:
    if folder := options.dump_graphs:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.txt").write_text(f"{graph}\n", encoding="utf-8")


_GONE_AFTER = {
    "layout": lambda op: isinstance(op, ops.CellStep),
    "back": lambda op: isinstance(op, ops.Recurrent),
    "legalize": lambda op: op.ir is None,
}


def _check_postcondition(graph: Graph, phase: str) -> None:
    for node in graph.all_nodes() if phase in _GONE_AFTER else ():
        if _GONE_AFTER[phase](node.op):
            raise UnsupportedError(
                f"no replacer up to the {phase} phase handles {type(node.op).__name__}", node=str(node.origin)
            )
