"""Proves that each step of a chain computes what the template does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from mo_rnn.plugin import Dim, Node, Value, dims, ops

from ...cleanup.picks import Pick, pick_of
from .folded_start import constant_in, folded_roles, is_zero, same_numbers
from .template import Template

Row: TypeAlias = dict[Value, Value]  # one step's value for each role that it has
Targets: TypeAlias = Sequence[tuple[Value, Value]]


class Chain(NamedTuple):
    """A matched chain, with a row for each step. A state that is missing from the first row starts at zero."""

    template: Template
    rows: list[Row]
    peeled: bool


def matched(template: Template, steps: int, items: Mapping[Value, Sequence[Value]]) -> Chain | None:
    """Matches all `steps` against the template. `items` gives the values that some roles must have in each step."""
    matcher, peeled = _Matcher(template), False
    if not matcher.has_inputs_for(steps):
        return None
    if not template.roles.issuperset(template.states.values()):
        return None
    if any(state.type[:2] != following.type[:2] for state, following in template.states.items()):
        return None
    rows = {template.number: {role: role for role in template.roles}}
    for step in range(template.number + 1, steps):
        rows[step] = {state: rows[step - 1][following] for state, following in template.states.items()}
        matcher.fill(rows[step], step)
    for step in range(template.number - 1, -1, -1):
        after = rows[step + 1]
        targets = [(following, after[state]) for state, following in template.states.items() if state in after]
        targets += [(role, values[step]) for role, values in items.items()]
        row = matcher.row(targets, step) or (None if step else matcher.folded_row(targets))
        if row is None:
            row, peeled = dict(targets), True
            if step or steps < 4 or any(row[role] is not value or not fits(value, role) for role, value in targets):
                return None
        rows[step] = row
    return Chain(template, [rows[step] for step in range(steps)], peeled)


def fits(value: Value, role: Value) -> bool:
    """Whether broadcasting gives the value the role's shape."""
    pairs = zip(value.shape[::-1], role.shape[::-1])
    sizes_fit = all(own in (1, size) or not (isinstance(own, int) or isinstance(size, int)) for own, size in pairs)
    return value.dtype == role.dtype and value.rank <= role.rank and sizes_fit


class _Matcher:
    def __init__(self, template: Template) -> None:
        self.template = template
        sources = dict.fromkeys(cut.first.source for cut in template.cuts.values())
        reads = (user.output for source in sources for user in source.users if user.outputs)
        self.picks: dict[Pick | None, Value] = {pick_of(read): read for read in reads}

    def has_inputs_for(self, steps: int) -> bool:
        """Whether each cut has that many steps. A free axis is known to reach only as far as the graph picks it."""
        reach: dict[Dim, int] = {}
        for pick in filter(None, self.picks):
            reach[pick.size] = max(reach.get(pick.size, 0), pick.position + 1)
        ends = [cut.at(step) for cut in self.template.cuts.values() for step in (0, steps - 1)]
        return all(end.exists and (isinstance(end.size, int) or end.position < reach[end.size]) for end in ends)

    def row(self, targets: Targets, step: int, folded: Mapping[Value, np.ndarray] = {}) -> Row | None:
        """Matches the step in which the roles of `targets` have those values. `folded` roles are known constants."""
        row: Row = {}
        if not self._bind(row, targets, step, folded):
            return None
        self.fill(row, step)
        return row

    def folded_row(self, targets: Targets) -> Row | None:
        """Matches a first step in which the exporter has folded everything that follows from constant states."""
        for assumed in (folded_roles(self.template, {}), {}):  # which states still show depends on what is skipped
            visible: Row = {}
            self._bind(visible, targets, 0, assumed)
            start = {state: visible[state] for state in self.template.states if state in visible}
            row = self.row(targets, 0, folded_roles(self.template, start))
            if row and all(row.setdefault(state, value) is value for state, value in start.items()):
                return row
        return None

    def fill(self, row: Row, step: int) -> None:
        """Adds the values that the graph makes from those in the row."""
        for role, cut in self.template.cuts.items():
            if pick := self.picks.get(cut.at(step)):
                row.setdefault(role, pick)
        for node in self.template.nodes:
            if node.output not in row and all(x in row for x in node.inputs if x in self.template.roles):
                found = node.graph.find(node.op, tuple(row.get(x, x) for x in node.inputs))
                if found and _only_broadcasts(node, found):
                    row.update(zip(node.outputs, found.outputs))

    def _bind(self, row: Row, targets: Targets, step: int, folded: Mapping[Value, np.ndarray]) -> bool:
        """Adds the matching values to `row`, and returns whether all matched. It continues past a mismatch."""
        pending, holds = list(targets), True
        while pending:
            role, value = pending.pop()
            if role in folded and (numbers := constant_in(value)) is not None:
                holds &= same_numbers(folded[role], numbers) and fits(value, role)
                if role in self.template.states:
                    row.setdefault(role, value)
            elif role not in self.template.roles:
                holds &= role is value or _is_narrower_shape(value, role)
            elif role in row:
                holds &= row[role] is value
            elif (inputs := self._conditions(role, value, step, folded)) is None:
                holds = False
            else:
                row[role] = value
                pending += inputs
        return holds

    def _conditions(
        self, role: Value, value: Value, step: int, folded: Mapping[Value, np.ndarray]
    ) -> Iterable[tuple[Value, Value]] | None:
        """The pairs of inputs that must match for `value` to match `role`. None if it cannot."""
        if value is None or not fits(value, role):
            return None
        if role in self.template.states:
            return None if role in folded else ()
        if role in self.template.cuts:
            return () if pick_of(value) == self.template.cuts[role].at(step) else None
        node, other = role.node, value.node
        is_same_op = (node.op, role.index, len(node.inputs)) == (other.op, value.index, len(other.inputs))
        for port in (0, 1)[isinstance(node.op, ops.Subtract) :] if isinstance(node.op, ops.Add | ops.Subtract) else ():
            if node.inputs[port] in folded and not folded[node.inputs[port]].any():
                adds_zero = is_same_op and is_zero(other.inputs[port])
                return [(node.inputs[1 - port], other.inputs[1 - port] if adds_zero else value)]
        return zip(node.inputs, other.inputs) if is_same_op and _only_broadcasts(node, other) else None


def _only_broadcasts(role: Node, node: Node) -> bool:
    """Whether `node` differs from `role` only in inputs of size 1 along axes that the op keeps as they are.

    That is common in the first steps, where an initial state of one row has not yet been broadcast to the batch.
    """
    for port, (wide, narrow) in enumerate(zip(role.inputs, node.inputs)):
        if wide and narrow and wide.shape != narrow.shape and not isinstance(role.op, ops.Elementwise):
            grown = {axis for axis, (size, own) in enumerate(zip(wide.shape, narrow.shape)) if size != own}
            kept = {axis.inputs.get(port) for axis in role.axis_map() if axis.effect is ops.Effect.KEPT}
            if wide.rank != narrow.rank or not grown <= kept:
                return False
    return True


def _is_narrower_shape(value: Value | None, role: Value | None) -> bool:
    """Whether both are target shapes, and the role's is the value's after broadcasting."""
    if not (value and role and value.made_by(ops.InputDims) and role.made_by(ops.InputDims)):
        return False
    if not all(isinstance(user.op, ops.Reshape | ops.Broadcast) and port == 1 for user, port in role.uses):
        return False
    pairs = zip(value.node.op.dims, role.node.op.dims)
    return value.shape == role.shape and all(
        own == size or (not isinstance(size, int) and dims.broadcast(own, size) == size) for own, size in pairs
    )
