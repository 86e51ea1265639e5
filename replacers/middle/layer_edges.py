"""Folds the ops just before and after an `RNNSequence` into the layer."""

from __future__ import annotations

from typing import NamedTuple

from mo_rnn.plugin import Builder, Node, Value, dims, ops, replacer, shaping

from .cell_weights import IdentityMatrix


@replacer(ops.RNNSequence, phase="middle")
def mask_becomes_lengths(b: Builder, node: Node) -> tuple[Value, ...] | None:
    """Replaces a mask of `step < length` with lengths, which are cheaper, and drops a mask that is all true."""
    ports = ops.Ports(*node.inputs)
    if ports.mask is None:
        return None
    flags, time, real_when = ports.mask, node.op.sequence_dim, True
    while flags.rank == 2 and isinstance(flags.node.op, ops.LogicalNot | ops.Transpose | ops.Convert):
        real_when ^= isinstance(flags.node.op, ops.LogicalNot)
        time ^= isinstance(flags.node.op, ops.Transpose)
        if not isinstance(flags.node.inputs[0].node.op, ops.Predicate | ops.Transpose | ops.Convert | ops.Const):
            return None
        flags = flags.node.inputs[0]
    if flags.constant and flags.dtype.kind == "b" and flags.constant.is_all(real_when):
        return b.add_all(node.op, *ports._replace(mask=None))
    if not flags.made_by(ops.Less if real_when else ops.LessEqual):
        return None
    steps, lengths = (b.unsqueeze(x, range(2 - x.rank)) for x in flags.node.inputs[:: 1 if real_when else -1])
    if (
        lengths.dtype.kind != "i"
        or lengths.shape[time] != 1
        or steps.shape[1 - time] != 1
        or not shaping.counts_up(steps)
    ):
        return None
    per_row = _without_axis(b, lengths, time)
    if per_row.shape[0] == 1:
        per_row = b.broadcast(per_row, [b.dim(ports.x, node.op.batch_dim)])
    return b.add_all(node.op, *ports._replace(mask=None, lengths=per_row))


def _without_axis(b: Builder, x: Value, axis: int) -> Value:
    return x.node.inputs[0] if x.node.op == ops.Unsqueeze((axis,)) else b.squeeze(x, axis)


@replacer(ops.Gather, phase="middle")
def last_output_is_state(b: Builder, node: Node) -> Value | None:
    """Replaces a Gather of a layer's last output step with the layer's final h."""
    y, index, axis, backwards = *node.inputs, node.op.axis, False
    if index.rank or index.scalar is None or node.op.batch_dims or y.rank != 3:
        return None
    while y.made_by(ops.Reverse) == ops.Reverse(axis) or y.node.op == ops.Transpose((1, 0, 2)):
        backwards ^= isinstance(y.node.op, ops.Reverse)
        axis = 1 - axis if isinstance(y.node.op, ops.Transpose) else axis
        y = y.node.inputs[0]
    layer = y.made_by(ops.RNNSequence)
    if layer is None or axis != layer.sequence_dim:
        return None
    ports = ops.Ports(*y.node.inputs)
    last = (0,) if backwards != (layer.direction == "reverse") else (-1, y.shape[axis] - 1)
    holds_state = layer.masked_output == "state" or not (ports.lengths or ports.mask)
    return y.node.outputs[1] if holds_state and index.scalar in last and not _ends_a_run_of_picks(node) else None


def _ends_a_run_of_picks(pick: Node) -> bool:
    """Whether all the other steps are picked too, as by an unrolled chain. They join again only if they stay alike."""
    steps = pick.inputs[0].shape[pick.op.axis]
    return steps != 1 and steps == sum(user.op == pick.op for user in pick.inputs[0].users)


class _Product(NamedTuple):
    """x @ matrix + bias."""

    x: Value
    matrix: Value
    bias: Value


@replacer(ops.RNNSequence, phase="middle")
def absorb_input_product(b: Builder, node: Node) -> tuple[Value, ...] | None:
    """Moves W into the layer, where the model computed x W for all steps ahead of its loop."""
    ports = ops.Ports(*node.inputs)
    product = _product_in(b, ports.x, depth=0) if isinstance(ports.w.constant, IdentityMatrix) else None
    if product is None:
        return None
    bias = product.bias + ports.bias if ports.bias else product.bias
    return b.add_all(node.op, *ports._replace(x=product.x, w=b.transpose(product.matrix), bias=bias))


def _product_in(b: Builder, value: Value, depth: int) -> _Product | None:
    op, inputs, last = value.node.op, value.node.inputs, value.rank - 1
    if depth > 24 or not inputs or not value.rank:
        return None
    if isinstance(op, ops.MatMul) and inputs[1].constant and inputs[1].rank == 2:
        return _Product(inputs[0], inputs[1], b.full(value.shape[-1:], 0, value.dtype))
    if isinstance(op, ops.Concat) and op.axis == last:
        parts = [part for x in inputs if (part := _product_in(b, x, depth + 1))]
        if len(parts) < len(inputs) or len({part.x for part in parts}) > 1:
            return None
        return _Product(parts[0].x, b.concat([p.matrix for p in parts], 1), b.concat([p.bias for p in parts], 0))
    if isinstance(op, ops.Add | ops.Multiply):
        operand, constant = inputs[::-1] if inputs[0].constant else inputs
        is_vector = constant.constant and operand.shape == value.shape and dims.product(constant.shape[:-1]) == 1
        inner = _product_in(b, operand, depth + 1) if is_vector else None
        if inner is None:
            return None
        vector = b.reshape(constant, [-1])
        if isinstance(op, ops.Add):
            return inner._replace(bias=inner.bias + vector)
        return _Product(inner.x, inner.matrix * vector, inner.bias * vector)
    inner = _product_in(b, inputs[0], depth + 1) if isinstance(op, ops.Movement) and op.data_inputs == 1 else None
    return inner and _moved(b, value.node, inner)


def _moved(b: Builder, node: Node, product: _Product) -> _Product | None:
    """The product's parts after `node`, if that slices its features or moves whole rows. Else None."""
    op, (source, *settings), result = node.op, node.inputs, node.output
    if isinstance(op, ops.Slice) and op.axis == result.rank - 1:
        if not all(bound.constant for bound in settings):
            return None
        matrix, bias = (
            b.add(op.replace(axis=1), product.matrix, *settings),
            b.add(op.replace(axis=0), product.bias, *settings),
        )
        return _Product(product.x, matrix, bias)
    if result.shape[-1] != source.shape[-1] or result.shape[-1] == 1:
        return None
    if isinstance(op, ops.Reshaping):
        return product._replace(x=b.reshape(product.x, (*result.shape[:-1], product.matrix.shape[0]), result))
    if isinstance(op, ops.Broadcast):
        repeats_rows = settings[0].type.content and settings[0].type.content[-1] == 1
        return product._replace(x=b.add(op, product.x, *settings)) if repeats_rows else None
    moves_rows = node.kept_axes().get(source.rank - 1) == result.rank - 1 and not op.broadcasts
    alone = all(len(axis.inputs) == 1 for axis in node.axis_map() if axis.inputs.get(0) == source.rank - 1)
    return product._replace(x=b.add(op, product.x, *settings)) if moves_rows and alone else None
