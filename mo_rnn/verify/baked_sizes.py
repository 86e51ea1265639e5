"""Finds the numbers in a file that may stem from a size that it fixes.

When that size is freed, the source keeps those numbers. It could then agree with an IR that wrongly kept them too.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .. import ops
from ..analysis.step_picks import step_picks
from ..graph.graph import Graph, Node, Value
from ..types import dims
from ..types.dims import Dim, Symbol


class BakedSize(NamedTuple):
    node: Node
    is_forced: bool  # the number must change with the size, so the freed source is wrong at any other


def baked_sizes(graph: Graph, old: Mapping[Symbol, int], kept: Collection[str]) -> Iterator[BakedSize]:
    """`old` has the file's size for each freed symbol. The numbers of the nodes in `kept` stay; "*" is all."""
    for x, axis, steps in step_picks(graph):
        if len(steps) in _old_sizes(x.shape[axis], old):
            yield BakedSize(steps[-1], is_forced=True)
    for node in graph.all_nodes():
        inputs = [x for x in node.inputs if x]
        if not inputs or node.origin.name in kept:
            continue
        met = {size for x in inputs for dim in x.shape for size in _old_sizes(dim, old)}
        if _is_forced(node, met, set(old.values())):
            yield BakedSize(node, is_forced=True)
        elif "*" in kept:
            continue
        elif _is_position(node, old) or any(_may_follow(node, size, size in met) for size in old.values() if size > 1):
            yield BakedSize(node, is_forced=False)


def _old_sizes(dim: Dim, old: Mapping[Symbol, int]) -> set[int]:
    """The size that a freed dimension had in the file, as a set of one. Empty for any other dimension."""
    size = dims.substitute(dim, old)
    return {size} if isinstance(size, int) and not isinstance(dim, int) else set()


def _is_forced(node: Node, met: Collection[int], freed: Collection[int]) -> bool:
    """Whether the node holds the old size in a Reshape's target, in a loop's bound, or as every row's length."""
    if isinstance(node.op, ops.Reshape) and met:
        before, after = (math.prod(n for n in x.shape if isinstance(n, int)) for x in (node.inputs[0], node.output))
        return bool(after and before % after)
    if isinstance(node.op, ops.Loop):
        tests = [x for inner in node.op.body.all_nodes() if isinstance(inner.op, ops.Less) for x in inner.inputs]
        return any(_number(x) in {*met, *freed} for x in (*node.inputs, *tests))
    return isinstance(node.op, ops.RNNSequence) and _number(ops.Ports(*node.inputs).lengths) in met


def _is_position(node: Node, old: Mapping[Symbol, int]) -> bool:
    """Whether the node has a position or a window on a freed axis that may have been computed from the old size."""
    op, shape = node.op, node.inputs[0].shape if node.inputs[0] else ()
    if isinstance(op, ops.Slice | ops.Gather):
        positions = [number for x in node.inputs[1:] if (number := _number(x)) is not None]
        return any(
            min(2, max(size - 1, 1)) <= at <= size or at == -size < -1
            for size in _old_sizes(shape[op.axis], old)
            for at in positions
        )
    if isinstance(op, ops.TopK):
        return _number(node.inputs[1]) in _old_sizes(shape[op.axis], old)
    if isinstance(op, ops.Pool):
        windows = zip(shape[2:], op.kernel, op.strides)
        return any(
            n > 1 and size % n == 0 and step in (n, size) for dim, n, step in windows for size in _old_sizes(dim, old)
        )
    return False


def _may_follow(node: Node, size: int, meets_axis: bool) -> bool:
    """Whether the node has a factor such as 1/T, or repeats data to a multiple of the old size."""
    if isinstance(node.op, ops.Multiply | ops.Divide):
        factors = [number for x in node.inputs if x and x.dtype.kind == "f" and (number := _number(x))]
        return any(
            math.isclose(factor, size**power, rel_tol=1e-3) for factor in factors for power in (1, -1, 0.5, -0.5)
        )
    if isinstance(node.op, ops.Tile | ops.Broadcast) or (meets_axis and isinstance(node.op, ops.Gather)):
        x = node.inputs[0]
        pairs = itertools.zip_longest(node.output.shape[::-1], x.shape[::-1])
        return not x.constant and any(new and new != dim and new % size == 0 for new, dim in pairs)
    return False


def _number(x: Value | None) -> float | None:
    """The value of a small constant whose elements are all equal, or else None."""
    if x is None or not x.constant or not 0 < x.constant.size <= 1024:
        return None
    numbers = np.unique(x.constant.array())
    return numbers.item() if numbers.size == 1 else None
