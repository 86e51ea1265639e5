"""Batching rules, as in JAX's `vmap`: *lifting* a node computes it for many cases at once, along a new leading axis.

The cases are the steps of a loop, the steps of an unrolled chain, or the rows of a new batch.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from .. import ops
from ..graph.builder import Builder
from ..graph.graph import Node, Value
from ..types import dims


def can_lift(node: Node, varying: Sequence[bool]) -> bool:
    """Whether `lift` handles the node, given which of its inputs differ from case to case."""
    op = node.op
    if isinstance(op, ops.MatMul | ops.Gather | ops.GatherND):
        return True
    if op.any_layout or isinstance(op, ops.Transpose | ops.Reshape | ops.Broadcast | ops.Tile | ops.Pad):
        return {port for port, varies in enumerate(varying) if varies} <= _tensor_ports(node)
    return _axis_to_merge_with(node, varying) is not None


def lift(b: Builder, node: Node, inputs: Sequence[Value], varying: Sequence[bool]) -> tuple[Value, ...]:
    """Builds the node's outputs for all cases. The `varying` inputs have the leading axis; the others are shared."""
    op, rank = node.op, node.output.rank
    first = next(x for x, varies in zip(inputs, varying) if varies)

    def every_case(ports: Collection[int]) -> list[Value]:
        missing = [port for port in ports if not varying[port]]
        return [repeated(b, x, b.dim(first, 0)) if port in missing else x for port, x in enumerate(inputs)]

    match op:
        case ops.Elementwise():
            return b.add_all(op, *(_aligned(b, x, rank) if varies else x for x, varies in zip(inputs, varying)))
        case ops.MatMul():
            return (_lifted_product(b, node, inputs, varying),)
        case ops.Gather(batch_dims=0) if not varying[1]:
            return (b.gather(first, inputs[1], op.axis + 1),)
        case ops.Gather(batch_dims=0) if not varying[0]:
            return (b.move_axis(b.add(op, *inputs), op.axis, 0),)
        case ops.Gather():
            return b.add_all(ops.Gather(op.axis + 1, op.batch_dims + 1), *every_case((0, 1)))
        case ops.GatherND():
            return b.add_all(ops.GatherND(op.batch_dims + 1), *every_case((0, 1)))
        case ops.Transpose():
            return (b.transpose(first, [0, *(axis + 1 for axis in op.order)]),)
        case ops.Reshape() if all(map(dims.follows_from_inputs, node.output.shape)):
            return (b.reshape(first, (first.shape[0], *node.output.shape)),)
        case ops.Reshape():
            return b.add_all(op, first, b.vector([b.dim(first, 0), inputs[1]]))
        case ops.Broadcast():
            return b.add_all(op, _aligned(b, first, rank), inputs[1])
        case ops.Tile():
            return b.add_all(op, first, b.vector([1, inputs[1]]))
        case ops.Pad():
            return b.add_all(op, first, b.vector([0, inputs[1]]), b.vector([0, inputs[2]]), *inputs[3:])
    if op.any_layout:
        return b.add_all(op.renumbered(lambda axis: axis + 1), *every_case(_tensor_ports(node)))
    axis = _axis_to_merge_with(node, varying)
    assert axis is not None
    return _merged(b, op, axis, every_case(axis.inputs))


def repeated(b: Builder, x: Value, count: Value) -> Value:
    """Repeats `x` along a new leading axis of `count` cases."""
    return b.broadcast(x, [count, *[1] * x.rank])


def _tensor_ports(node: Node) -> set[int]:
    """The ports that take data, as opposed to settings such as a target shape."""
    ports = set(range(len(node.inputs))[: node.op.data_inputs])
    return ports if len(ports) == len(node.inputs) else ports.union(*(axis.inputs for axis in node.axis_map()))


def _aligned(b: Builder, x: Value, rank: int) -> Value:
    """Adds axes of size 1 after the leading axis, so that each case broadcasts against a tensor of `rank`."""
    return b.unsqueeze(x, range(1, 2 + rank - x.rank))


def _lifted_product(b: Builder, node: Node, inputs: Sequence[Value], varying: Sequence[bool]) -> Value:
    left, right = inputs
    if not varying[1] and right.rank <= 2:
        return left @ right
    is_vector = [x.rank == 1 for x in node.inputs]
    matrices = b.unsqueeze(left, [-2] * is_vector[0]), b.unsqueeze(right, [-1] * is_vector[1])
    rank = max(2, *(x.rank for x in node.inputs))
    product = b.add(node.op, *(_aligned(b, x, rank) if varies else x for x, varies in zip(matrices, varying)))
    return b.squeeze(product, [-2] * is_vector[0] + [-1] * is_vector[1])


def _axis_to_merge_with(node: Node, varying: Sequence[bool]) -> ops.Axis | None:
    """An axis that is kept from all varying inputs to all outputs, as the batch of a convolution or a layer is."""
    for axis in node.axis_map():
        has_all = all(port in axis.inputs for port, varies in enumerate(varying) if varies)
        if has_all and axis.effect is ops.Effect.KEPT and len(axis.outputs) == len(node.outputs):
            return axis
    return None


def _merged(b: Builder, op: ops.Op, axis: ops.Axis, inputs: list[Value]) -> tuple[Value, ...]:
    """Runs the op once, with the cases merged into `axis`, and splits them off its outputs again."""

    def sizes(x: Value) -> list[Value]:
        return [b.dim(x, number) for number in range(x.rank)]

    for port, number in axis.inputs.items():
        x = b.move_axis(inputs[port], 0, number)
        shape = sizes(x)
        cases, own = shape[number : number + 2]
        inputs[port] = b.reshape(x, [*shape[:number], cases * own, *shape[number + 2 :]])
    outputs = []
    for index, y in enumerate(b.add_all(op, *inputs)):
        shape, number = sizes(y), axis.outputs[index]
        outputs.append(b.move_axis(b.reshape(y, [*shape[:number], cases, own, *shape[number + 1 :]]), number, 0))
    return tuple(outputs)
