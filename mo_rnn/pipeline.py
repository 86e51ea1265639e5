"""The way of a model: load, extract, then each phase of rewrites."""

from __future__ import annotations

from pathlib import Path

from . import ops
from .driver import Driver
from .errors import ModelError, UnsupportedError
from .extraction import Extraction
from .graph import Graph
from .input_dims import spell_input_dims
from .interface import extract_model
from .options import Options
from .registry import PHASES, Registry


def extract(path: Path, options: Options, registry: Registry) -> Graph:
    """The model as its source means it, before any rewrite."""
    front_end = registry.front_end(path, options.framework)
    if front_end is None:
        raise ModelError("it is not a model in any known format")
    model = front_end.function(path, options)
    return extract_model(Extraction(model, registry.extractors(model.format)), options)


def rewrite(graph: Graph, options: Options, registry: Registry, phases: tuple[str, ...] = PHASES) -> Graph:
    """Runs `phases` in order. After the last of all, the graph holds only ops that the IR has."""
    replacers = registry.replacers()
    for phase in phases:
        in_phase = [replacer for replacer in replacers if replacer.phase == phase]
        for replacer in in_phase:
            if Graph in replacer.roots:
                graph = replacer.function(graph, options) or graph
        Driver(phase, in_phase).run(graph)
        if phase == PHASES[-1]:
            spell_input_dims(graph)
        _check_postcondition(graph, phase)
    return graph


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
