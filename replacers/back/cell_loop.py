"""Runs a batch-major layer that has no kernel as a loop.

What a loop costs beyond its arithmetic is the overhead of each iteration, and of each op whose shape is free. So the
input product is taken before the loop, an iteration takes several steps, and a batch of one gets a body of its own.
"""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, Value, cells, control, dims, ops

from .masks import state_after
from .unrolling import steps_per_iteration, worth_tuning

_USUAL_BATCH = 8  # what the cost rule takes a free batch for, when it is not one


def run(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value], wanted: Sequence[bool]) -> list[Value]:
    """A `masks.Run`. Of y, h and c, only those that are `wanted` are sure to be right."""
    if layer.direction == "reverse":
        y, *finals = run(b, layer.replace(direction="forward"), ports._replace(x=b.reverse(ports.x, 1)), wanted)
        return [b.reverse(y, 1), *finals]

    batch, time, _ = ports.x.shape
    work = _work_per_row(ports)
    unroll = steps_per_iteration(time, work * (batch if isinstance(batch, int) else 1))
    steps = b.dim(ports.x, 1)
    iterations = b.add(ops.Maximum(), (steps + (unroll - 1)) / unroll, 1)  # the runtime needs at least one
    padding = iterations * unroll - steps
    x = b.move_axis(ports.x, 1, 0)
    is_padded = padding.scalar != 0
    if is_padded:
        x = b.pad_axis(x, 0, 0, padding)
    products = cells.input_product(b, layer, ports._replace(x=x))
    initial = cells.initial_states(b, layer, ports, b.dim(ports.x, 0))

    runs_too_far = is_padded or ports.lengths is not None
    loop = _CellLoop(layer, ports, unroll, stacked=2 if runs_too_far and any(wanted[2:]) else 1)
    if isinstance(batch, int) or iterations.scalar == 1 or not worth_tuning(work):
        outputs = loop.build(b, products, initial)
    else:
        outputs = control.branch(
            b,
            b.add(ops.Equal(), b.dim(ports.x, 0), 1),
            lambda b: loop.build(b, _one_row(b, products), [_one_row(b, state) for state in initial]),
            lambda b: loop.build(b, products, initial),
        )
    finals, histories = list(outputs[: len(initial)]), [b.move_axis(x, 0, 1) for x in outputs[len(initial) :]]
    for index, history in enumerate(histories if runs_too_far else ()):
        finals[index] = state_after(b, ports.lengths or steps, initial[index], history)
    return [b.move_axis(b.slice(outputs[len(initial)], 0, 0, steps), 0, 1), *finals]


def _work_per_row(ports: ops.Ports[Value]) -> int:
    """The multiply-adds of one step."""
    size = ports.r.type.size + (ports.projection.type.size if ports.projection else 0)
    return int(dims.bounds(size)[0])


def _one_row(b: Builder, x: Value) -> Value:
    """Tells the runtime that the batch, the last axis but one, is 1."""
    return b.reshape(x, [-1, 1, x.shape[-1]][-x.rank :] if x.rank > 2 else [1, x.shape[-1]])


class _CellLoop:
    """Takes `unroll` steps an iteration, and keeps the history of the first `stacked` states."""

    def __init__(self, layer: ops.RNNSequence, ports: ops.Ports[Value], unroll: int, stacked: int) -> None:
        self.layer, self.ports, self.unroll, self.stacked = layer, ports, unroll, stacked

    def build(self, b: Builder, products: Value, initial: Sequence[Value]) -> list[Value]:
        """The final states, then the histories. Like `products`, those are time major."""
        if products.shape[0] == self.unroll:
            states, histories = self._steps(b, products, [b.unsqueeze(state, 0) for state in initial])
            return [*(b.squeeze(state, 0) for state in states), *histories]

        def iterate(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
            return control.Step(*self._steps(b, slices[0], states))

        # The states take the slices' rank, so that the body reshapes nothing.
        steps, batch = b.dim(products, 0), b.dim(products, 1)
        groups = b.reshape(products, [steps / self.unroll, self.unroll, batch, b.dim(products, 2)])
        result = control.loop(b, iterate, [b.unsqueeze(state, (0, 1)) for state in initial], [groups], block=1)
        return [
            *(b.squeeze(state, (0, 1)) for state in result.states),
            *(b.reshape(stack, [steps, batch, b.dim(stack, 3)]) for stack in result.stacks),
        ]

    def _steps(self, b: Builder, products: Value, states: Sequence[Value]) -> tuple[Sequence[Value], list[Value]]:
        histories: list[list[Value]] = [[] for _ in range(self.stacked)]
        for product in b.split(products, self.unroll, -3):
            states = cells.step(b, self.layer, self.ports, product, states)
            for history, state in zip(histories, states):
                history.append(state)
        return states, [b.concat(history, -3) for history in histories]
