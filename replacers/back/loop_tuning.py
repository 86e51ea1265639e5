"""What makes a loop fast, and the rule for when that pays.

Beyond its arithmetic, a loop costs a few microseconds an iteration, and about one for each op whose shape is free. So
an iteration takes several steps, and a batch of one gets a body of its own, with fixed shapes. Both lengthen the time
to load, and neither shows once a step's work, counted in multiply-adds, is large.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence

from mo_rnn.plugin import Builder, Dim, Graph, ShapeError, Value, control, dims, ops

from . import costs

MOST_TUNED_WORK = 1 << 21
MOST_UNROLLED_STEPS = 64
_LARGEST_TUNED_BODY = 150  # nodes; each copy of them takes time to load
_STEP_COUNTS = range(10, 3, -1)  # more than ten are slower again


def steps_per_iteration(time: int) -> int:
    """The most steps that leave the least padding."""
    if time <= max(_STEP_COUNTS):
        return max(time, 1)
    return min(_STEP_COUNTS, key=lambda steps: -time % steps)


def least_work(body: Graph, allows_branches: bool = False) -> float:
    """The multiply-adds of one step; infinite where that is hard to tell, or the body is too large to copy."""
    nodes = [node for node in body.all_nodes() if not isinstance(node.op, ops.Const)]
    # Copies of a random op would draw the same numbers.
    uncounted = (ops.Loop, ops.Windowed, ops.RandomUniform, *([] if allows_branches else [ops.If]))
    if len(nodes) > _LARGEST_TUNED_BODY or any(isinstance(node.op, uncounted) for node in nodes):
        return math.inf
    products = [node.output.type.size * node.inputs[0].shape[-1] for node in nodes if isinstance(node.op, ops.MatMul)]
    layers = [x.type.size for node in nodes if isinstance(node.op, ops.NativeSequence) for x in node.inputs[-3:]]
    return costs.typical(sum(products + layers))


def in_groups(b: Builder, sequence: Value, steps: int) -> Value:
    """[T, ...] as [T / steps, steps, ...]."""
    time, *others = _sizes(b, sequence)
    return b.reshape(sequence, [time / steps, steps, *others])


def ungrouped(b: Builder, groups: Value) -> Value:
    count, steps, *others = _sizes(b, groups)
    return b.reshape(groups, [count * steps, *others])


def may_be_one_row(batch: Dim) -> bool:
    """Whether it is free, and 1 for one row of the inputs. The rows of five bands each are never one."""
    return not isinstance(batch, int) and dims.may_equal(batch, 1) and costs.typical(batch) <= 1


def with_body_for_one_row(
    b: Builder, batch: Dim, inputs: Sequence[Value], build: Callable[[Builder, Sequence[Value]], Sequence[Value]]
) -> Sequence[Value]:
    """`build(b, inputs)`. For a free `batch` it is built twice: once for inputs in which that dimension is 1."""
    if not may_be_one_row(batch):
        return build(b, inputs)

    def one_row(b: Builder, x: Value) -> Value:
        """Unlike a Reshape, this stays valid when a user fixes the batch at another size."""
        for axis in (axis for axis, dim in enumerate(x.shape) if dim == batch):
            x = b.gather(x, [0], axis)
        return x

    is_one = b.add(ops.Equal(), b.scalar(batch, *inputs), 1)
    with contextlib.suppress(ShapeError):  # the free size need not be a batch, and the body may not take 1 for it
        return control.branch(
            b, is_one, lambda b: build(b, [one_row(b, x) for x in inputs]), lambda b: build(b, inputs)
        )
    return build(b, inputs)


def _sizes(b: Builder, x: Value) -> list[Value]:
    return [b.dim(x, axis) for axis in range(x.rank)]
