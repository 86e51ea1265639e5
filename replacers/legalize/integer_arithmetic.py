"""Integer ops that OpenVINO 2024 and 2026 compute in float32, or that they stop at a type's end, spelled exactly."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping

import numpy as np

from mo_rnn.plugin import I32, Builder, DType, Graph, Node, Options, Value, dims, formulas, number_in, ops, replacer

from ..back.reach import Reach, respell
from ..back.wide_inputs import size_by_use
from ..back.wide_integers import GROWING, POSSIBLE, magnitudes

EXACT_IN_FLOAT = 2**24
_EXPONENT_BITS = 5  # a higher power of any base but 0, 1 and -1 passes 32 bits


@replacer(Graph, phase="legalize")
def wrap_narrow_integers(graph: Graph, options: Options) -> None:
    """A result that does not fit 8 or 16 bits wraps round. The runtime gives the nearest bound, or keeps more bits."""
    nodes = Reach(graph).of_kind(*GROWING, ops.Negative, ops.Abs, ops.Power, ops.Convert)
    respell(filter(_may_wrap, nodes), _wrapped)


def _may_wrap(node: Node) -> bool:
    source, dtype = node.inputs[0].dtype, node.output.dtype
    if dtype.kind not in "iu" or dtype.itemsize >= I32.itemsize:
        return False
    return not isinstance(node.op, ops.Convert) or (source.kind in "iu" and not np.can_cast(source, dtype))


def _wrapped(b: Builder, node: Node) -> Value:
    operands, dtype = [b.cast(x, I32) for x in node.inputs], node.output.dtype
    whole = operands[0] if isinstance(node.op, ops.Convert) else b.add(node.op, *operands)
    lowest = int(np.iinfo(dtype).min)
    return b.cast(b.add(ops.FloorMod(), whole - lowest, 256**dtype.itemsize) + lowest, dtype)


@replacer(Graph, phase="legalize")
def keep_large_integers_exact(graph: Graph, options: Options) -> None:
    """Float32 rounds from 2**24 on. Masks, lengths and indices stay below that, and keep the runtime's own ops."""
    reach = Reach(graph)
    kinds = (ops.ReduceSum, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin, ops.Relu, ops.Power)
    nodes = [node for node in reach.of_kind(*kinds) if has_32_bits(node.output.dtype)]
    sizes = magnitudes(reach, POSSIBLE) if nodes else {}
    respell([node for node in nodes if _may_round(node, sizes) and not size_by_use(reach, node.output)], _exact)


def has_32_bits(dtype: DType) -> bool:
    return dtype.kind in "iu" and dtype.itemsize >= I32.itemsize


def _may_round(node: Node, sizes: Mapping[Value, float]) -> bool:
    x = node.inputs[0]
    if isinstance(node.op, ops.ReduceSum | ops.ReduceMean):
        count = dims.product(x.shape[axis] for axis in node.op.axes)
        return sizes[x] * (count if isinstance(count, int) else POSSIBLE.size) >= EXACT_IN_FLOAT
    return isinstance(node.op, ops.Power) or sizes[x] >= EXACT_IN_FLOAT


def _exact(b: Builder, node: Node) -> Value:
    op, x = node.op, node.inputs[0]
    if isinstance(op, ops.Relu):
        return b.add(ops.Maximum(), x, 0)
    if isinstance(op, ops.Power):
        return _power(b, node)
    if isinstance(op, ops.ReduceMin):
        y = -1 - functools.reduce(functools.partial(_largest, b), op.axes, -1 - b.cast(x, I32))
    else:
        y = functools.reduce(functools.partial(_largest if isinstance(op, ops.ReduceMax) else _sum, b), op.axes, x)
    if isinstance(op, ops.ReduceMean):
        y = y / b.cast(math.prod((b.dim(x, axis) for axis in op.axes), start=b.const(1)), y.dtype)
    return b.cast(y if op.keep_dims else b.squeeze(y, op.axes), x.dtype)


def _sum(b: Builder, x: Value, axis: int) -> Value:
    return b.gather(b.add(ops.CumSum(axis), _never_empty(b, x, axis, 0)), [-1], axis)


def _largest(b: Builder, x: Value, axis: int) -> Value:
    return b.add(ops.TopK(axis), _never_empty(b, b.cast(x, I32), axis, np.iinfo(I32).min), 1)


def _never_empty(b: Builder, x: Value, axis: int, fill: int) -> Value:
    return x if dims.at_most(1, x.shape[axis]) else b.pad_axis(x, axis, 1, 0, fill)


def _power(b: Builder, node: Node) -> Value:
    """By repeated squaring. The runtime's own op is right for the exponents that this leaves out."""
    base, exponent = node.inputs
    number = number_in(exponent)
    if number is not None and 0 < number < 2**_EXPONENT_BITS and base.shape == node.output.shape:
        return formulas.chain(b, ops.Multiply(), [base] * int(number))
    product, rest = b.const(1, base.dtype), exponent
    for _ in range(_EXPONENT_BITS):
        product = product * b.where(b.add(ops.Equal(), b.add(ops.FloorMod(), rest, 2), 1), base, 1)
        base, rest = base * base, b.add(ops.FloorDivide(), rest, 2)
    return b.where(b.add(ops.Equal(), rest, 0), product, node.output)
