"""After a reset, OpenVINO 2026 may read a stale variable in every other call.

That happens where the variable has a free shape, and its readers want different layouts. Only a window, such as a
convolution, brings in a second layout.
"""

from __future__ import annotations

from mo_rnn.plugin import Builder, Graph, Options, ops, replacer

from .copies import copy_of


@replacer(Graph, phase="legalize")
def give_variables_one_reader(graph: Graph, options: Options) -> None:
    if not any(isinstance(node.op, ops.Windowed) for node in graph):
        return
    for read in graph.reads.values():
        state = read.output
        if state.rank > 2 and not state.type.is_static:
            copy = copy_of(Builder(graph, read.origin), state)
            graph.rewire({state: copy}, spare=[copy.node])
