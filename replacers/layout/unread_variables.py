"""Drops the variables that no output depends on."""

from __future__ import annotations

from mo_rnn.plugin import Graph, Options, Value, ancestors, ops, replacer


@replacer(Graph, phase="layout")
def drop_unread_variables(graph: Graph, options: Options) -> None:
    """Removes each variable, with its Assign, that no output depends on in this call or a later one."""
    if not graph.reads:
        return
    needed: set[Value] = set()
    roots = graph.results
    while roots:
        reached = ancestors(roots, stop=needed)
        needed.update(value for node in reached for value in node.outputs)
        names = [node.op.variable_id for node in reached if isinstance(node.op, ops.ReadValue)]
        roots = [graph.assigns[name] for name in names if name in graph.assigns]
    unread = [name for name, node in graph.reads.items() if node.output not in needed]
    # A node must go before the nodes that it reads. So all Assigns go first, and then the reads, latest first.
    for nodes in (graph.assigns, graph.reads):
        for name in reversed(unread):
            if name in nodes:
                graph.discard(nodes[name])
