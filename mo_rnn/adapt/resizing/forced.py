"""Changes the constants that must follow a new length: repeats along it, lengths that are all full, loop bounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import ops
from ...analysis.axes import Flow, repeats_along
from ...analysis.constants import all_equal
from ...graph.builder import Builder
from ...graph.graph import Node, Value
from ...graph.loop_view import conjuncts
from ...library.block_lstm import BlockLSTM
from ...library.shaping import stretched
from ...types import dims
from ...types.dims import Dim
from ...types.tensor_type import TensorType
from .sizes import Resized


def fitted_inputs(b: Builder, resized: Resized, op: ops.Op, inputs: list[Any]) -> list[Any]:
    """Returns the op's inputs, with the constants that the types force resized.

    The usual case is an input that runs along a resized axis, has the old length, and repeats one value.
    """
    types, fitted = [x and x.type for x in inputs], list(inputs)
    result = op.infer(*types)
    for axis in op.axis_map(result if isinstance(result, TensorType) else result[0], *types):
        sizes = {port: inputs[port].shape[number] for port, number in axis.inputs.items()}
        size = next((size for size in sizes.values() if size in resized), None)
        if size and (op.broadcasts or dims.follows_from_inputs(size)):
            for port, number in axis.inputs.items():
                if sizes[port] == resized.old(size) and repeats_along(fitted[port], number):
                    fitted[port] = stretched(b, fitted[port], number, 1 if op.broadcasts else size)
    if isinstance(op, ops.Broadcast):
        fitted[1] = _broadcast_target(b, resized, *inputs)
    elif isinstance(op, BlockLSTM) and inputs[0].scalar == resized.old(steps := inputs[1].shape[0]):
        fitted[0] = b.cast(b.scalar(steps, inputs[1]), inputs[0].dtype)
    elif op == ops.Gather(0) and (last := _last_of_block(b, resized, *inputs)):
        fitted[1] = last
    elif (given := lengths_port(op, inputs)) and all_equal(inputs[given[0]], resized.old(given[1])):
        lengths = inputs[given[0]]
        fitted[given[0]] = b.full(lengths.shape, b.scalar(given[1], inputs[0]), lengths.dtype, lengths)
    return fitted


def cut_of_each_step(b: Builder, resized: Resized, op: ops.Op, inputs: list[Any]) -> list[Any] | None:
    """Repairs a Slice for a stream, in a file of one step that pads this step and cuts one step out again.

    A stream must give one step for each step that it gets. So the start stays, and the stop follows the length.
    """
    if not (isinstance(op, ops.Slice) and op.step == 1 and resized.is_padded_step(size := inputs[0].shape[op.axis])):
        return None
    x, start, stop = inputs
    old = resized.old(size)
    span = op.span(x.type.with_dim(op.axis, old), start.type, stop.type)
    if not (span and start.constant and stop.constant and span[1] - span[0] == 1):
        return None
    return [x, b.vector([span[0]], x), b.vector([span[1] - old or ops.END], x)]


def _broadcast_target(b: Builder, resized: Resized, data: Value, shape: Value) -> Value:
    """Replaces the old length in a Broadcast's target by 1, which keeps the size that the data has."""
    target = list(shape.type.content or ())
    for axis in range(-min(data.rank, len(target)), 0):
        if data.shape[axis] in resized and target[axis] == resized.old(data.shape[axis]):
            target[axis] = 1
    return shape if tuple(target) == (shape.type.content or ()) else b.vector(target, data)


def _last_of_block(b: Builder, resized: Resized, history: Value, indices: Value) -> Value | None:
    """Moves the indices that pick a BlockLSTM's last states, if they pick the last step of every row.

    TensorFlow joins the states of all steps, and gathers from them by the rows' lengths.
    """
    join = history.behind(ops.Reshape)
    if not (
        indices.constant and join.made_by(ops.Concat) and join.node.inputs[-1].behind(ops.Multiply).made_by(BlockLSTM)
    ):
        return None
    rows, size = 1 if join is history else join.shape[1], history.shape[0]
    old_rows, old_size = resized.old(rows), resized.old(size)
    if not isinstance(old_rows, int) or not isinstance(old_size, int):
        return None
    if indices.constant.array().ravel().tolist() != list(range(old_size - old_rows, old_size)):
        return None
    return b.add(ops.Add(), indices, b.cast(b.scalar(size - old_size, history), indices.dtype))


def lengths_port(op: ops.Op, inputs: Sequence[Any]) -> tuple[int, Dim] | None:
    """The port at which the op takes its rows' lengths, and its number of steps. None if it takes no lengths."""
    if isinstance(op, ops.ReverseSequence):
        return 1, inputs[0].shape[op.seq_axis]
    if isinstance(op, ops.RNNSequence) and ops.Ports(*inputs).lengths:
        return ops.Ports._fields.index("lengths"), inputs[0].shape[op.sequence_dim]
    return None


def sliced_length(resized: Resized, op: ops.Loop, inputs: Sequence[Value]) -> Dim | None:
    """The resized length that the loop steps through, by slicing or by indexing; None if there is none."""
    lengths = [x.shape[0] for x in op.group(inputs).sequences]
    lengths += [
        node.inputs[0].shape[node.op.axis]
        for node in op.body.ordered()
        if isinstance(node.op, ops.Gather | ops.Slice) and _is_computed_position(node.inputs[1])
    ]
    return next((length for length in lengths if length in resized and dims.follows_from_inputs(length)), None)


def _is_computed_position(index: Value) -> bool:
    return index.type.size == 1 and bool(index.node.inputs or index.made_by(ops.Parameter))


def fitted_lists(b: Builder, resized: Resized, op: ops.Loop, initial: Sequence[Value], steps: Dim) -> list[Value]:
    """Resizes each state that is a blank buffer which the body fills step by step, so that all `steps` fit."""
    fitted = []
    for x, current in zip(initial, op.group(op.body.inputs[1:]).states):
        written = [
            axis
            for axis, size in enumerate(x.shape)
            if size == resized.old(steps) and _is_written(current, axis) and repeats_along(x, axis)
        ]
        fitted.append(stretched(b, x, written[0], steps) if len(written) == 1 else x)
    return fitted


def _is_written(state: Value, axis: int) -> bool:
    """Whether the body writes into `state` at a computed position along `axis`.

    A write at a constant position does not count: that is a list of one item, which keeps only the last step.
    """
    return any(
        isinstance(node.op, ops.SetItem | ops.Scatter) and effect is not ops.Effect.KEPT and not node.inputs[1].constant
        for node, effect in Flow(state, axis, only_kept=True).effects.items()
    )


def bound_nodes(op: ops.Loop, trips: Value | None, inputs: Sequence[Value]) -> list[Node]:
    """The comparisons in the loop's condition, and the Minimum nodes that its bounds are computed by."""
    outside = dict(zip(op.body.inputs[1:], inputs))
    tests = [flag.node for flag in conjuncts(op.body.outputs[0]) if isinstance(flag.node.op, ops.Less | ops.LessEqual)]
    bounds = [test.inputs[1] for test in tests] + ([trips] if trips else [])
    nodes = list(tests)
    for bound in bounds:  # the list grows while it is walked
        bound = bound.behind(ops.Convert | ops.Reshaping)
        if bound in outside:
            bounds.append(outside[bound])
        elif bound.made_by(ops.Minimum):
            nodes.append(bound.node)
            bounds += bound.node.inputs
    return nodes
