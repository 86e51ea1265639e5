"""A scatter that writes one step of a tensor becomes a write to a list."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Value, ops, replacer, shaping


@replacer(ops.ScatterND, phase="front")
def scatter_of_one_step(b: Builder, node: Node) -> Value | None:
    """Replaces the ScatterND that PyTorch exports for `y[t] = h` or `y[:, t] = h` in a loop by a SetItem."""
    data, indices, updates = node.inputs
    parts = indices.node.inputs if indices.node.op == ops.Concat(indices.rank - 1) else [indices]
    *rows, step = (part.behind(ops.Broadcast | ops.Reshaping) for part in parts)
    axis = len(rows)
    if not b.graph.carried or node.op.reduction != "none" or axis > 1 or step.scalar is None:
        return None
    if indices.shape != (*data.shape[:axis], 1, axis + 1) or updates.rank != data.rank:
        return None
    if rows and not (shaping.counts_up(rows[0]) and rows[0].shape == (data.shape[0], *[1] * (rows[0].rank - 1))):
        return None
    items = b.add(ops.SetItem(), b.move_axis(data, axis, 0), b.scalar(b.reshape(step, [])), b.squeeze(updates, axis))
    return b.move_axis(items, 0, axis)
