"""The IR has no assertion, so a requirement becomes a reshape that cannot work unless it is met."""

from __future__ import annotations

from mo_rnn.plugin import Builder, Node, Origin, Value, ops, replacer


@replacer(ops.Require, phase="legalize")
def require_by_reshape(b: Builder, node: Node) -> Value:
    x, condition = node.inputs
    b.origin = Origin(f"{node.origin.name} was converted for other input shapes or values")  # the runtime quotes it
    shape = b.vector([*[0] * x.rank, b.where(condition, 1, 2)])  # a 0 keeps the dimension
    return b.squeeze(b.add(ops.Reshape(special_zero=True), x, shape), -1)
