"""Plain ops broadcast a batch of 1 against any other. A layer does not, so its inputs get one batch beforehand."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Options, Value, dims, ops, unless_idle


def with_common_rows(b: Builder, ports: ops.Ports[Value], batch_axis: int) -> ops.Ports[Value]:
    """Broadcasts a layer's inputs to one batch. `batch_axis` is that of x and of the mask.

    A free batch may turn out to be 1, so it is broadcast too.
    """
    axes = {"x": batch_axis, "mask": batch_axis, "h0": 0, "c0": 0}
    given = {name: x for name in axes if (x := getattr(ports, name))}
    rows = dims.broadcast(*(x.shape[axes[name]] for name, x in given.items()))
    widened = {}
    for name, x in given.items():
        serves_all_rows = name in ("h0", "c0") and x.shape[0] == 1
        if x.shape[axes[name]] != rows and not serves_all_rows:
            widened[name] = b.broadcast(x, [rows, *[1] * (x.rank - axes[name] - 1)], *given.values())
    return ports._replace(**widened)


def with_equal_rows(b: Builder, matrices: list[Value]) -> list[Value]:
    """Broadcasts the matrices to the same number of rows, so that they can be joined."""
    rows = dims.broadcast(*(x.shape[0] for x in matrices))
    return [x if x.shape[0] == rows else b.broadcast(x, [rows, 1], *matrices) for x in matrices]


def with_first_shape_if_idle(b: Builder, steps: Value, initial: Value, final: Value, options: Options) -> Value:
    """A final state that was broadcast beforehand, cut back to the initial state's shape if the loop takes no step.

    The cut hides the batch axis from later analysis. So it is left out for a stream or a new batch, which need to see
    that axis and give each row its own state anyway.
    """
    if initial.shape == final.shape or dims.at_most(1, steps.scalar or 0):
        return final
    length = dims.as_atom(steps.scalar or 0)
    if not (isinstance(length, dims.Symbol) and length.of_input):
        return unless_idle(b, steps, initial, lambda b: [final])
    if not options.may_hide_batch:
        return final
    has_steps = b.add(ops.Less(), 0, b.vector(steps))
    for axis in range(final.rank):
        if initial.shape[axis] != final.shape[axis]:
            wide, narrow = (b.vector(b.dim(x, axis)) for x in (final, initial))
            final = b.slice(final, axis, 0, b.where(has_steps, wide, narrow))
    return final
