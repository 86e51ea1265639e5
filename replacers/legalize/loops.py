"""Spells loops so that the runtime runs them right."""

from __future__ import annotations

from collections.abc import Sequence

from mo_rnn.plugin import BOOL, Builder, Graph, Node, Value, control, dims, ops, replacer


@replacer(ops.Loop, phase="legalize")
def slice_in_blocks(b: Builder, node: Node) -> Sequence[Value] | None:
    """The IR's slices and items keep their leading axis. Its loops go wrong without an iteration, so an If skips it."""
    loop: ops.Loop = node.op
    if loop.block:
        return None
    trips, proceed, (initial, sequences, invariants) = *node.inputs[:2], loop.group(node.inputs[2:])

    def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        rows = [b.squeeze(x, 0) for x in slices]
        goes_on, *results = control.inline(b, loop.body, [iteration, *states, *rows, *invariants])
        return control.Step(results[: loop.states], [b.unsqueeze(x, 0) for x in results[loop.states :]], goes_on)

    def run(b: Builder) -> Sequence[Value]:
        result = control.loop(b, step, initial, sequences, trips=trips, block=1)
        return result.states + result.stacks

    def skip(b: Builder) -> Sequence[Value]:
        return [*initial, *(_empty_stack(b, stack, node) for stack in node.outputs[loop.states :])]

    has_trips = b.add(ops.Less(), 0, trips) if trips else b.const(True)
    return control.branch(b, b.add(ops.LogicalAnd(), has_trips, proceed) if proceed else has_trips, run, skip)


def _empty_stack(b: Builder, stack: Value, loop: Node) -> Value:
    given = [x for x in loop.inputs if x]
    known = {dim for x in given for dim in x.shape}
    item = [dim if dims.follows_from_inputs(dim) or dim in known else 0 for dim in stack.shape[1:]]
    return b.full([0, *item], 0, stack.dtype, *given)


@replacer(ops.Loop, phase="legalize")
def shield_body_inputs(b: Builder, node: Node) -> Sequence[Value] | None:
    """Copies each body input whose buffer the runtime might share with a result, and so overwrite too early."""
    loop: ops.Loop = node.op
    exposed = [value for value in loop.body.inputs if any(map(_may_alias, value.users))]
    if not exposed:
        return None
    body = Graph()
    with Builder(body, node.origin) as inner:
        inputs = {old: body.add_input(old.type) for old in loop.body.inputs}
        inputs |= {old: _copy(inner, inputs[old]) for old in exposed}
        for output in control.inline(inner, loop.body, list(inputs.values())):
            body.add_output(output)
    return b.add_all(loop.replace(body=body), *node.inputs)


def _may_alias(user: Node) -> bool:
    return isinstance(user.op, ops.Result | ops.Reshaping)


def _copy(b: Builder, x: Value) -> Value:
    """An op that changes nothing, and that the runtime does not remove."""
    return b.add(ops.LogicalOr() if x.dtype == BOOL else ops.Maximum(), x, x)
