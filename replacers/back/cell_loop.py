"""Runs a batch-major layer on ordinary ops, with the input product taken ahead for all steps."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import Builder, Value, cells, control, ops

from .embeddings import small_lookup
from .loop_tuning import in_groups, ungrouped
from .masks import state_after


def run(
    b: Builder, layer: ops.RNNSequence, ports: ops.Ports[Value], needs_cell_state: bool, unroll: int, by: cells.Products
) -> list[Value]:
    """A `masks.Run` that takes `unroll` steps an iteration. An LSTM's last c is right only if it `needs_cell_state`."""
    initial = cells.initial_states(b, layer, ports, b.dim(ports.x, 0))
    x = b.move_axis(ports.x, 1, 0)
    is_reversed = layer.direction == "reverse"
    y, *finals = _run_forward(
        b, layer, ports._replace(x=b.reverse(x, 0) if is_reversed else x), initial, needs_cell_state, unroll, by
    )
    return [b.move_axis(b.reverse(y, 0) if is_reversed else y, 0, 1), *finals]


def _run_forward(
    b: Builder,
    layer: ops.RNNSequence,
    ports: ops.Ports[Value],
    initial: Sequence[Value],
    needs_cell_state: bool,
    unroll: int,
    by: cells.Products,
) -> list[Value]:
    """Time comes first, and is padded to whole iterations.

    Where the loop then runs too far, the last states come from its history.
    """
    steps = b.dim(ports.x, 0)
    iterations = b.add(ops.Maximum(), (steps + (unroll - 1)) / unroll, 1)  # the runtime needs at least one
    padding = iterations * unroll - steps

    def padded(x: Value) -> Value:
        return x if padding.scalar == 0 else b.pad_axis(x, 0, 0, b.add(ops.Maximum(), padding, 0))

    if small_lookup(ports.x, ports.w.shape[0]):  # the product will be folded into its table
        products = padded(cells.input_product(b, layer, ports, by))
    else:
        products = cells.input_product(b, layer, ports._replace(x=padded(ports.x)), by)
    runs_too_far = padding.scalar != 0 or ports.lengths is not None

    def take_steps(b: Builder, states: Sequence[Value], from_input: Sequence[Value]) -> list[Sequence[Value]]:
        """The states after each step."""
        history = [states]
        for product in from_input:
            history.append(cells.step(b, layer, ports, product, history[-1], by))
        return history[1:]

    recorded = range(2 if runs_too_far and needs_cell_state else 1)
    if iterations.scalar == 1:
        history = take_steps(b, initial, [b.squeeze(product, 0) for product in b.split(products, unroll, 0)])
        finals, histories = list(history[-1]), [b.stack([states[i] for states in history], 0) for i in recorded]
    else:

        def iterate(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
            history = take_steps(b, states, b.split(slices[0], unroll, 1))
            return control.Step(history[-1], [b.concat([states[i] for states in history], 1) for i in recorded])

        states = [b.unsqueeze(state, (0, 1)) for state in initial]  # in the slices' rank, so that no step reshapes
        ends, stacks = control.loop(b, iterate, states, [in_groups(b, products, unroll)], trips=iterations, block=1)
        finals, histories = [b.squeeze(state, (0, 1)) for state in ends], [ungrouped(b, stack) for stack in stacks]

    for index, stack in enumerate(histories if runs_too_far else ()):
        finals[index] = _state_after(b, ports.lengths or steps, initial[index], stack)
    return [b.slice(histories[0], 0, 0, steps), *finals]


def _state_after(b: Builder, counts: Value, initial: Value, history: Value) -> Value:
    """As `masks.state_after`, for a `history` of [T, N, H] that has a step, and so need not be copied."""
    if counts.rank:
        return state_after(b, counts, initial, b.move_axis(history, 0, 1))
    last = b.gather(history, b.add(ops.Maximum(), counts - 1, 0))
    return b.where(b.add(ops.Less(), 0, counts), last, initial)
