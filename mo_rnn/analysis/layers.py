"""One view of recurrent layers and loops alike: the sequences that they step through, and their states."""

from __future__ import annotations

from .. import ops
from ..graph.graph import Graph, Node, Value
from .axes import Places, whole_axis


def recurrences(graph: Graph) -> list[Node]:
    """The nodes that have a state: layers, single cell steps and loops, also inside bodies."""
    return [node for node in graph.all_nodes() if states_of(node)]


def sequence_axes(node: Node) -> list[tuple[Value, int]]:
    """The tensors that a recurrent layer or a loop steps through, each with the axis of its steps."""
    if isinstance(node.op, ops.RNNSequence):
        return [(node.inputs[0], node.op.sequence_dim)]
    return [(x, 0) for x in node.op.group(node.inputs[2:]).sequences] if isinstance(node.op, ops.Loop) else []


def steps_along(node: Node, places: Places) -> bool:
    """Whether the node steps along the axis that has these `places`."""
    return any(places.get(x) == whole_axis(x, axis) for x, axis in sequence_axes(node))


def is_one_step(node: Node) -> bool:
    return isinstance(node.op, ops.CellStep) or any(x.shape[axis] == 1 for x, axis in sequence_axes(node))


def states_of(node: Node) -> list[tuple[int, Value]]:
    """Each state of a recurrent layer or a loop: the port of its initial value, and its final value."""
    if isinstance(node.op, ops.Recurrent):
        finals = node.outputs[isinstance(node.op, ops.RNNSequence) :]
        return list(enumerate(finals, ops.Ports._fields.index("h0")))
    return list(enumerate(node.outputs[: node.op.states], 2)) if isinstance(node.op, ops.Loop) else []


def may_swap(node: Node) -> bool:
    """Whether the node is a single step whose x and h0 cannot be told apart, so that either may be the state."""
    return isinstance(node.op, ops.CellStep | ops.RNNSequence) and node.op.may_swap
