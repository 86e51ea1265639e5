"""The runtime takes a Slice's bound as the result's greatest size. Sums of such a size overflow, and fold wrongly."""

from __future__ import annotations

import numpy as np

from mo_rnn.plugin import I64, Builder, Node, Value, ops, replacer

_NO_BOUND = {ops.END: np.iinfo(I64).max, -ops.END: np.iinfo(I64).min}


@replacer(ops.Slice, phase="legalize")
def leave_ends_open(b: Builder, node: Node) -> Value | None:
    """The ends of int64 are the bounds that it takes for none."""
    x, *bounds = node.inputs
    if x.type.is_static or not any(bound.scalar in _NO_BOUND for bound in bounds):
        return None
    return b.add(node.op, x, *([_NO_BOUND[bound.scalar]] if bound.scalar in _NO_BOUND else bound for bound in bounds))
