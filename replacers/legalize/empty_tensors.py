"""Keeps OpenVINO 2024 and 2026 from computing on tensors that are known to be empty."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mo_rnn.plugin import I64, Builder, Graph, Node, Options, Value, control, dims, ops, replacer

from .free_broadcasts import OneWayBroadcast
from .initial_values import unprovably_false


@replacer(ops.Elementwise, ops.Movement, ops.MatMul, phase="legalize")
def skip_empty_tensors(b: Builder, node: Node) -> Value | None:
    """An op whose result is known to be empty may end the process, and a sum of no products may be garbage."""
    result = node.output.type
    empty = [x for x in node.inputs if 0 in x.shape]
    has_empty_constant = isinstance(node.op, ops.Elementwise | ops.Gather) and any(x.constant for x in empty)
    if has_empty_constant or (isinstance(node.op, ops.MatMul) and empty):
        return b.full(result.shape, 0, result.dtype, *node.inputs)
    return b.const(np.zeros(result.static_shape, result.dtype)) if 0 in result.shape and result.is_static else None


@replacer(ops.ReduceSum, ops.ReduceProd, ops.ReduceMax, ops.ReduceMin, phase="legalize")
def reduce_nothing(b: Builder, node: Node) -> Value | None:
    """Beside a free size, the runtime may give the 0 of a reduced axis to the result."""
    (x,) = node.inputs
    if all(x.shape[axis] != 0 for axis in node.op.axes):
        return None
    return b.full(node.output.shape, node.op.of_nothing(x.dtype), x.dtype, x)


@replacer(ops.Squeeze, ops.Unsqueeze, phase="legalize")
def keep_free_sizes_of_empty_tensors(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2026 takes a free size for what the others leave over, which beside a size of 0 is 0."""
    (x,) = node.inputs
    return b.full(node.output.shape, 0, x.dtype, x) if 0 in x.shape else None


@replacer(ops.Concat, phase="legalize")
def join_nothing(b: Builder, node: Node) -> Value | None:
    """The runtime drops each part that is known to be empty, and with it that part's length on the joined axis."""
    shape = node.output.shape
    return b.full(shape, 0, node.output.dtype, *node.inputs) if 0 in shape else None


@replacer(ops.Reshape, phase="legalize")
def reshape_nothing(b: Builder, node: Node) -> Value | None:
    """OpenVINO 2024 cannot reshape to a size of 0 beside a free one."""
    shape = node.output.shape
    is_known_empty = 0 in shape and all(map(dims.follows_from_inputs, shape))
    return b.full(shape, 0, node.output.dtype, *node.inputs) if is_known_empty else None


class _UnfoldedBroadcast(OneWayBroadcast, ir="opset3", ir_type="Broadcast"):
    is_pure = False


@replacer(Graph, phase="legalize", at_end=True)
def compute_empty_outputs(graph: Graph, options: Options) -> None:
    """OpenVINO 2024 crashes as it compiles an output that is an empty constant of int64."""
    source = next((x for x in graph.inputs if 0 not in x.shape), None)
    for x in dict.fromkeys(graph.outputs):
        if source and x.constant and x.dtype == I64 and 0 in x.shape:
            with Builder(graph, x.node.origin) as b:
                zero = b.cast(unprovably_false(b, source), I64)
                graph.rewire({x: b.add(_UnfoldedBroadcast(), zero, b.vector(x.shape))})


@replacer(ops.Loop, phase="legalize")
def carry_empty_columns_as_rows(b: Builder, node: Node) -> Sequence[Value] | None:
    """OpenVINO 2024 crashes on a state of shape [0], [0, 1] and so on, as a list of tokens has at first.

    Behind one more axis it does not.
    """
    loop: ops.Loop = node.op
    initial, sequences, invariants = loop.group(node.inputs[2:])
    lifted = [_may_be_empty_column(first, *state) for first, state in zip(initial, loop.body.feedback)]
    if not loop.block or not any(lifted):
        return None

    def lift(b: Builder, states: Sequence[Value]) -> list[Value]:
        return [b.unsqueeze(x, 0) if is_lifted else x for x, is_lifted in zip(states, lifted)]

    def lower(b: Builder, states: Sequence[Value]) -> list[Value]:
        return [b.squeeze(x, 0) if is_lifted else x for x, is_lifted in zip(states, lifted)]

    def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        goes_on, *results = control.inline(b, loop.body, [iteration, *lower(b, states), *slices, *invariants])
        return control.Step(lift(b, results[: loop.states]), results[loop.states :], goes_on)

    trips, proceed = node.inputs[:2]
    result = control.loop(b, step, lift(b, initial), sequences, trips=trips, proceed=proceed, block=loop.block)
    return [*lower(b, result.states), *result.stacks]


def _may_be_empty_column(first: Value, current: Value, following: Value) -> bool:
    """A batch keeps its size, and is not worth the extra ops: hardly any call has none."""
    return any(
        x.rank
        and all(dims.may_equal(size, 1) for size in x.shape[1:])
        and (x.shape[0] == 0 or (dims.may_equal(x.shape[0], 0) and x.shape[0] != current.shape[0]))
        for x in (first, following)
    )
