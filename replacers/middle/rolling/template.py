"""One step of a chain, read as the body of a loop."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from mo_rnn.plugin import Node, Value, ancestors

from ...cleanup.picks import Pick, pick_of
from .twins import Twins


class Cut(NamedTuple):
    """A sequence that the steps read: the pick of the `first` step, and the distance from one pick to the next."""

    first: Pick
    stride: int

    def at(self, step: int) -> Pick:
        return self.first.moved(step * self.stride)


class Template:
    """Step `number` of a chain. Its values stand for those of every step, and are called roles.

    `nodes` compute the step from its `cuts`, its `states` and the invariants. `states` gives each state's next value.
    """

    def __init__(self, twins: Twins, own: Collection[Value], roots: Iterable[Value], number: int) -> None:
        """Collects the nodes that the `roots` need, out of `own`, the values that may belong to this step."""
        self.number = number
        self.cuts: dict[Value, Cut] = {}
        self.states: dict[Value, Value] = {}
        computed: dict[Node, None] = {}
        leaves: set[Value] = set()
        pending = list(roots)
        while pending:
            value = pending.pop()
            if value is None or value in leaves or value.node in computed:
                continue
            stride = twins.strides.get(value) or twins.strides.get(twins.later.get(value, value))
            if value in own and not stride:
                computed[value.node] = None
                pending += value.node.inputs
                continue
            leaves.add(value)
            if value in own and stride and (pick := pick_of(value)):
                self.cuts[value] = Cut(pick.moved(-number * stride), stride)
            elif value in twins.later:
                self.states[value] = twins.later[value]
                pending.append(twins.later[value])
        self.nodes = ancestors(computed, leaves)
        self.roles = {*self.cuts, *self.states, *(value for node in self.nodes for value in node.outputs)}
        self.invariants = leaves - self.roles
        self.stateful = self.reached_from(self.states)

    def reached_from(self, roles: Iterable[Value]) -> dict[Value, None]:
        """The `roles` and all that the step makes from them, in order."""
        reached = dict.fromkeys(roles)
        for node in self.nodes:
            if any(value in reached for value in node.inputs):
                reached |= dict.fromkeys(node.outputs)
        return reached

    def needed_for(self, roles: Iterable[Value]) -> list[Node]:
        leaves = {*self.cuts, *self.states, *self.invariants}
        return ancestors([role.node for role in roles if role not in leaves], leaves)


def templates(twins: Twins, steps: int) -> Iterator[Template]:
    """Yields the templates that the pairs suggest, the likeliest first."""
    own = dict.fromkeys(x for x in twins.earlier if x not in twins.later or x in twins.strides)
    everything = Template(twins, own, [x for x in own if x not in twins.strides], steps - 1)
    for state, following in everything.states.items():
        if following not in everything.stateful:  # not a real state: the previous step computed it from its input
            own |= dict.fromkeys(twins.reopen(state))
    roots = [role for role in everything.stateful if role in own and role not in everything.states]
    last = Template(twins, own, roots, steps - 1)
    late = [role for role, cut in last.cuts.items() if not cut.first.exists]
    if not late:
        yield last
        return
    # The exporter dropped the last step's unused state updates. So `last` holds the updates of the step before instead.
    current = last.reached_from(role for role in last.cuts if role not in late)
    updates = [role for role in last.reached_from(late) if role not in current]
    mixing = [role for role in updates if role in late or len(last.roles.intersection(role.node.inputs)) > 1]
    for ends in [mixing, updates][: 1 + (mixing != updates)]:
        kept = {*late, *(x for node in last.needed_for(ends) for x in node.outputs)}
        # The step before the last is those updates, and the twins of the last step's other values.
        shifted = {x: x if x in kept else twins.earlier[x] for x in own}
        yield Template(twins, set(shifted.values()), [shifted[role] for role in roots], steps - 2)
