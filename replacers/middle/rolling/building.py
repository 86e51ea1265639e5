"""Builds the loop for a chain, and finds what takes the place of the chain's values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mo_rnn.plugin import Builder, Node, Value, ancestors, control, dims, number_in, ops

from ...cleanup.picks import pick_of
from .matching import Chain


def rolled(b: Builder, chain: Chain, joins: Mapping[Node, Value]) -> dict[Value, Value] | None:
    """Builds the loop, and returns a replacement for each value of the chain that is read outside it.

    `joins` maps each Concat over all steps to the role that it joins.
    """
    template, rows = chain.template, chain.rows
    joins = {join: role for join, role in joins.items() if _joins_all_steps(join, role, chain)}
    reads = _outside_reads(chain, joins)
    finals = {following: index for index, following in enumerate(template.states.values())}
    stepwise_reads = {role: None for role, step in reads.values() if step < len(rows) - 1 or role not in finals}
    items = list(dict.fromkeys([*joins.values(), *stepwise_reads]))
    initial = [_widened(b, None if chain.peeled else rows[0].get(state), state) for state in template.states]
    result = _loop(b, chain, initial, items) if all(initial) else None
    if result is None:
        return None
    stacks = dict(zip(items, result.stacks))
    replacements = {join.output: _joined(b, stacks[role], join, rows[0][role]) for join, role in joins.items()}
    for value, (role, step) in reads.items():
        if role not in stepwise_reads:  # else even the last step is gathered, so a chain that reads them can roll
            replacements[value] = result.states[finals[role]]
        else:
            replacements[value] = b.gather(stacks[role], -1 if step == len(rows) - 1 else step)
    return replacements


def _joins_all_steps(join: Node, role: Value, chain: Chain) -> bool:
    values = [row.get(role) for row in chain.rows]
    return list(join.inputs) in (values, values[::-1]) and all(x.shape == role.shape for x in join.inputs)


def _outside_reads(chain: Chain, joins: Mapping[Node, Value]) -> dict[Value, tuple[Value, int]]:
    """The role and the step of each value that depends on a state and is read outside the chain."""
    template = chain.template
    inside = {*joins, *(x.node for row in chain.rows for role, x in row.items() if role not in template.states)}
    stateless = {x for row in chain.rows for role, x in row.items() if role not in template.stateful}
    reads: dict[Value, tuple[Value, int]] = {}
    for step, row in enumerate(chain.rows):
        for role in template.stateful:
            value = None if role in template.states else row.get(role)
            is_own = value and value.node.inputs and value not in stateless and value.shape == role.shape
            if value and is_own and not inside.issuperset(value.users):
                reads.setdefault(value, (role, step))  # where a zero has folded away, one value has several roles
    return reads


def _widened(b: Builder, initial: Value | None, state: Value) -> Value | None:
    """The initial value, or zero, broadcast to the shape that the state has in later steps."""
    if initial and initial.shape == state.shape:
        return initial
    if not all(map(dims.follows_from_inputs, state.shape)):
        return None
    return b.reshape(b.broadcast(initial or b.const(0, state.dtype), state.shape), state.shape)


def _loop(b: Builder, chain: Chain, initial: list[Value | None], items: list[Value]) -> control.LoopResult | None:
    template, count = chain.template, len(chain.rows)
    results = [*template.states.values(), *items]
    if chain.peeled and not all(role in chain.rows[0] for role in template.states.values()):
        return None
    nodes = template.needed_for(results)

    def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
        given = {x: x for x in template.invariants} | dict(zip([*template.cuts, *template.states], [*slices, *states]))
        copies = control.copy_nodes(b, nodes, given)
        values = [copies[role] for role in results]
        flags = [states[-1] * 0] if chain.peeled else []  # 1 in the first step, and 0 from then on
        if chain.peeled:
            first, is_first = _first_step(b, chain, slices), b.add(ops.Less(), 0, states[-1])
            values = [b.where(is_first, first[role], x) if role in first else x for role, x in zip(results, values)]
        return control.Step([*values[: len(initial)], *flags], values[len(initial) :])

    sequences = [cut.first.sequence(b, cut.stride, count) for cut in template.cuts.values()]
    states = [*filter(None, initial), *([b.const(1.0)] if chain.peeled else [])]
    return control.loop(b, step, states, sequences, trips=None if sequences else count)


def marks_first_step(condition: Value) -> bool:
    """Whether it is the condition by which a rolled loop's body chooses the results of its peeled first step."""
    if not condition.made_by(ops.Less) or number_in(condition.node.inputs[0]) != 0:
        return False
    flag = condition.node.inputs[1]
    cleared = [x.output for x in flag.users if isinstance(x.op, ops.Multiply) and number_in(x.inputs[1]) == 0]
    return not flag.rank and any(x in flag.node.graph.outputs for x in cleared)


def _first_step(b: Builder, chain: Chain, slices: Sequence[Value]) -> dict[Value, Value]:
    """Rebuilds a peeled first step on the loop's `slices`. Inside the body, it works at any length and in a stream."""
    template, targets = chain.template, chain.rows[0]
    picked = {cut.first: piece for cut, piece in zip(template.cuts.values(), slices)}
    nodes = ancestors([x.node for x in targets.values()], {*template.invariants, *(pick.source for pick in picked)})
    copies: dict[Value, Value] = {}
    for node in nodes:
        if (pick := pick_of(node.output)) in picked:
            copies[node.output] = picked[pick]
        elif node.op.is_pure and any(x in copies for x in node.inputs):
            copies.update(zip(node.outputs, control.rebuild(b, node.op, [copies.get(x, x) for x in node.inputs])))
    return {role: copies.get(value, value) for role, value in targets.items()}


def _joined(b: Builder, stack: Value, join: Node, first: Value) -> Value:
    axis = join.op.axis
    steps = b.move_axis(stack if join.inputs[0] is first else b.reverse(stack, 0), 0, axis)
    return b.squeeze(steps, axis + 1) if stack.shape[axis + 1] == 1 else b.reshape(steps, join.output.shape)
