"""A product that is only cut into gates is spelled so that the cut costs nothing."""

from __future__ import annotations

import itertools

from mo_rnn.plugin import Builder, Node, Value, dims, ops, replacer

from ..cleanup.gate_products import with_bias

_MOST_GATES = 4
_LEAST_WIDTH = 16  # of a product of its own; narrower ones waste the vector registers


@replacer(ops.Add, phase="speed", target="cpu")
def add_gate_by_gate(b: Builder, node: Node) -> dict[Value, Value] | None:
    """The runtime cuts one row in place. Behind the cut, the sum fuses with the activations.

    Gates that were joined only for the sum need not be joined at all.
    """
    total = node.output
    is_joined = any(x.node.op == ops.Concat(total.rank - 1) for x in node.inputs)
    is_one_row = total.type.is_static and dims.product(total.shape[:-1]) == 1
    if not (is_joined or is_one_row) or not (gates := _gates(total)):
        return None
    if not all(x.shape == total.shape and len(x.uses) == 1 and not x.constant for x in node.inputs):
        return None
    return {gate: b.add(node.op, *(b.slice(x, -1, *span) for x in node.inputs)) for gate, span in gates.items()}


@replacer(ops.MatMul, phase="speed", target="cpu")
def multiply_gate_by_gate(b: Builder, node: Node) -> dict[Value, Value] | None:
    """Cutting several rows copies them, which takes longer than to start a product for each gate."""
    x, weights = node.inputs
    if not weights.constant or weights.rank != 2 or node.op.transpose_b:
        return None
    total, bias = with_bias(node)
    if not total.type.is_static or not (gates := _gates(total)) or dims.product(total.shape[:-1]) == 1:
        return None
    if any(stop - start < _LEAST_WIDTH for start, stop in gates.values()):
        return None

    def product(start: int, stop: int) -> Value:
        own = x @ b.slice(weights, 1, start, stop)
        return own + b.slice(bias, -1, start, stop) if bias else own

    return {gate: product(*span) for gate, span in gates.items()}


def _gates(total: Value) -> dict[Value, tuple[int, int]]:
    """Each part with its span, if a tensor is read only in a few separate parts of its last axis."""
    users = total.users
    if not 1 < len(users) <= _MOST_GATES:
        return {}
    gates = {}
    for user in users:
        span = user.op == ops.Slice(total.rank - 1) and user.op.span(*(x.type for x in user.inputs))
        if not span or user.inputs[0] is not total or not all(isinstance(end, int) for end in span):
            return {}
        gates[user.output] = span
    return gates if all(left[1] <= right[0] for left, right in itertools.pairwise(sorted(gates.values()))) else {}
