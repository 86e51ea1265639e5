"""Spellings of ordinary ops that convert, load or run faster."""

from __future__ import annotations

import math

import numpy as np

from mo_rnn.plugin import F32, Builder, Node, Shape, Value, dims, ops, replacer

from ..cleanup.gate_products import dense_layer_of
from .compression import Unpack, is_stored
from .copies import CopyOfSizes, on_copies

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
    if not is_small or x.dtype != F32 or not _is_float_layer(y) or _is_float_layer(node.output):
        return None
    if y is not x and isinstance(node.op, ops.Add):  # a bias behind a reshape is not fused anyway
        return None
    return on_copies(b, node, lambda operand: operand is x)


def _is_float_layer(y: Value) -> bool:
    return dense_layer_of(y, lambda weights: is_stored(weights, by=Unpack)) is not None


@replacer(ops.Reshape, phase="legalize")
def reshape_by_constant(b: Builder, node: Node) -> Value | None:
    """With 0 to copy a dimension and -1 for what is left, most targets need no arithmetic on shapes."""
    (x, target), shape = node.inputs, node.output.shape
    if target.constant or target.made_by(CopyOfSizes) or 0 in shape:
        return None
    pattern = _pattern(x.shape, shape)
    if pattern.count(-1) > 1:
        return None
    if -1 in pattern and not _leaves_right_size(x.shape, shape, pattern):
        # Behind a copy, OpenVINO 2026 does not put a -1 in place of a size by itself.
        return b.add(node.op, x, b.add(CopyOfSizes(), target, target))
    return b.add(ops.Reshape(special_zero=True), x, b.vector(pattern))


def _leaves_right_size(old: Shape, new: Shape, pattern: list[int]) -> bool:
    """Where a copied dimension is 0, any size fits. The runtime then takes what the other dimensions leave."""
    copied = [axis for axis, size in enumerate(pattern) if size == 0]
    if all(dims.at_most(1, old[axis]) for axis in copied):
        return True
    rest = dims.product(dim for axis, dim in enumerate(old) if axis not in copied)
    return rest // math.prod(size for size in pattern if size > 0) == new[pattern.index(-1)]


def _pattern(old: Shape, new: Shape) -> list[int]:
    return [
        dim if isinstance(dim, int) else 0 if old[axis : axis + 1] == (dim,) else -1 for axis, dim in enumerate(new)
    ]
