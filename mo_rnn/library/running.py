"""Running totals along an axis. The runtime has only running sums, so each of these is a loop."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import ops
from ..graph import control
from ..graph.builder import Builder
from ..graph.graph import Value
from .formulas import Formula, log_add_exp, of_op


def totals(b: Builder, x: Value, axis: int, start: float, combine: Formula, exclusive: bool = False) -> Value:
    """Each element combined with those before it. An `exclusive` total leaves out the element itself."""

    def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        total = combine(b, states[0], slices[0])
        return control.Step([total], states if exclusive else [total])

    steps = b.move_axis(x, axis, 0)
    (stack,) = control.loop(b, step, [b.full(steps.shape[1:], start, x.dtype, x)], [steps]).stacks
    return b.move_axis(stack, 0, axis)


def product(b: Builder, x: Value, axis: int, exclusive: bool = False, reverse: bool = False) -> Value:
    if reverse:
        return b.reverse(product(b, b.reverse(x, axis), axis, exclusive), axis)
    return totals(b, x, axis, 1, of_op(ops.Multiply()), exclusive)


def log_sum_exp(b: Builder, x: Value, axis: int) -> Value:
    return totals(b, x, axis, -math.inf, log_add_exp)
