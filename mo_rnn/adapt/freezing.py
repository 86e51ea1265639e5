"""`--freeze_variables`: turns variables into constants, so that every call behaves as the first one does."""

from __future__ import annotations

from ..graph.graph import Graph
from ..graph.substitution import substituted


def with_variables_frozen(graph: Graph) -> Graph:
    """Replaces each variable by its saved value. An assignment still takes effect, but only within its own call."""
    for assign in list(graph.assigns.values()):
        graph.discard(assign)
    for read in list(graph.reads.values()):
        graph.rewire({read.output: read.inputs[0]})
        graph.discard(read)
    return substituted(graph, {})  # building it anew folds what has become constant
