"""The IR has no assertion, so a requirement becomes a write that is out of range unless it is met."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Origin, Value, ops, replacer


@replacer(ops.Require, phase="legalize")
def require_by_scatter(b: Builder, node: Node) -> Value:
    """An impossible reshape would not do: the runtime optimises it away."""
    x, condition = node.inputs
    b.origin = Origin(f"{node.origin.name} was converted for other input shapes or values")  # the runtime quotes it
    place = b.unsqueeze(b.where(condition, 0, 9), 0)
    zero = b.gather(b.add(ops.ScatterElements(0), [1, 1], place, [0]), 0)
    return b.where(b.add(ops.Equal(), zero, 0), x, b.const(0, x.dtype))
