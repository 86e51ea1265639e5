"""Adds the variables in which a node keeps what it needs from earlier chunks."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo_rnn.plugin import (
    Builder,
    Node,
    Operand,
    OwnState,
    Value,
    cells,
    dims,
    ops,
    passage,
    refusal,
    states_of,
    whole_axis,
)

from .causality import Memory
from .variables import unused_name


def carry(memory: Memory, own: OwnState) -> None:
    node = memory.node
    with Builder(node.graph, node.origin) as b:
        if isinstance(memory.effect, ops.Shifted):
            node.graph.rewire({node.output: _with_context(b, memory, memory.effect)})
        elif isinstance(memory.effect, ops.Expanded):
            node.graph.rewire({node.output: _with_overlap(b, memory, memory.effect)})
        elif isinstance(node.op, ops.CumSum):
            node.graph.rewire({node.output: _with_running_total(b, node)}, spare=b.created)
        else:
            carry_layer_state(node, own.hidden_ports(node))


def carry_layer_state(node: Node, ports: list[int]) -> None:
    """Makes the states at `ports` of a layer or a loop start where the previous call left them."""
    b, op = Builder(node.graph, node.origin), node.op
    if isinstance(op, ops.RNNSequence):
        inputs: list[Any] = list(ops.Ports(*node.inputs))
        initials = cells.initial_states(b, op, ops.Ports(*inputs), b.dim(inputs[0], op.batch_dim))
        names = list(op.cell.kind.states)
    else:
        inputs, initials = list(node.inputs), list(op.group(node.inputs[2:]).states)
        names = [f"state{index}" for index in range(op.states)]
    for (port, final), initial, name in zip(states_of(node), initials, names):
        if port in ports:
            if isinstance(op, ops.Loop) and not _keeps_shape(initial, op.body.outputs[port - 1]):
                raise refusal(node, "a state of its loop changes its shape")
            variable = unused_name(node.graph, f"{node.origin.name}/{name}")
            inputs[port] = b.read_state(variable, initial)
            b.assign_state(variable, final)
    node.graph.set_inputs(node, tuple(inputs))


def _keeps_shape(initial: Value, following: Value) -> bool:
    """Whether a step leaves the state's shape alone.

    A free size may get a new symbol, but not become a sum or product.
    """
    pairs = zip(initial.shape, following.shape)
    return all(old == new or (not isinstance(old, int) and dims.as_atom(new) is not None) for old, new in pairs)


def _with_context(b: Builder, memory: Memory, effect: ops.Shifted) -> Value:
    """Rebuilds a node that pads before the first step, so that the previous chunk's last steps replace the padding."""
    node, port, axis, _, _ = memory
    op, x, steps = node.op, node.inputs[port], effect.before
    if isinstance(op, ops.Concat):
        joined = _after_context(b, memory, x, b.concat(node.inputs[:port], axis), steps)
        return b.concat([joined, *node.inputs[port + 1 :]], axis)
    if isinstance(op, ops.Pad):
        first = b.gather(x, [0] * steps, axis) if op.pad_mode == "edge" else _filled(b, x, axis, steps, node.inputs[3])
        before = b.where(np.arange(x.rank) == axis, 0, node.inputs[1])
        return b.add(op, _after_context(b, memory, x, first, steps), before, *node.inputs[2:])
    if isinstance(op, ops.AvgPool) and op.exclude_pad:  # it divides by the number of real steps in its window
        op, ones = op.replace(exclude_pad=False), b.full((1, 1, *x.shape[2:]), 1, x.dtype, x)
        return _slid(b, memory, effect, op, x) / _slid(b, memory, effect, op, ones, "seen")
    return _slid(b, memory, effect, op, x)


def _slid(b: Builder, memory: Memory, effect: ops.Shifted, op: ops.Op, x: Value, name: str = "context") -> Value:
    """Applies the sliding-window `op` to `x`, with the stored context in place of its leading padding."""
    node, port, axis, _, _ = memory
    steps = effect.before
    joined = _after_context(b, memory, x, _filled(b, x, axis, steps, effect.fill or 0), steps, name)
    if isinstance(op, ops.Windowed) and op.auto_pad == "explicit":
        pads = list(op.pads_begin)
        pads[axis - 2] = effect.reach if isinstance(op, ops.TransposedConvolution) else 0
        return b.add(op.replace(pads_begin=tuple(pads)), joined, *node.inputs[1:])
    padded_again = b.add(op, *node.inputs[:port], joined, *node.inputs[port + 1 :])
    return b.slice(padded_again, _axis_afterwards(memory), steps)


def _with_overlap(b: Builder, memory: Memory, effect: ops.Expanded) -> Value:
    """Rebuilds a transposed convolution whose windows overlap.

    The previous chunk's last steps are upsampled again, since they contribute to this chunk's first outputs.
    """
    node, port, axis, _, _ = memory
    x, repeated = node.inputs[port], effect.reach * effect.steps
    joined = _after_context(b, memory, x, _filled(b, x, axis, effect.reach, 0), effect.reach)
    upsampled = b.add(node.op, *node.inputs[:port], joined, *node.inputs[port + 1 :])
    return b.slice(upsampled, _axis_afterwards(memory), repeated)


def _after_context(b: Builder, memory: Memory, x: Value, initial: Value, steps: int, name: str = "context") -> Value:
    """Returns `x` with the previous `steps` steps in front of it, and stores the steps that the next call needs.

    In the first call, `initial` takes the place of the previous steps.
    """
    node, _, axis, margin, _ = memory
    variable = unused_name(node.graph, f"{node.origin.name}/{name}")
    joined = b.concat([b.read_state(variable, initial), x], axis)
    b.assign_state(variable, b.slice(joined, axis, -steps - sum(margin), -sum(margin) or None))
    return joined


def _filled(b: Builder, x: Value, axis: int, steps: int, fill: Operand) -> Value:
    return b.full(x.type.with_dim(axis, steps).shape, fill, x.dtype, x)


def _axis_afterwards(memory: Memory) -> int:
    node, port, axis, _, _ = memory
    return passage(node, port, whole_axis(node.inputs[port], axis)).onward[node.output].axis


def _with_running_total(b: Builder, node: Node) -> Value:
    x, axis = node.inputs[0], node.op.axis
    variable = unused_name(node.graph, f"{node.origin.name}/total")
    total = b.read_state(variable, _filled(b, x, axis, 1, 0))
    b.assign_state(variable, total + b.reduce(ops.ReduceSum, x, axis, keep_dims=True))
    return node.output + total
