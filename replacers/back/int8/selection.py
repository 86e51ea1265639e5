"""Decides what each layer stores and computes in 8 bits. It runs before lowering hides the ranges of their inputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from mo_rnn.plugin import F32, Builder, Graph, Int8Level, Int8Plan, Node, Options, Value, dims, ops, quantized, replacer

from .. import costs
from . import products, source_rounding, storage
from .cell_forms import Int8Layer
from .kernel import copies_needed
from .ranges import Range, Ranges

_FEWEST_WEIGHTS = 1 << 17  # in a smaller dense layer, rounding the input costs what the integer product saves
_FEWEST_UNITS = 48
_FEWEST_CHANNELS = 16
_LEAST_CONVOLUTION_WORK = 1 << 21  # multiply-adds
_MOST_COPIES = 6  # of x, in the integer kernel


class _Task(NamedTuple):
    level: Int8Level
    known: Range  # of the input
    is_tight: bool  # whether `known` is narrow enough to quantise the input with fixed levels
    has_unit_state: bool
    by_matmul: bool


@replacer(Graph, phase="back")
def select_integer_layers(graph: Graph, options: Options) -> None:
    plan = options.int8_plan or Int8Plan()
    levels, layers = dict(plan.levels), quantized.layers_with_weights(graph) if plan.levels else {}
    names = {node: name for name, layer in layers.items() if levels.get(name) for node in layer.nodes}
    if plan.is_probing:
        return _add_probes(graph, plan, {name: layers[name].nodes for name in names.values()})
    from_source = dict.fromkeys(source_rounding.rounding_products(graph))
    if not names and not from_source:
        return

    ranges, tasks = Ranges(graph), {}
    for node in {**names, **from_source}:
        level = Int8Level.KERNEL if node in from_source else levels[names[node]]
        if options.target != "cpu" or not _gains(node):
            level = Int8Level.WEIGHTS
        calibrated = level == Int8Level.KERNEL and node not in from_source and plan.range_of(names[node])
        has_unit_state = isinstance(node.op, ops.RNNSequence) and ranges.has_unit_state(node)
        tasks[node] = _Task(level, *_input_range(node, ranges, calibrated or None), has_unit_state, plan.by_matmul)
    for node, task in tasks.items():
        with Builder(node.graph, node.origin) as b:
            outputs = _rewritten(b, node, task)
        node.graph.rewire({old: new for old, new in zip(node.outputs, outputs) if new is not old})
        node.graph.prune([node, *b.created])
    graph.prune()


def _add_probes(graph: Graph, plan: Int8Plan, layers: dict[str, list[Node]]) -> None:
    """For calibration, adds an output with the least and the greatest input of each layer that can use a range."""
    for name, nodes in layers.items():
        if all(node.graph is graph and _gains(node) for node in nodes):
            with Builder(graph, nodes[0].origin) as b:
                kinds = ops.ReduceMin, ops.ReduceMax
                ends = [b.reduce(kind, node.inputs[0], None) for node in nodes for kind in kinds]
                graph.add_output(b.stack(ends, 0), plan.probe_of(name))


def _gains(node: Node) -> bool:
    """Whether the node is large enough to run faster in integers."""
    x, weights = node.inputs[:2]
    if 0 in x.shape or not isinstance(node.op, ops.RNNSequence | ops.MatMul | ops.Convolution):
        return False
    if isinstance(node.op, ops.RNNSequence):
        return node.op.cell.hidden_size >= _FEWEST_UNITS
    if isinstance(node.op, ops.MatMul):
        return weights.type.size >= _FEWEST_WEIGHTS
    positions = costs.typical(dims.product(node.output.shape[2:]), costs.SEVERAL_STEPS)
    # With an odd number of channels, a kernel might pair weights of different taps.
    has_channels = weights.shape[1] >= _FEWEST_CHANNELS and weights.shape[1] % 2 == 0
    return has_channels and positions * weights.type.size >= _LEAST_CONVOLUTION_WORK and x.rank <= 4


def _input_range(node: Node, ranges: Ranges, calibrated: tuple[float, float] | None) -> tuple[Range, bool]:
    """The range of the node's input, and whether it is narrow enough to quantise the input with fixed levels."""
    x = node.inputs[0]
    if isinstance(node.op, ops.Gather):
        return Range.of(-math.inf, math.inf), False
    if source_rounding.has_moving_steps(node):
        return ranges[x.node.inputs[0]], True
    if source_rounding.is_on_fixed_steps(x):
        return ranges[x], True
    if calibrated and ranges[x].magnitude > max(1, *map(abs, calibrated)):
        return Range.of(*calibrated), True
    return ranges[x], ranges[x].magnitude <= 1


def _rewritten(b: Builder, node: Node, task: _Task) -> Sequence[Value]:
    if isinstance(node.op, ops.RNNSequence):
        return _layer(b, node, task)
    if task.level > Int8Level.WEIGHTS:
        return [_product(b, node, task)]
    return node.outputs if node.origin.rounding else storage.with_stored_weights(b, node)


def _layer(b: Builder, node: Node, task: _Task) -> Sequence[Value]:
    op, (x, w, r, *others), known = node.op, node.inputs, task.known
    # Round x as the source does. Where a few features dwarf the rest, that rounding visibly changes the answers.
    if is_rounded := node.origin.rounding == "over the input" and known.magnitude > 1:
        step, _ = products.own_grid(b, x)
        x = b.add(ops.Round(), x * (1 / step)) * step
    if task.level > Int8Level.WEIGHTS:
        may_take_kernel = task.level == Int8Level.KERNEL and task.has_unit_state and known.magnitude < math.inf
        copies = copies_needed(b, w, r, known) if may_take_kernel else 0
        op = Int8Layer(
            **op.as_dict(),
            unrounded=(w.constant, r.constant),
            low=tuple(known.low.tolist()),
            high=tuple(known.high.tolist()),
            is_tight=task.is_tight,
            is_rounded=is_rounded,
            has_unit_state=task.has_unit_state,
            copies=copies if copies <= _MOST_COPIES else 0,
            by_matmul=task.by_matmul,
        )
    if not node.origin.rounding:
        w, r = (storage.stored(b, weights, in_pairs=task.level > Int8Level.WEIGHTS) for weights in (w, r))
    return b.add_all(op, x, w, r, *others)


def _product(b: Builder, node: Node, task: _Task) -> Value:
    op, (x, weights) = node.op, node.inputs
    known = task.known if task.is_tight else task.known.sign
    if isinstance(op, ops.MatMul):
        weights = b.transpose(weights)
        multiply = functools.partial(products.dense_layer, b, weights=weights, known=known, by_matmul=task.by_matmul)
    else:
        multiply = functools.partial(products.convolution, b, weights=weights, known=known, op=op)
    if not source_rounding.has_moving_steps(node):
        return multiply(x)

    # The integers enter as they are, and their zero point is taken out of the sums.
    integers, scale, zero = (b.cast(y, F32) for y in x.node.inputs)
    scale, zero = b.reshape(scale, []), b.reshape(zero, [])
    if isinstance(op, ops.Convolution):
        integers = b.pad(integers, [0, 0, *op.pads_begin], [0, 0, *op.pads_end], fill=zero)
        unpadded = op.replace(pads_begin=(0,) * (x.rank - 2), pads_end=(0,) * (x.rank - 2))
        multiply = functools.partial(multiply, op=unpadded)
    return products.without_zero_point(b, multiply(integers), weights, zero) * scale
