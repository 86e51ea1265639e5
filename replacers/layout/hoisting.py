"""Moves all work that does not depend on a state out of a loop, to run before or after it on all steps at once."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from mo_rnn.plugin import Builder, LoopView, Node, Value, ancestors, dims, lift, only_returned, ops, replacer

from ..middle.affine import feature_pieces
from ..middle.cell_weights import total
from ..middle.over_time import OverTime, is_worth_lifting

_WORTH_SINKING = (ops.MatMul, ops.Elementwise, ops.Softmax, ops.LogSoftmax, ops.Transpose, ops.Squeeze, ops.Unsqueeze)


@replacer(ops.Loop, phase="layout")
def hoist_out_of_loop(b: Builder, node: Node) -> dict[Value, Value] | None:
    loop = LoopView(node)
    may_be_idle = not (loop.trips and dims.at_most(1, loop.trips.scalar or 0))

    def stays(node: Node, varying: Sequence[bool]) -> bool:
        """Whether the node stays in the loop.

        A pool does if there may be no steps: the runtime refuses an empty batch.
        """
        return _expands(node, varying) or _cuts_gates(node) or (may_be_idle and isinstance(node.op, ops.Pool))

    over_time = OverTime(b, loop, stays)
    inside = [user for user in loop.body.ordered() if not any(value in over_time for value in user.outputs)]
    frontier = dict.fromkeys(value for user in inside for value in user.inputs if value and value.node.inputs)
    invariants = [value for value in frontier if loop.is_invariant(value)]
    stepwise = [value for value in frontier if loop.is_counted and value in over_time.stepwise and _computes(value)]
    if not invariants and not stepwise:
        return None
    loop.invariants |= {value: over_time.outside(value) for value in invariants}
    loop.sequences |= {value: over_time.sequence(value) for value in stepwise}
    return loop.rebuild(b)


def _expands(node: Node, varying: Sequence[bool]) -> bool:
    """Whether the node broadcasts to more elements than it reads. All steps of its result would not fit the cache."""
    read = sum(x.type.size for x, varies in zip(node.inputs, varying) if varies)
    excess = node.output.type.size - read
    excess = dims.substitute(excess, dict.fromkeys(dims.symbols(excess), 1))
    return node.op.broadcasts and not isinstance(node.op, ops.MatMul) and dims.at_most(1, excess)


def _cuts_gates(node: Node) -> bool:
    """Whether the node slices one gate out of a product.

    It stays in the loop, since stepping through one sequence with all gates is cheaper than through one for each gate.
    """
    x = node.inputs[0].behind(ops.Add) if isinstance(node.op, ops.Slice) else None
    return bool(x and isinstance(x.node.op, ops.MatMul | ops.Convolution) and len(node.inputs[0].users) > 1)


def _computes(value: Value) -> bool:
    """Whether computing `value` takes arithmetic.

    Mere data movement is not worth hoisting: it costs about as much as slicing one more sequence.
    """
    kinds = (ops.MatMul, ops.Windowed, ops.Elementwise, ops.Reduce, ops.MVN)
    return value.dtype.kind == "f" and any(isinstance(node.op, kinds) for node in ancestors([value.node]))


@replacer(ops.MatMul, phase="layout")
def separate_input_product(b: Builder, node: Node) -> Value | None:
    """In a loop's body, [x, h] M becomes x W + h R, of which x W can be hoisted."""
    joined, matrix = node.inputs
    if not b.graph.carried or not matrix.constant or matrix.rank != 2 or not joined.made_by(ops.Concat):
        return None
    states = {current.node for current, _ in b.graph.feedback}
    pieces = feature_pieces(joined, matrix.shape[0])
    runs = [[*run] for _, run in itertools.groupby(pieces, lambda piece: states.isdisjoint(ancestors([piece[0].node])))]
    if len(runs) < 2 or any(_unit_axes(x) != _unit_axes(joined) for x, _, _ in pieces):
        return None
    return total(b.concat([x for x, _, _ in run], -1) @ b.slice(matrix, 0, run[0][1], run[-1][2]) for run in runs)


def _unit_axes(x: Value) -> list[bool]:
    return [size == 1 for size in x.shape[:-1]]


@replacer(ops.Loop, phase="layout")
def sink_out_of_loop(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Moves the last op of a stacked output behind the loop, if only one of its inputs changes from step to step."""
    loop = LoopView(node)
    sunk = {}
    for stack, item in loop.items.items():
        if isinstance(item.node.op, _WORTH_SINKING) and only_returned(item):
            varying = [not loop.is_invariant(value) for value in item.node.inputs]
            source = item.node.inputs[varying.index(True)] if sum(varying) == 1 else None
            if source and _keeps_its_shape(source, item) and is_worth_lifting(item.node, varying):
                sunk[stack] = item.node, varying
                loop.items[stack] = source
    if not sunk:
        return None
    outputs = loop.rebuild(b)
    for stack, (last, varying) in sunk.items():
        inputs = [outputs[stack] if varies else loop.at_start(b, x) for x, varies in zip(last.inputs, varying)]
        (outputs[stack],) = lift(b, last, inputs, varying)
    return outputs


def _keeps_its_shape(source: Value, item: Value) -> bool:
    """Whether `source`, from which the loop's stacked `item` is computed, can be stacked in its place.

    The item has the same shape in every step, but `source` may not if the op broadcasts it. Also, a size that is known
    only inside the body is 0 in a stack of no steps, and would then not match a free size of another operand.
    """
    own_sizes = [size for size in source.shape if not dims.follows_from_inputs(size)]
    others_are_fixed = all(x is source or x.type.is_static for x in item.node.inputs)
    return all(others_are_fixed and size in item.shape for size in own_sizes)
