"""Chains of Reshape, Squeeze and Unsqueeze become one op, or none."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Shape, Value, dims, ops, replacer

# The phases of most clean-ups: early, so that recognition sees fewer spellings, and again after the layers are lowered.
CLEAN_UP = ("middle", "layout", "back", "speed")

_LONGEST_ROW_WISE_CHAIN = 32


def before_reshapes(value: Value) -> Value:
    return value.behind(ops.Reshaping)


def reshaped(b: Builder, x: Value, shape: Shape) -> Value | None:
    """Gives `x` this `shape` with a single op. None if the shape has a data-dependent size that `x` lacks."""
    if (dropped := extra_ones(x.shape, shape)) is not None:
        return b.squeeze(x, dropped)
    if (added := extra_ones(shape, x.shape)) is not None:
        return b.unsqueeze(x, added)
    return b.reshape(x, shape) if all(dims.follows_from_inputs(dim) or dim in x.shape for dim in shape) else None


def extra_ones(longer: Shape, shorter: Shape) -> list[int] | None:
    """The axes of size 1 that must be dropped from `longer` to give `shorter`; None if there are no such axes."""
    extra: list[int] = []
    for axis, dim in enumerate(longer):
        if shorter[axis - len(extra) :][:1] != (dim,):
            extra.append(axis)
    fits = len(longer) - len(extra) == len(shorter) and all(longer[axis] == 1 for axis in extra)
    return extra if fits else None


@replacer(ops.Reshaping, phase=CLEAN_UP)
def merge_reshapes(b: Builder, node: Node) -> Value | None:
    x, shape = node.inputs[0], node.output.shape
    if x.made_by(ops.Reshaping):
        return reshaped(b, before_reshapes(x), shape)
    only_ones_differ = extra_ones(x.shape, shape) or extra_ones(shape, x.shape)
    return reshaped(b, x, shape) if isinstance(node.op, ops.Reshape) and only_ones_differ else None


@replacer(ops.Gather, phase=CLEAN_UP)
def squeeze_only_row(b: Builder, node: Node) -> Value | None:
    """Replaces a Gather from an axis of size 1 by a reshape."""
    x, index = node.inputs
    if index.type.size == 1 and index.constant and x.shape[node.op.axis] == 1 and not node.op.batch_dims:
        return reshaped(b, x, node.output.shape) if index.rank else b.squeeze(x, node.op.axis)
    return None


@replacer(ops.Reshaping, phase=CLEAN_UP)
def skip_flattening(b: Builder, node: Node) -> Value | None:
    """Drops a merge of batch and time, and the reshape that undoes it, around ops that work on each row alone."""
    chain: list[Node] = []
    rows = node.inputs[0]
    if not rows.rank or rows.shape[-1:] != node.output.shape[-1:]:
        return None
    while len(rows.uses) == 1 and len(chain) < _LONGEST_ROW_WISE_CHAIN and (operand := _row_wise_operand(rows.node)):
        chain.insert(0, rows.node)
        rows = operand
    source = before_reshapes(rows)
    if not chain or source is rows or source.shape != (*node.output.shape[:-1], rows.shape[-1]):
        return None
    copies = {rows: source}
    for step in chain:
        b.origin = step.origin
        op = step.op.renumbered(lambda axis: source.rank - 1)
        operands = [copies.get(x) or (x if isinstance(op, ops.MatMul) else _as_row(b, x)) for x in step.inputs]
        copies[step.output] = b.add(op, *operands)
    return copies[node.inputs[0]]


def _row_wise_operand(node: Node) -> Value | None:
    """The node's one input that is not constant, if the node works on each of its rows alone."""
    variable = [x for x in node.inputs if x and not x.constant]
    if len(variable) != 1 or len(node.outputs) != 1 or not variable[0].rank or variable[0].rank != node.output.rank:
        return None
    (x,), op = variable, node.op
    if isinstance(op, ops.Elementwise):
        row_wise = all(size == 1 for other in node.inputs if other.constant for size in other.shape[:-1])
    else:
        takes_any_rank = (op.any_layout and len(node.inputs) == 1) or (
            isinstance(op, ops.MatMul) and node.inputs[1].rank == 2
        )
        row_wise = (
            takes_any_rank and node.inputs[0] is x and node.kept_axes() == {axis: axis for axis in range(x.rank - 1)}
        )
    return x if row_wise else None


def _as_row(b: Builder, constant: Value) -> Value:
    return b.reshape(constant, constant.shape[-1:])
