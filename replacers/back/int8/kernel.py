"""The runtime's integer kernel for an LSTM, or for a GRU that resets before its product.

In OpenVINO 2024 and 2026 the kernel has five silent faults, which this module works around. A "step" is a quantisation
scale, as in `rounding`.

1. It uses x's step for h too. So x is scaled to h's range, -1 to 1, and W is scaled by the inverse factor.
2. It uses the step of each row of W for that row of R too. So both get the larger of the two. If that is too coarse for
   R, x is fed in several copies, each with a share of W, which makes W's step smaller.
3. It swaps an LSTM's f and i weights, but not their steps. So those two gates get the same steps.
4. Two kernels of the same shape both use the first one's steps. So x is padded with zeros until their shapes differ.
5. Without VNNI, the sum of two neighbouring products saturates. See `rounding.FinestSteps`.
"""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from mo_rnn.plugin import F32, Builder, Graph, Node, Options, Value, ops, quantized, replacer
from mo_rnn.plugin import known as values_of

from ..kernels import Kernel
from .ranges import Range
from .rounding import INT8, FinestSteps, Int8Const, OwnSteps, dividing, in_steps, shares_in_steps, shifts

_PADDING = 4  # features added at a time; the kernel reads them in groups of four
_FINEST = FinestSteps(in_pairs=True)


class Int8Cell(ops.Cell):
    """The cell of a kernel that is to run in integers, with the range of its input."""

    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    copies: int = 1  # how many times x is fed, each time with a share of W


def int8_kernels(graph: Graph) -> list[Node]:
    return [node for node in graph.all_nodes() if isinstance(node.op, Kernel) and isinstance(node.op.cell, Int8Cell)]


def _input_grid(b: Builder, w: Value, r: Value, known: Range) -> tuple[Value, Value]:
    """Returns a divisor and an offset that map x into -1 to 1, so that zero lands exactly on one of the 256 levels."""
    low, high = np.minimum(known.low, 0), np.maximum(known.high, 0)
    half = np.where(high > low, (high - low) / 2, 1)
    if known.magnitude > 1 and quantized.has_8_bits(w.constant) and quantized.has_8_bits(r.constant):
        # If the divisor is a multiple of step_of_r / step_of_w, the scaled W fits R's steps without a second rounding.
        step_of_w, step_of_r = (np.median(values_of(b.add(OwnSteps(), x), "the steps")) for x in (w, r))
        if step_of_w and 0 < (unit := step_of_r / step_of_w) <= half.max():
            half = np.ceil(half / unit) * unit
    return b.const(half, F32), b.const(np.rint(-(high + low) / 2 / half * 127) / 127, F32)


def copies_needed(b: Builder, w: Value, r: Value, known: Range) -> int:
    """How many copies of x make W's steps fine enough for 90% of R's rows.

    A quantised R must be able to keep its own steps. A float R may lose one bit.
    """
    wide = b.add(_FINEST, w * _input_grid(b, w, r, known)[0])
    finest = b.add(_FINEST, r)
    allowed = b.add(ops.Maximum(), finest, b.add(OwnSteps(), r)) if quantized.has_8_bits(r.constant) else 2 * finest
    ratios = np.nan_to_num(values_of(wide / allowed, "the steps"), nan=1)
    return max(1, math.ceil(np.quantile(ratios, 0.9)))


@replacer(Graph, phase="back", at_end=True)
def round_kernel_weights(graph: Graph, options: Options) -> None:
    taken: dict[Hashable, Hashable] = {}
    for node in int8_kernels(graph):
        x, *_, w, r, _ = node.inputs
        weights, cell, features = (w.constant, r.constant, node.op.cell), node.op.cell, x.shape[2] * node.op.cell.copies
        while taken.setdefault((cell.kind, cell.hidden_size, node.op.direction, features), weights) != weights:
            features += _PADDING
        with Builder(node.graph, node.origin) as b:
            node.graph.set_inputs(node, _integer_inputs(b, node, features - x.shape[2] * cell.copies))
        node.graph.prune()


def _integer_inputs(b: Builder, node: Node, padding: int) -> tuple[Value, ...]:
    x, *states_and_lengths, w, r, bias = node.inputs
    cell: Int8Cell = node.op.cell
    w, r = b.squeeze(w, 0), b.squeeze(r, 0)
    half, offset = _input_grid(b, w, r, Range(np.array(cell.low), np.array(cell.high)))
    share = w * (half / cell.copies)
    steps = _shared_steps(b, cell, b.concat([share] * cell.copies, 1), r)
    if quantized.has_8_bits(w.constant):
        parts = shares_in_steps(b, share, steps, cell.copies)
    else:  # equal shares still give 8 bits of precision, and the .bin stores them once
        parts = [in_steps(b, share, steps)] * cell.copies
    offsets = [offset + shift / 127 for shift in shifts(cell.copies)]
    for part, own in zip(parts, offsets):
        if not _is_all(own, 0):
            bias = bias - b.reduce(ops.ReduceSum, b.cast(part, F32) * steps * own, 1)

    x = x if _is_all(half, 1) else x * (1 / half)
    x = b.concat([x if _is_all(own, 0) else x + own for own in offsets], 2)
    if padding:
        x, parts = b.pad_axis(x, 2, 0, padding), [*parts, b.full([w.shape[0], padding], 0, INT8)]
    integers = b.concat([b.unsqueeze(part, 0) for part in parts], 2), b.unsqueeze(in_steps(b, r, steps), 0)
    matrices = (Int8Const.of(matrix, b.unsqueeze(steps, 0)) for matrix in integers)
    return (x, *states_and_lengths, *map(b.add, matrices), bias)


def _shared_steps(b: Builder, cell: ops.Cell, w: Value, r: Value) -> Value:
    """One step for each row that serves both W and R, and for an LSTM both the f and the i gate."""

    def tied(steps: Value) -> Value:
        if cell.kind != ops.LSTM:
            return steps
        f, i, *others = b.split(steps, 4, 0)
        return b.concat([*[b.add(ops.Maximum(), f, i)] * 2, *others], 0)

    finest = tied(b.add(ops.Maximum(), b.add(_FINEST, w), b.add(_FINEST, r)))
    return dividing(b, finest, tied(b.add(OwnSteps(), r))) if quantized.has_8_bits(r.constant) else finest


def _is_all(x: Value, number: float) -> bool:
    return bool(x.constant and x.constant.is_all(number))
