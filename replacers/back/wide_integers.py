"""Arithmetic on 64-bit integers that may pass 2**31, which OpenVINO 2024 and 2026 do in 32 bits.

Sums and products wrap round, so they are right if only their end result is small, as an index is. It matters where a
wide number is divided, compared, cast to a float or returned. A remainder is then made exact, and the rest refused.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mo_rnn.plugin import (
    I32,
    Builder,
    Graph,
    Node,
    Options,
    Tensor,
    UnsupportedError,
    Value,
    ancestors,
    is_size,
    ops,
    replacer,
)

from .reach import Reach, moves, respell
from .wide_inputs import ORDINARY, is_64_bits, size_by_use

WIDE = 2**31
_NO_LIMIT = 2**62  # from here on a constant is a bound, which the runtime cuts to its own largest
_MOST_SWEEPS = 40  # a loop's state that doubles is wide by then, and one that counts is not
_REMAINDERS = (ops.Mod, ops.FloorMod)
_DIVISIONS = (*_REMAINDERS, ops.Divide, ops.FloorDivide)
_RING = (ops.Add, ops.Subtract, ops.Multiply)
GROWING = (*_RING, ops.ReduceSum, ops.ReduceProd, ops.CumSum, ops.MatMul)
_COMPARING = (ops.Predicate, ops.Minimum, ops.Maximum, ops.ReduceMax, ops.ReduceMin, ops.Abs, ops.Sign, ops.TopK)


class _Assumed(NamedTuple):
    """How large the numbers are taken to be that nothing bounds."""

    input: float
    size: float
    length: float = 0  # the least for an input that serves as an index or a length
    terms: float = 0  # of a sum along a free axis; 0 if sums are taken not to grow


_AT_MOST = _Assumed(2**29, 2**20)  # decides what is made exact; a sum of a few inputs still fits
_ORDINARY = _Assumed(ORDINARY, 2**10)  # decides what is refused; a product of two inputs, or three sizes, still fits
POSSIBLE = _AT_MOST._replace(length=2**20, terms=2**10)  # decides what is checked as the model runs


@replacer(Graph, phase="back")
def keep_integers_narrow(graph: Graph, options: Options) -> None:
    reach = Reach(graph)
    if remainders := [node for node in reach.of_kind(ops.FloorMod) if is_64_bits(node.output)]:
        sizes = magnitudes(reach, _AT_MOST)
        narrow = {x for x in sizes if x.constant or not _is_wide(x, sizes)}
        terms = {node: ancestors([node.inputs[0].node], narrow) for node in remainders if node.inputs[0] not in narrow}
        hashes = [node for node in terms if _can_be_exact(node, terms[node], sizes)]
        respell(hashes, lambda b, node: _exact_remainder(b, node, terms[node]))
        reach = Reach(graph)
    sizes = magnitudes(reach, _ORDINARY)
    for value in sizes:
        if _is_wide(value, sizes) and any(needs_all_bits(value, user, graph) for user in value.users):
            raise _too_wide(value, sizes)


def _is_wide(x: Value, sizes: Mapping[Value, float]) -> bool:
    return is_64_bits(x) and sizes[x] >= WIDE


def needs_all_bits(x: Value, user: Node, model: Graph) -> bool:
    if x.constant and isinstance(user.op, _RING):
        return True
    if isinstance(user.op, ops.Convert):
        return user.output.dtype.kind in "fb"
    if isinstance(user.op, _COMPARING):
        return not x.constant
    return isinstance(user.op, _DIVISIONS) or (isinstance(user.op, ops.Result) and user.graph is model)


def _too_wide(x: Value, sizes: Mapping[Value, float]) -> UnsupportedError:
    what = f"it computes with {sizes[x]:.0f}" if x.constant else "its result may pass 2**31"
    return UnsupportedError(
        f"{what}, but OpenVINO's integers have 32 bits",
        hint='If an input is small, give its type, as in --input "x{i16}". Or cut the model after it with --input.',
        node=str((x.users[0] if x.constant else x.node).origin),
    )


def magnitudes(reach: Reach, assumed: _Assumed) -> dict[Value, float]:
    """How far from 0 each integer tensor may be."""
    integers = [x for node in reach.nodes for x in node.outputs if x.dtype.kind in "iu"]
    sizes = dict.fromkeys(integers, 0.0)
    for x in reach.graph.inputs:
        if x in sizes:
            by_use = size_by_use(reach, x)
            sizes[x] = min(max(by_use, assumed.length) if by_use else assumed.input, _largest_of_type(x))
    for x in integers:
        if x.constant:
            sizes[x] = _largest_in(x.constant, any(isinstance(user.op, _RING + _DIVISIONS) for user in x.users))
    for _ in range(_MOST_SWEEPS):
        before = dict(sizes)
        for x in integers:
            sizes[x] = max(sizes[x], min(_magnitude(x, sizes, assumed), _largest_of_type(x)))
            for alias in reach.aliases.get(x, ()):
                sizes[alias] = max(sizes[alias], sizes[x])
        if sizes == before:
            break
    return sizes


def _largest_of_type(x: Value) -> float:
    return float(np.iinfo(x.dtype).max)


def _largest_in(tensor: Tensor, with_bounds: bool) -> float:
    if tensor.dtype.itemsize == 1:  # quantised weights need not be read
        return 255
    numbers = (block.astype(float) for block in tensor.blocks())
    blocks = (np.abs(block) - (block == -(2**31)) for block in numbers)  # the least int32 fits
    return max((float(block.max(initial=0, where=with_bounds | (block < _NO_LIMIT))) for block in blocks), default=0)


def _magnitude(result: Value, sizes: Mapping[Value, float], assumed: _Assumed) -> float:
    node = result.node
    op, operands = node.op, [sizes.get(x, assumed.input) for x in node.inputs]
    if not result.constant and result.type.content and all(map(is_size, result.type.content)):
        match op:  # any number looks like a size once it is cut off at 0
            case ops.Maximum():
                return max(assumed.size, *operands)
            case ops.Minimum():
                return max(assumed.size, min(operands))
        return assumed.size
    match op:
        case ops.Const() | ops.Parameter() | ops.Loop() | ops.If():  # these are given, or are aliases
            return 0
        case ops.Add() | ops.Subtract():
            return sum(operands)
        case ops.Multiply():
            return math.prod(operands)
        case ops.Power() if node.inputs[1].constant:
            return operands[0] ** min(operands[1], 8) * 2 ** min(max(operands[1] - 8, 0), 64)
        case ops.Mod() | ops.FloorMod():
            return max(operands[1] - 1, 0)
        case ops.Divide() | ops.FloorDivide() if isinstance(divisor := node.inputs[1].scalar, int) and divisor:
            return operands[0] / abs(divisor)
        case ops.Convert() if node.inputs[0].dtype.kind == "b":
            return 1
        case ops.ReduceSum() | ops.CumSum() | ops.MatMul() if assumed.terms:
            return max(math.prod(operands) * assumed.terms, assumed.size)
        case ops.ReduceProd() if assumed.terms:
            return operands[0] ** 2
        case ops.ReduceSum() | ops.CumSum():
            return max(operands[0], assumed.size)
        case ops.Minimum() | ops.Maximum():
            bounds = [x for x in node.inputs if x.constant and sizes[x] >= ops.END]
            return max((sizes[x] for x in node.inputs if x not in bounds), default=0)
        case ops.Elementwise() | ops.Reduce() | ops.ReadValue() if not isinstance(op, ops.Select):
            return operands[0]
    return max((size for port, size in enumerate(operands) if moves(node, port)), default=assumed.size)


def _can_be_exact(remainder: Node, terms: Sequence[Node], sizes: Mapping[Value, float]) -> bool:
    """It cannot where the source's own 64 bits may wrap round."""
    dividend, modulus = remainder.inputs[0], remainder.inputs[1].scalar
    if not isinstance(modulus, int) or not 0 < modulus < WIDE // 4 or sizes[dividend] >= _NO_LIMIT / 2:
        return False
    return all(isinstance(term.op, _RING) for term in terms)


def _exact_remainder(b: Builder, node: Node, terms: Sequence[Node]) -> Value:
    """The remainder of a sum or a product is that of its operands' remainders. `terms` compute the wide dividend."""
    dividend, modulus = node.inputs[0], node.inputs[1].scalar

    def rest(x: Value) -> Value:
        return b.add(ops.FloorMod(), x, modulus)

    def product(x: Value, y: Value) -> Value:
        """By Horner's rule, over digits of `y` that are small enough."""
        base = WIDE // 2 // modulus
        if modulus**2 < WIDE:
            return x * y
        total = b.const(0, I32)
        for power in reversed(range(math.ceil(math.log(modulus + 1, base)))):
            total = rest(total * base + x * b.add(ops.FloorMod(), y / base**power, base))
        return total

    rests: dict[Value, Value] = {}

    def reduced(x: Value) -> Value:
        """In 32 bits, which say that it is narrow."""
        return rests.get(x) or b.cast(rest(x), I32)

    for term in terms:
        left, right = map(reduced, term.inputs)
        rests[term.output] = rest(
            product(left, right) if isinstance(term.op, ops.Multiply) else b.add(term.op, left, right)
        )
    return b.cast(reduced(dividend), dividend.dtype)
