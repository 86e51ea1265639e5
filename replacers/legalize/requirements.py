"""The IR has no assertion, so a requirement becomes a reshape that cannot work unless it is met."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Origin, Value, ops, replacer


@replacer(ops.Require, phase="legalize")
def require_by_reshape(b: Builder, node: Node) -> Value:
    """The runtime would optimise away a reshape of the tensor itself."""
    x, condition = node.inputs
    b.origin = Origin(f"{node.origin.name} was converted for other input shapes or values")  # the runtime quotes it
    zero = b.gather(b.reshape(b.arange(b.where(condition, 2, 3)), [2]), 0)
    return b.where(b.add(ops.Equal(), zero, 0), x, b.const(0, x.dtype))
