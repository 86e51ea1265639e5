"""Rolls an unrolled chain of steps back into one `RNNSequence`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mo_rnn.plugin import (
    Builder,
    Node,
    RowMask,
    Value,
    hold_of,
    ops,
    readers,
    real_steps,
    replacer,
    shaped_like,
    unwrapped,
)

from .common_rows import with_common_rows, with_equal_rows
from .first_step import first_step
from .last_real_step import Picked, read_at_lengths, starts_a_stack
from .masking import discarding_mask, is_masked_out, zero_where_masked
from .stacking import Stacker


class _Link(NamedTuple):
    """One step of a chain.

    `results` are what the cell computed, and `states` what the next step gets. They differ if a `mask` keeps the old
    state in some rows.
    """

    x: Value
    results: Sequence[Value]
    states: Sequence[Value]
    mask: RowMask | None = None

    @property
    def nodes(self) -> set[Node]:
        return {value.node for value in (*self.results, *self.states)}


@replacer(ops.CellStep, phase="middle")
def roll_chain(b: Builder, node: Node) -> dict[Value, Value] | None:
    ports, head = ops.Ports(*node.inputs), _link(node)
    zero_start = None if head.mask else first_step(b, node)
    before = [_Link(zero_start.x, zero_start.states, zero_start.states)] if zero_start else []
    links, picked = _usable_chain(b, node, before)
    if before and not links:
        links, picked = _usable_chain(b, node, [])
    elif before:
        ports = ports._replace(h0=None, c0=None)
    if len(links) < 2 or len({link.x.shape[0] == 1 for link in links} | {node.output.shape[0] == 1}) > 1:
        return None

    b.origin.unrolled_steps = len(links)
    x = Stacker(b).stacked(with_equal_rows(b, [link.x for link in links]))
    flags = [link.mask.flags for link in links if link.mask]
    mask = head.mask and real_steps(b, Stacker(b).stacked(flags), head.mask.real_when, x)
    zeroed = [zero_where_masked(link.results[0], link.mask) if link.mask else [] for link in links]
    held_is_read = bool(mask) and any(
        link.states[0] not in zeros and _is_read(link.states[:1], link, following)
        for zeros, (link, following) in zip(zeroed, itertools.pairwise(links))
    )
    layer = ops.RNNSequence(node.op.cell, node.op.gate_order, 1, 0, masked_output="state" if held_is_read else "zero")
    y, *finals = b.add_all(
        layer, *with_common_rows(b, ports._replace(x=x, mask=mask, lengths=picked and picked.lengths), 1)
    )
    replacements = {links[-1].states[0]: shaped_like(b, finals[0], links[-1].states[0])} if mask else {}
    for index, (link, zeros) in enumerate(zip(links, zeroed)):
        olds = (link.results[0], *(link.states[:1] if held_is_read else zeros))
        replacements |= {old: shaped_like(b, b.gather(y, index), old) for old in olds}
    last_cell_states = picked.cell_states if picked else links[-1].states[1:]
    return replacements | {old: shaped_like(b, finals[1], old) for old in last_cell_states}


def _usable_chain(b: Builder, head: Node, before: list[_Link]) -> tuple[list[_Link], Picked | None]:
    """The steps from `head` on that can form one layer.

    A layer returns only the last c. So the chain ends where an earlier c is read, unless that read picks each row's
    last real step.
    """
    if len(head.outputs) == 2 and starts_a_stack(head.outputs[1]):
        links = before + list(_independent(head, before))
        nodes = {node for link in links for node in link.nodes}
        if not any(link.mask for link in links) and (picked := read_at_lengths(b, [x.states for x in links], nodes)):
            return links, picked
    links = []
    for link in _independent(head, before):
        if links and _is_read([*links[-1].results[1:], *links[-1].states[1:]], links[-1], link):
            break
        links.append(link)
    return (before + links if links else []), None


def _independent(head: Node, before: list[_Link]) -> Iterator[_Link]:
    """The consecutive steps of one cell, up to the first whose input depends on an earlier step's output."""
    nodes = {node for link in before for node in link.nodes}
    independent: set[Node] = set()
    for link in _successive(head):
        if _reads_any([link.x, *([link.mask.flags] if link.mask else [])], nodes, independent):
            return
        yield link
        nodes |= link.nodes


def _successive(head: Node) -> Iterator[_Link]:
    def settings(step: Node, link: _Link) -> object:
        mask = link.mask and (link.mask.real_when, link.mask.flags.rank)
        return step.op, ops.Ports(*step.inputs)._replace(x=None, h0=None, c0=None), mask

    def given(step: Node) -> list[Value]:
        ports = ops.Ports(*step.inputs)
        return [unwrapped(state) for state in (ports.h0, ports.c0) if state]

    link: _Link | None = _link(head)
    wanted = link and settings(head, link)
    while link:
        yield link
        steps = [step for step in readers(link.states[0]) if step.op == head.op and given(step) == list(link.states)]
        candidates = [(step, _link(step, link.mask is not None)) for step in steps]
        link = next((following for step, following in candidates if settings(step, following) == wanted), None)


def _link(step: Node, in_masked_chain: bool = False) -> _Link:
    """Describes a step, with the mask that keeps its old states, if it has one.

    The last step of a masked chain may lack those Selects. Its mask is then the one that discards its output's rows.
    """
    ports = ops.Ports(*step.inputs)
    holds = [_hold(result, given) for result, given in zip(step.outputs, (ports.h0, ports.c0))]
    masks = {hold[1] for hold in holds if hold}
    mask = masks.pop() if len(masks) == 1 else discarding_mask(step.output) if in_masked_chain and not masks else None
    if mask is None or not all(is_masked_out(result, mask) for result in step.outputs):
        return _Link(ports.x, step.outputs, step.outputs)
    return _Link(ports.x, step.outputs, [hold[0] if hold else raw for hold, raw in zip(holds, step.outputs)], mask)


def _hold(result: Value, given: Value | None) -> tuple[Value, RowMask] | None:
    """The value that is `result` in real rows and the `given` state in the others, and its mask."""
    for reader in readers(result):
        if given and isinstance(reader.op, ops.Select) and (hold := hold_of(reader.output, given)):
            return reader.output, hold.mask
    return None


def _is_read(states: Sequence[Value], link: _Link, following: _Link) -> bool:
    """Whether any node outside this step and the next one reads the `states`."""
    own = link.nodes | following.nodes
    return any(reader not in own for state in states for reader in readers(state))


def _reads_any(values: Sequence[Value], nodes: set[Node], independent: set[Node]) -> bool:
    """Whether the `values` depend on any of `nodes`. `independent` caches the nodes known not to, between calls."""
    pending = [value.node for value in values] if nodes else []
    while pending:
        node = pending.pop()
        if node in nodes:
            return True
        if node not in independent:
            independent.add(node)
            pending += [value.node for value in node.inputs if value]
    return False
