"""Plain ops broadcast a batch of 1 against any other. A layer does not, so its inputs get one batch beforehand."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Value, dims, ops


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
