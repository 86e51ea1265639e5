"""Finds a stream's time axes, along which the inputs are cut into chunks. An ambiguous choice is refused."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable

from .. import ops
from ..errors import OptionError
from ..graph.graph import Graph, Node, Value, ancestors
from ..types import dims
from ..types.dims import Dim
from .axes import Flow, is_windowed
from .element_sources import Sources
from .layers import is_one_step, may_swap, sequence_axes, states_of
from .roles import InputAxis, Roles, needs_memory

_INPUTS = ops.Parameter | ops.ReadValue | ops.InputDims


class OwnState:
    """The state that the source model already passes from call to call: its pairs' inputs and its variables."""

    def __init__(self, graph: Graph, inputs: Iterable[Node]) -> None:
        self.sources = Sources(graph)
        self.values = {node.output for node in (*inputs, *graph.reads.values())}
        self._switches = [node for node in graph if isinstance(node.op, ops.If) and self._decides(node.inputs[0])]

    def holds(self, x: Value) -> bool:
        """Whether any elements of `x` come from this state."""
        return not self.values.isdisjoint(self.sources.of(x))

    def hidden_ports(self, layer: Node) -> list[int]:
        """The ports of the layer's initial states that do not depend on this state, and so restart at each call."""
        return [] if self._is_for_the_first_call(layer) else self._unfed_ports(layer)

    def _decides(self, condition: Value) -> bool:
        """Whether the condition follows from the state alone."""
        ends = [node.output for node in ancestors([condition.node]) if isinstance(node.op, _INPUTS)]
        return bool(ends) and self.values.issuperset(ends)

    def _is_for_the_first_call(self, layer: Node) -> bool:
        """Whether it is a branch of `if state is None`, whose other branch has a layer that starts from the state."""
        for switch in (node for node in self._switches if layer.graph in node.op.bodies):
            choices = [self.sources.of(x) for x in switch.outputs]
            others = [node for body in switch.op.bodies if body is not layer.graph for node in body if states_of(node)]
            carried = {final for node in others if not self._unfed_ports(node) for _, final in states_of(node)}
            if all(any(final in ends and ends & carried for ends in choices) for _, final in states_of(layer)):
                return True
        return False

    def _unfed_ports(self, layer: Node) -> list[int]:
        own = {x.node for x in self.values}
        starts = {port: self.sources.of_initial(layer, port) for port, _ in states_of(layer)}
        if may_swap(layer):
            starts[min(starts)] |= self.sources.of(layer.inputs[0])
        return [port for port in starts if own.isdisjoint(ancestors(x.node for x in starts[port]))]

    def starts(self, layer: Node) -> bool:
        """Whether the layer takes at least one initial state from this state."""
        return len(self.hidden_ports(layer)) < len(states_of(layer))


def find_time_axes(roles: Roles, own: OwnState, free: Collection[InputAxis]) -> list[list[InputAxis]]:
    """Returns the time axes, in groups of equal length. The list is empty if each call is one step of the model.

    `free` holds the axes that may have any size.
    """
    data = [name for name, x in roles.inputs.items() if x not in own.values]
    chosen = [axis for name in data for axis in roles.named(name, "t")]
    unnamed = [name for name in data if not roles.named(name, "t")]
    if not chosen:
        chosen = [axis for name in unnamed if (axis := _time_of(roles, own, name, free))]
    groups: list[list[InputAxis]] = []
    for axis in chosen:
        _join(roles, groups, axis)
    while joining := [axis for name in data for axis in _axes_that_join(roles, groups, name)]:
        _join(roles, groups, joining[0])
    if len(unnamed) == len(data):
        _check_all_free_or_all_fixed(roles, groups, free)
    timed = {axis.input for group in groups for axis in group}
    for name in data:
        if name not in timed and name not in roles.letters:
            _check_no_sequence(roles, name, groups, free)
    return groups


def _time_of(roles: Roles, own: OwnState, name: str, free: Collection[InputAxis]) -> InputAxis | None:
    """Finds the time axis of one input, or None.

    If the model has a state of its own, time is the axis that this state runs along. Otherwise it is the axis that
    layers step along or, in a model with no layers, one that is padded in front.
    """
    axes = [axis for axis in roles.axes_of(name) if roles.is_unnamed(axis)]
    if own.values:
        with_state = [layer for layer in roles.layers if own.starts(layer)]
        proved = [axis for axis in axes if roles.is_stepped(axis, with_state) or follows_cache(roles.flow(axis), own)]
        return min(proved, key=lambda axis: axis not in free, default=None)
    stepped = [axis for axis in axes if roles.is_stepped(axis)]
    padded = [axis for axis in axes if roles.looks_back(axis)]
    if any(map(roles.is_stepped, roles.axes())):
        likely = stepped
    else:  # other axes may be padded too, so a free one is preferred
        likely = [axis for axis in padded if axis in free or not any(roles.looks_back(other) for other in free)]
    if not likely:
        return None
    # A layer along frequency has time in its batch. So of the axes in its batch, all but the first may be time.
    rows = [axis for axis in axes if axis not in likely and roles.reaches_rows(axis)]
    beside_batch = [axis for axis in rows[1:] if roles.size(axis) != 1]
    rivals = list(dict.fromkeys([*likely, *beside_batch, *(axis for axis in padded if axis in rows or axis in free)]))
    if any(is_one_step(layer) and sequence_axes(layer) for layer in roles.layers) and roles.size(rivals[0]) != 1:
        # The layer of one step may run along an axis of size 1, which reshapes easily hide.
        rivals += [axis for axis in axes if roles.size(axis) == 1 and axis not in rivals][-1:]
    if len(rivals) == 1:
        return rivals[0]
    if len(unfixed := [axis for axis in rivals if not roles.is_fixed_by_weights(axis)]) == 1:
        return unfixed[0]  # weights fix the size of the others, so they cannot come in chunks
    if len(any_size := [axis for axis in rivals if axis in free]) == 1 and any_size[0] in likely + padded:
        return any_size[0]
    raise _undecided(roles, f"time may be {' or '.join(map(str, sorted(rivals)))}", rivals[0])


def follows_cache(flow: Flow, own: OwnState) -> bool:
    """Whether the model joins a cache of earlier steps, from its own state, in front of the followed axis."""
    return any(
        isinstance(node.op, ops.Concat) and needs_memory(effect) and own.holds(node.inputs[0]) and _joins_steps(node)
        for node, effect in flow.effects.items()
    )


def _joins_steps(join: Node) -> bool:
    """Whether the joined axis holds steps, and not features side by side."""
    return is_windowed(join.output, join.op.axis) or not isinstance(join.inputs[-1].shape[join.op.axis], int)


def _axes_that_join(roles: Roles, groups: list[list[InputAxis]], name: str) -> list[InputAxis]:
    """The axes of an input with no time axis yet that have the length of a known time axis."""
    known = [axis for group in groups for axis in group]
    if any(axis.input == name for axis in known):
        return []
    return [axis for axis in roles.axes_of(name) if any(_same_length(roles, axis, other) for other in known)]


def _join(roles: Roles, groups: list[list[InputAxis]], axis: InputAxis) -> None:
    """Adds `axis` to the `groups`, and merges all groups that have its length."""
    same = [group for group in groups if any(_same_length(roles, axis, other) for other in group)]
    groups[:] = [group for group in groups if group not in same] + [[*itertools.chain(*same), axis]]


def _same_length(roles: Roles, first: InputAxis, second: InputAxis) -> bool:
    is_one_symbol = not isinstance(roles.size(first), int) and roles.size(first) == roles.size(second)
    return is_one_symbol or roles.flow(first).meets(roles.flow(second))


def _check_all_free_or_all_fixed(roles: Roles, groups: list[list[InputAxis]], free: Collection[InputAxis]) -> None:
    """Beside a sequence of any length, a separate one of fixed length may be complete in each call, as a query is."""
    fixed = [group for group in groups if not any(axis in free for axis in group)]
    if 0 < len(fixed) < len(groups):
        raise _time_or_whole(roles, fixed[0][0])


def _check_no_sequence(roles: Roles, name: str, groups: list[list[InputAxis]], free: Collection[InputAxis]) -> None:
    """Refuses an input with no time axis that may be a sequence after all. Each call would get it whole."""
    lengths = [roles.size(group[0]) for group in groups]
    for axis in roles.axes_of(name):
        may_be_time = axis in free or (roles.size(axis) in lengths and roles.size(axis) != 1)
        is_mixed = any(
            effect is not ops.Effect.KEPT and node.outputs and not isinstance(node.op, ops.ShapeOf)
            for node, effect in roles.flow(axis).effects.items()
        )
        is_unexplained = axis in free and bool(groups) and is_mixed and axis.axis > 0 and not roles.reaches_rows(axis)
        if is_unexplained or (may_be_time and (roles.is_stepped(axis) or (groups and roles.looks_back(axis)))):
            raise _time_or_whole(roles, axis)


def _time_or_whole(roles: Roles, axis: InputAxis) -> OptionError:
    return _undecided(roles, f"{axis} may be time, or may belong whole to each call", axis)


def _undecided(roles: Roles, cause: str, axis: InputAxis) -> OptionError:
    layout = "".join("t" if other == axis else "?" for other in roles.axes_of(axis.input))
    return OptionError(
        cause,
        hint=f'Name the axes, with t for time and another letter for what is not: --layout "{axis.input}({layout})".',
    )


def lengths_that_reshapes_equate(graph: Graph) -> dict[dims.Symbol, Dim]:
    """Finds free sizes that must be equal because a tensor of one input is reshaped to another input's sizes.

    Returns the substitution for the first such Reshape. The sizes are matched in order.
    """
    for node in graph.ordered():
        if isinstance(node.op, ops.Reshape):
            asked = node.inputs[1].type.content or ()  # the result's shape hides a size that may be 0
            shape = [dim if _input_symbol(dim) else own for dim, own in zip(asked, node.output.shape)]
            before, after = ([*filter(_input_symbol, sizes)] for sizes in (node.inputs[0].shape, shape))
            lost, gained = [dim for dim in before if dim not in after], [dim for dim in after if dim not in before]
            if lost and len(lost) == len(gained):
                return {symbol: old for new, old in zip(gained, lost) for symbol in dims.symbols(new)}
    return {}


def _input_symbol(dim: Dim) -> bool:
    return isinstance(atom := dims.as_atom(dim), dims.Symbol) and atom.of_input
