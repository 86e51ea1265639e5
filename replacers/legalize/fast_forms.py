"""Spellings of ordinary ops that convert, load or run faster."""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import F32, Builder, Derived, Node, Shape, Stored, Tensor, Value, ops, replacer

from ..cleanup.gate_products import dense_layer_of
from .loop_buffers import copy_of

_MOST_UNFUSED_ELEMENTS = 4096


class PRelu(ops.Elementwise, ir="opset1", ir_type="PReLU"):
    function = lambda x, slope: np.where(x < 0, x * slope, x)  # noqa: E731


@replacer(ops.Select, phase="legalize")
def fuse_prelu(b: Builder, node: Node) -> Value | None:
    """One op in place of three, which the runtime also fuses into a convolution or a MatMul."""
    is_negative, scaled, x = node.inputs
    if not (is_negative.made_by(ops.Less) and scaled.made_by(ops.Multiply)) or x.dtype.kind != "f":
        return None
    (compared, zero), (factor, slope) = is_negative.node.inputs, scaled.node.inputs
    fits = compared is x is factor and x.rank and x.shape == node.output.shape
    if not (fits and slope.constant and zero.constant and zero.constant.is_all(0)):
        return None
    # The IR's op would apply a vector of slopes along axis 1.
    return b.add(PRelu(), x, b.unsqueeze(slope, range(x.rank - slope.rank)))


@replacer(ops.Elementwise, phase="legalize", target="cpu")
def activate_apart_from_product(b: Builder, node: Node) -> Value | None:
    """To fuse an activation, the runtime takes a kernel that is slow to start. For a small product that is a loss."""
    computed = [x for x in node.inputs if not x.constant]
    if len(computed) != 1 or len(computed[0].uses) > 1:
        return None
    (x,) = computed
    y = x.behind(ops.Reshaping, lambda step: len(step.inputs[0].uses) == 1)
    is_small = x.type.is_static and x.type.size <= _MOST_UNFUSED_ELEMENTS
    if not is_small or x.dtype != F32 or not dense_layer_of(y) or dense_layer_of(node.output):
        return None
    if y is not x and isinstance(node.op, ops.Add):  # a bias behind a reshape is not fused anyway
        return None
    copy = copy_of(b, x)
    return b.add(node.op, *(copy if operand is x else operand for operand in node.inputs))


@replacer(ops.Reshape, phase="legalize")
def reshape_by_constant(b: Builder, node: Node) -> Value | None:
    """With 0 to copy a dimension and -1 for what is left, most targets need no arithmetic on shapes."""
    (x, target), shape = node.inputs, node.output.shape
    if target.constant or 0 in shape:
        return None
    pattern = _pattern(x.shape, shape)
    return None if pattern.count(-1) > 1 else b.add(ops.Reshape(special_zero=True), x, b.vector(pattern))


def _pattern(old: Shape, new: Shape) -> list[int]:
    return [
        dim if isinstance(dim, int) else 0 if old[axis : axis + 1] == (dim,) else -1 for axis, dim in enumerate(new)
    ]


@replacer(ops.MatMul, phase="legalize")
def keep_weights_as_stored(b: Builder, node: Node) -> Value | None:
    """The runtime repacks either form, so weights that the source holds as [out, in] are copied as they lie."""
    x, weights = node.inputs
    if node.op.transpose_b or weights.rank != 2 or not weights.constant or not _lies_by_column(weights.constant):
        return None
    stored = b.transpose(weights)
    if stored.shape == weights.shape and _is_multiplied(stored):
        return None  # the runtime caches repacked weights by address and shape, and would give both products the same
    return b.add(ops.MatMul(transpose_b=True), x, stored)


def _is_multiplied(weights: Value) -> bool:
    return any(user.op == ops.MatMul() for user in weights.users)


def _lies_by_column(matrix: Tensor) -> bool:
    flipped = False
    while isinstance(matrix, Derived) and len(matrix.inputs[0].shape) == 2:
        flipped ^= isinstance(matrix.op, ops.Transpose)
        matrix = matrix.inputs[0]
    if isinstance(matrix, Stored):
        row_stride, column_stride = matrix.view.strides
        flipped ^= abs(row_stride) < abs(column_stride)
    return flipped
