"""OpenVINO 2024 and 2026 let a variable share the buffer of the tensor that it is assigned."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Graph, Node, Options, Value, ancestors, number_in, ops, replacer

from .copies import copy_of
from .initial_values import unprovably_false
from .loop_buffers import WORK_IN_PLACE


@replacer(ops.Assign, phase="legalize")
def assign_after_reading(b: Builder, node: Node) -> None:
    """A variable gets its buffer when it is read, after any computed first value. The next value must wait for that.

    So must a constant, which would never be assigned, and any value where no output leads the runtime to the read.
    """
    read, (x,) = b.graph.reads[node.op.variable_id], node.inputs
    if read in ancestors([x.node]):
        return
    reads_are_late = not all(other.inputs[0].constant for other in b.graph.reads.values())
    if x.constant or reads_are_late or read not in ancestors(b.graph.results):
        never = unprovably_false(b, read.output)
        b.graph.set_inputs(node, (b.where(never, b.const(number_in(x) == 0, x.dtype), x),))  # not one number twice


@replacer(ops.Assign, phase="legalize")
def copy_assigned_input(b: Builder, node: Node) -> None:
    """The state would be overwritten before it is read. Behind an op that computes, it has a buffer of its own.

    A Concat computes nothing: its parts are written in place.
    """
    (x,) = node.inputs
    kinds = (ops.Movement, ops.Convert, *WORK_IN_PLACE)
    source = x.behind(kinds, lambda step: step.output.type.size == step.inputs[0].type.size)
    is_scattered = x.behind(ops.Reshaping).made_by(ops.Scatter)  # into a tensor that may be written before the read
    if is_scattered or isinstance(source.node.op, ops.Parameter | ops.ReadValue | ops.Concat):
        b.graph.set_inputs(node, (copy_of(b, x),))


@replacer(Graph, phase="legalize")
def copy_inputs_changed_in_place(graph: Graph, options: Options) -> None:
    """Ops that work in place hand an input's buffer on to a variable too. A copy of the input ends that chain."""
    for x in dict.fromkeys(x for assign in graph.assigns.values() for x in _inputs_in_place_of(assign.inputs[0])):
        copy = copy_of(Builder(graph, x.node.origin), x)
        for user in x.users:
            if user is not copy.node and not isinstance(user.op, ops.ShapeOf):
                graph.set_inputs(user, tuple(copy if y is x else y for y in user.inputs))


def _inputs_in_place_of(value: Value) -> list[Value]:
    """The model's inputs that become `value` through ops that may all work in place."""
    chain, pending = {value}, [value]
    while pending:
        x = pending.pop()
        if isinstance(x.node.op, (ops.Elementwise, ops.Movement, *WORK_IN_PLACE)):
            earlier = {y for y in x.node.inputs if y.type.size == x.type.size} - chain
            chain |= earlier
            pending += earlier
    return [x for x in value.node.graph.inputs if x in chain]
