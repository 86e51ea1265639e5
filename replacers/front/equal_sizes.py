"""Gives one symbol to the free input sizes that the model needs to be equal.

Otherwise a state might have a single row for the whole batch, and the IR would spend ops on broadcasting it.
"""

from __future__ import annotations

from collections.abc import Iterator

from mo_rnn.plugin import Dim, Graph, Node, Options, dims, ops, replacer, substituted

_MOST_NODES = 2000  # this copies the graph, and in a larger one the few saved ops would not pay for that


@replacer(Graph, phase="front")
def share_equal_sizes(graph: Graph, options: Options) -> Graph | None:
    same = _merged_sizes(graph) if len(graph) <= _MOST_NODES else {}
    return substituted(graph, same) if same else None


def _merged_sizes(graph: Graph) -> dict[dims.Symbol, Dim]:
    """For each size that must equal another, that other size."""
    same: dict[dims.Symbol, Dim] = {}
    for sizes in (sizes for node in graph.ordered() for sizes in _equal_sizes(node)):
        free = [size for size in dict.fromkeys(dims.substitute(size, same) for size in sizes) if _is_open(size)]
        merged = {symbol: free[0] for size in free[1:] for symbol in dims.symbols(size)}
        same = {symbol: dims.substitute(size, merged) for symbol, size in same.items()} | merged
    return same


def _equal_sizes(node: Node) -> Iterator[list[Dim]]:
    """Yields the groups of sizes that the source requires to be equal at this node."""
    op = node.op
    if isinstance(op, ops.RNNSequence | ops.CellStep) and op.has_all_rows:
        ports = ops.Ports(*node.inputs)
        rows = ports.x.shape[op.batch_dim if isinstance(op, ops.RNNSequence) else 0]
        yield [rows, *(x.shape[0] for x in (ports.h0, ports.c0, ports.lengths) if x)]
    elif isinstance(op, ops.If):
        then, otherwise = map(_merged_sizes, op.bodies)
        pairs = ([size, dims.Expr({(symbol,): 1})] for symbol, size in then.items())
        yield from (pair for pair in pairs if len({dims.substitute(size, otherwise) for size in pair}) == 1)
    elif isinstance(op, ops.Concat):
        filled = [x for x in node.inputs if dims.at_most(1, x.shape[op.axis])]  # a source may skip an empty part
        yield from ([x.shape[axis] for x in filled] for axis in range(node.output.rank) if axis != op.axis)


def _is_open(size: Dim) -> bool:
    """Whether `size` is a free size of an input, with no bounds."""
    symbol = dims.as_atom(size)
    return isinstance(symbol, dims.Symbol) and symbol.of_input and dims.bounds(size) == (0, float("inf"))
