"""Finds the unrolled chains of a graph, from the joins of their results and from the picks of their inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from mo_rnn.plugin import Builder, Graph, Node, Options, Origin, Value, ops, replacer

from ...cleanup.buffers import WRITES
from ...cleanup.picks import pick_of
from .building import rolled
from .matching import matched
from .template import Template, templates
from .twins import Twins

_FEWEST_STEPS = 3


@replacer(Graph, phase="middle")
def roll_chains(graph: Graph, options: Options) -> None:
    """Rolls chains at the start of the phase, before any rewrite can make their steps differ.

    Two kinds wait for `roll_remaining_chains`: one that may be a cell, since a layer is better than a loop, and one
    whose writes into a buffer have not yet become a Concat.
    """
    _roll_all(graph, lambda template: not (_may_be_cell(template) or _is_written(template)))


@replacer(Graph, phase="middle", at_end=True)
def roll_remaining_chains(graph: Graph, options: Options) -> None:
    _roll_all(graph, lambda template: True)


class _Seed(NamedTuple):
    """A place to try: two values that may correspond in the last two steps of a chain of `steps`."""

    late: Value
    early: Value
    steps: int


def _roll_all(graph: Graph, is_wanted: Callable[[Template], bool]) -> bool:
    """Rolls the graph's chains. Outer ones come first, since their steps stop comparing equal once they hold loops."""
    changed = False
    while _roll_once(graph, is_wanted):  # rolling one chain can reveal another that reads its steps
        changed = True
    for body in [body for node in graph.ordered() for body in node.op.bodies]:
        changed |= _roll_all(body, is_wanted)
    if changed:
        graph.settled_phase = ""
    return changed


def _roll_once(graph: Graph, is_wanted: Callable[[Template], bool]) -> bool:
    changed, tried = False, set[tuple[Value, Value, int]]()
    order = {node: number for number, node in enumerate(graph.ordered())}
    for seed in list(_seeds(order)):
        twins = Twins(order)
        if seed in tried or not (seed.late.uses and seed.early.uses and twins.pair(seed.late, seed.early)):
            continue
        twins.grow()
        tried.update((late, early, seed.steps) for late, early in twins.earlier.items())
        wanted = (x for x in templates(twins, seed.steps) if x.states and is_wanted(x))
        changed |= any(_roll(graph, template, seed.steps, order) for template in wanted)
    return changed


def _seeds(nodes: Iterable[Node]) -> Iterator[_Seed]:
    families: dict[object, dict[int, Value]] = {}
    for node in nodes:
        if isinstance(node.op, ops.Concat) and len(node.inputs) >= _FEWEST_STEPS:
            yield _Seed(node.inputs[-1], node.inputs[-2], len(node.inputs))
            yield _Seed(node.inputs[0], node.inputs[1], len(node.inputs))
        elif node.outputs and (pick := pick_of(node.output)):
            families.setdefault(pick.family, {})[pick.position] = node.output
    for family in families.values():
        if len(family) > _FEWEST_STEPS:
            picks = [family[position] for position in sorted(family)]
            yield _Seed(picks[-1], picks[-2], len(picks))
            yield _Seed(picks[0], picks[1], len(picks))


def _roll(graph: Graph, template: Template, steps: int, order: Mapping[Node, int]) -> bool:
    joins, items = {}, {}
    for role in template.stateful:
        for user, port in role.uses:
            is_join = isinstance(user.op, ops.Concat) and len(user.inputs) == steps and role not in template.states
            if is_join and template.number in (port, steps - 1 - port) and user.output not in template.roles:
                joins[user], items[role] = role, user.inputs[:: 1 if port == template.number else -1]
    chain = None if not joins and _only_reduces(template) else matched(template, steps, items)
    if chain is None:
        return False
    source = next(iter(template.states.values())).node.origin
    origin = Origin(source.name, source.op_type)
    origin.unrolled_steps = steps
    with Builder(graph, origin) as b:
        replacements = rolled(b, chain, joins) or {}
    moved = [] if _makes_a_cycle(replacements, order) else graph.rewire(replacements, spare=set(b.created))
    graph.prune([*b.created, *(value.node for value in replacements)])
    return bool(moved)


def _makes_a_cycle(replacements: Mapping[Value, Value], order: Mapping[Node, int]) -> bool:
    """Whether the loop depends on a value that it replaces, as when every step reads the first step's result."""
    first = min((order.get(value.node, 0) for value in replacements), default=0)
    pending = list(replacements.values())
    seen = set(pending)
    while pending:
        value = pending.pop()
        if value in replacements:
            return True
        if order.get(value.node, first) >= first:
            pending += [x for x in value.node.inputs if x and x not in seen]
            seen.update(value.node.inputs)
    return False


def _only_reduces(template: Template) -> bool:
    """Whether the chain only sums up a few slices, such as three colour channels, and so is no recurrence."""
    return len(template.stateful) == 2 and all(isinstance(x.node.op, ops.Elementwise) for x in template.states.values())


def _is_written(template: Template) -> bool:
    return any(isinstance(user.op, WRITES) for role in template.stateful for user in role.users)


def _may_be_cell(template: Template) -> bool:
    def weighs_state(node: Node) -> bool:
        return isinstance(node.op, ops.MatMul) and node.inputs[0] in template.stateful and bool(node.inputs[1].constant)

    updates = template.needed_for(template.states.values())
    return any(isinstance(node.op, ops.Recurrent) or weighs_state(node) for node in updates)
