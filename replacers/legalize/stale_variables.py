"""Variables that the runtime would read only once, or from a stale buffer, such as a linear attention's memory."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Graph, Node, Options, UnsupportedError, Value, ancestors, ops, replacer

from .copies import copy_of
from .initial_values import unprovably_false
from .loop_buffers import may_be_view


@replacer(Graph, phase="legalize")
def tie_weights_to_an_input(graph: Graph, options: Options) -> None:
    """OpenVINO 2026 takes what no input leads to for a constant, a variable included, and packs such weights once.

    So the variable enters a choice that never changes, but that an input makes.
    """
    if not graph.reads:
        return
    fed = set(graph.parameters)
    for node in graph.ordered():  # a shape does not count, since a user may fix it later
        if not isinstance(node.op, ops.ShapeOf) and any(x and x.node in fed for x in node.inputs):
            fed.add(node)
    weights = [node.inputs[1].node for node in graph.ordered() if isinstance(node.op, ops.MatMul)]
    for node in ancestors(source for source in weights if source not in fed):
        if isinstance(node.op, ops.ReadValue):
            _tie(graph, node)


def _tie(graph: Graph, read: Node) -> None:
    inputs = [x for x in graph.inputs if 0 not in x.shape]
    if not inputs:
        raise UnsupportedError("a variable is multiplied in a model without inputs", node=str(read.origin))
    b, state = Builder(graph, read.origin), read.output
    same = b.where(unprovably_false(b, min(inputs, key=lambda x: x.rank)), b.const(0, state.dtype), state)
    graph.rewire({state: same}, spare=[same.node])


@replacer(Graph, phase="legalize")
def copy_variables_for_forgetful_readers(graph: Graph, options: Options) -> None:
    """A variable takes turns between two buffers. Where a shape is free, some readers keep to one of them."""
    for read in graph.reads.values():
        state, sources = read.output, ancestors([read])
        if _has_forgetful_reader(state) and not all(x.type.is_static for node in sources for x in node.outputs):
            copy = copy_of(Builder(graph, read.origin), state)
            graph.rewire({state: copy}, spare=[copy.node])


def _has_forgetful_reader(state: Value) -> bool:
    """A view of a fixed shape counts too: after a free one, it does not compile."""
    views = [state]
    for view in views:
        if any(_keeps_to_one_buffer(*use) for use in view.uses):
            return True
        views += [user.output for user, port in view.uses if port == 0 and may_be_view(user)]
    return not state.type.is_static and any(view.type.is_static for view in views)


def _keeps_to_one_buffer(node: Node, port: int) -> bool:
    if isinstance(node.op, ops.MatMul):
        return not (node.inputs[1].constant and node.inputs[1].rank == 2)
    if isinstance(node.op, ops.NativeLayer):
        return port == 0
    return isinstance(node.op, ops.Softmax | ops.Windowed | ops.Scatter | ops.Loop)
