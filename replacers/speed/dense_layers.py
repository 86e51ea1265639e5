"""Products with constant weights do less work, and fuse with what follows them."""

from __future__ import annotations

from mo_rnn.plugin import F32, Builder, Node, Value, dims, ops, replacer

from ..cleanup.gate_products import dense_layer_of
from ..cleanup.reshapes import reshaped

_MOST_JOINED_WEIGHTS = 1 << 18  # they are multiplied out during the conversion


@replacer(ops.Elementwise, phase="speed", target="cpu")
def apply_before_reshape(b: Builder, node: Node) -> Value | None:
    """The runtime fuses no bias or activation into a product across a reshape.

    With fixed shapes that is no loss: there a small product is faster alone, and the ops after it fuse with each other.
    """
    computed = [x for x in node.inputs if not x.constant]
    if len(computed) != 1 or not computed[0].made_by(ops.Reshaping):
        return None
    (x,), shape = computed, node.output.shape
    product = x.node.inputs[0]
    if x.type.is_static:
        return None
    if len(x.uses) + len(product.uses) > 2 or x.shape != shape or not dense_layer_of(product):
        return None
    if not all(y is x or y.type.size == 1 or _varies_by_column(y, x, product) for y in node.inputs):
        return None
    operands = [product if y is x else b.reshape(y, [] if y.type.size == 1 else [-1]) for y in node.inputs]
    return reshaped(b, b.add(node.op, *operands), shape)


def _varies_by_column(constant: Value, x: Value, product: Value) -> bool:
    """Whether it has one number for each column of the product, on the axis of `x` that holds those."""
    axis = next(axis for axis in range(-constant.rank, 0) if constant.shape[axis] != 1)
    return constant.type.size == constant.shape[axis] == dims.product(x.shape[axis:]) == product.shape[-1]


@replacer(ops.Slice, phase="speed", target="cpu")
def cut_rows_before_product(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Rows that every reader drops are never computed. They may be cut off each group of columns alike."""
    op, (x, *bounds) = node.op, node.inputs
    product = x.node.inputs[0] if x.made_by(ops.Slice) and x.node.op.axis == x.rank - 1 else x
    if not product.made_by(ops.MatMul) or op.axis >= x.rank - 1:
        return None
    rows, weights = product.node.inputs
    parts = [product] if product is x else [user.output for user in product.users if isinstance(user.op, ops.Slice)]
    if weights.rank != 2 or not all(bound.constant for bound in bounds) or len(parts) < len(product.users):
        return None
    if not all(user.op == op and user.inputs == (part, *bounds) for part in parts for user in part.users):
        return None
    if product is not x and any(part.node.op.axis != x.rank - 1 for part in parts):
        return None
    fewer = b.add(product.node.op, b.add(op, rows, *bounds), weights)
    return {
        part.users[0].output: fewer if part is product else b.add(part.node.op, fewer, *part.node.inputs[1:])
        for part in parts
    }


@replacer(ops.MatMul, phase="speed", target="cpu")
def join_linear_layers(b: Builder, node: Node) -> Value | None:
    """Two layers with no activation between them are one, where that has no more weights."""
    x, second = node.inputs
    if not (layer := dense_layer_of(x)) or len(x.uses) > 1 or not second.constant:
        return None
    product, bias = layer
    rows, first = product.inputs
    if (first.rank, second.rank) != (2, 2) or product.op.transpose_b or node.op.transpose_b:
        return None
    (inputs, middle), (_, outputs) = first.type.static_shape, second.type.static_shape
    if x.dtype != F32 or inputs * outputs > min(middle * (inputs + outputs), _MOST_JOINED_WEIGHTS):
        return None
    joined = rows @ (first @ second)
    return joined + b.reshape(bias, [-1]) @ second if bias else joined
