"""Runs a batch-major layer that has no kernel as a loop, with the input product taken ahead of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mo_rnn.plugin import Builder, Value, cells, control, dims, ops

from .loop_tuning import MOST_TUNED_WORK, in_groups, steps_per_iteration, ungrouped, with_body_for_one_row
from .masks import state_after

_SEVERAL_ROWS = 8  # what a free batch is taken for where it is not one


def run(b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value], needs_cell_state: bool) -> list[Value]:
    """A `masks.Run`. An LSTM's last c is right only if it `needs_cell_state`."""
    if layer.direction == "reverse":
        forward = layer.replace(direction="forward")
        y, *finals = run(b, forward, ports._replace(x=b.reverse(ports.x, 1)), needs_cell_state)
        return [b.reverse(y, 1), *finals]

    batch, time, _ = ports.x.shape
    is_tuned = _is_worth_tuning(ports, batch if isinstance(batch, int) else 1)
    unroll = steps_per_iteration(time) if is_tuned else 1
    steps = b.dim(ports.x, 1)
    iterations = b.add(ops.Maximum(), (steps + (unroll - 1)) / unroll, 1)  # the runtime needs at least one
    padding = iterations * unroll - steps
    x = b.move_axis(ports.x, 1, 0)
    if padding.scalar != 0:
        x = b.pad_axis(x, 0, 0, padding)
    initial = cells.initial_states(b, layer, ports, b.dim(ports.x, 0))
    inputs = [cells.input_product(b, layer, ports._replace(x=x)), *initial]

    runs_too_far = padding.scalar != 0 or ports.lengths is not None
    loop = _CellLoop(layer, ports, unroll, stacked=2 if runs_too_far and needs_cell_state else 1)
    is_loop = iterations.scalar != 1
    outputs = with_body_for_one_row(b, batch, inputs, loop.build) if is_tuned and is_loop else loop.build(b, inputs)
    finals, histories = list(outputs[: len(initial)]), outputs[len(initial) :]
    for index, history in enumerate(histories if runs_too_far else ()):
        finals[index] = state_after(b, ports.lengths or steps, initial[index], b.move_axis(history, 0, 1))
    return [b.move_axis(b.slice(histories[0], 0, 0, steps), 0, 1), *finals]


def _is_worth_tuning(ports: ops.Ports[Value], rows: int) -> bool:
    weights = ports.r.type.size + (ports.projection.type.size if ports.projection else 0)
    return not dims.at_most(MOST_TUNED_WORK, weights * rows)


class _CellLoop(NamedTuple):
    """Takes up to `unroll` steps an iteration, and keeps the history of the first `stacked` states."""

    layer: ops.RNNSequence
    ports: ops.Ports[Value]
    unroll: int
    stacked: int

    def build(self, b: Builder, inputs: Sequence[Value]) -> list[Value]:
        """From the input products and the initial states: the final states, then the histories. Time comes first."""
        products, *initial = inputs
        # The states take the products' rank, so that no step reshapes anything.
        if products.shape[0] == self.unroll:
            states, histories, _ = self._steps(b, products, [b.unsqueeze(state, 0) for state in initial])
            return [*(b.squeeze(state, 0) for state in states), *histories]
        batch = products.shape[1]
        unroll = self.unroll if _is_worth_tuning(self.ports, batch if isinstance(batch, int) else _SEVERAL_ROWS) else 1
        finals, stacks = control.loop(
            b,
            lambda b, iteration, states, slices: self._steps(b, slices[0], states),
            [b.unsqueeze(state, (0, 1)) for state in initial],
            [in_groups(b, products, unroll)],
            block=1,
        )
        return [*(b.squeeze(state, (0, 1)) for state in finals), *(ungrouped(b, stack) for stack in stacks)]

    def _steps(self, b: Builder, products: Value, states: Sequence[Value]) -> control.Step:
        steps = products.shape[-3]
        assert isinstance(steps, int)
        histories: list[list[Value]] = [[] for _ in range(self.stacked)]
        for product in b.split(products, steps, -3):
            states = cells.step(b, self.layer, self.ports, product, states)
            for history, state in zip(histories, states):
                history.append(state)
        return control.Step(states, [b.concat(history, -3) for history in histories])
