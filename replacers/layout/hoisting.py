"""What no state reaches is computed ahead of a loop that stays, for all steps at once."""

from __future__ import annotations

from mo_rnn.graph import ancestors
from mo_rnn.plugin import Builder, Node, Value, ops, replacer

from ..loop_view import LoopView
from ..middle.over_time import OverTime


@replacer(ops.Loop, phase="layout")
def hoist_out_of_loop(b: Builder, node: Node) -> dict[Value, Value] | None:
    loop = LoopView(node)
    over_time = OverTime(b, loop)
    inside = [user for user in loop.body.ordered() if not any(value in over_time for value in user.outputs)]
    frontier = dict.fromkeys(value for user in inside for value in user.inputs if value and value.node.inputs)
    invariants = [value for value in frontier if loop.is_invariant(value)]
    stepwise = [value for value in frontier if loop.is_counted and value in over_time.stepwise and _computes(value)]
    if not invariants and not stepwise:
        return None
    loop.invariants |= {value: over_time.outside(value) for value in invariants}
    loop.sequences |= {value: over_time.sequence(value) for value in stepwise}
    return loop.rebuild(b)


def _computes(value: Value) -> bool:
    """Slicing one more sequence costs about as much as moving data within the body does."""
    kinds = (ops.MatMul, ops.Elementwise, ops.Reduce, ops.MVN)
    return value.dtype.kind == "f" and any(isinstance(node.op, kinds) for node in ancestors([value.node]))
