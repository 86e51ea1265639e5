"""Finds the length that a traced file holds although it calls it free."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Sequence

from ..analysis.axes import Flow
from ..analysis.layers import sequence_axes, steps_along
from ..analysis.roles import InputAxis, Roles
from ..graph.graph import Graph, Node
from ..types import dims
from ..types.dims import Dim
from .input_sizes import InputSizes
from .rolled import cuts_to, rolled_layers
from .survey import Surveyor

_LONGEST = 1 << 30


def unread_ends(roles: Roles, is_free: Callable[[InputAxis], bool]) -> dict[InputAxis, list[Node]]:
    """The axes that the file calls free, although its chains take a fixed number of steps; with the cuts that do so."""
    rolled, cuts = rolled_layers(roles.graph), {}
    others = [layer for layer in roles.layers if layer not in rolled]
    for axis in filter(is_free, roles.axes() if rolled else ()):
        flow = roles.flow(axis)
        counts = {layer.origin.unrolled_steps for layer in rolled if steps_along(layer, flow.places)}
        if not any(_steps_to_any_length(layer, flow) for layer in others):
            cuts[axis] = [cut for steps in sorted(counts) for cut in cuts_to(steps, flow)]
    return {axis: own for axis, own in cuts.items() if own}


def _steps_to_any_length(layer: Node, flow: Flow) -> bool:
    return steps_along(layer, flow.places) and any(x.shape[axis] == flow.size for x, axis in sequence_axes(layer))


def exported_lengths(size: Dim, cuts: Sequence[Node]) -> range:
    """The values of the free `size` at which the `cuts` drop nothing. Behind a strided window there are several."""
    symbol, first, end = dims.as_atom(size), 0, _LONGEST
    for cut in cuts:
        steps = cut.inputs[0].shape[cut.op.axis]
        if not isinstance(symbol, dims.Symbol) or set(dims.symbols(steps)) != {symbol}:
            return range(0)
        key = functools.partial(_at_length, steps, symbol)
        first = max(first, bisect.bisect_left(range(_LONGEST), cut.inputs[2].scalar, key=key))
        end = min(end, bisect.bisect_right(range(_LONGEST), cut.inputs[2].scalar, key=key))
    return range(first, end if end < _LONGEST else first)


def _at_length(steps: Dim, symbol: dims.Symbol, length: int) -> float:
    return dims.bounds(dims.substitute(steps, {symbol: length}))[0]


def drops_steps(graph: Graph, sizes: InputSizes) -> bool:
    return bool(unread_ends(Roles(graph, {}), sizes.is_free_in_file))


def held_lengths(surveyor: Surveyor) -> dict[InputAxis, int]:
    sizes = surveyor.sizes
    graph = surveyor.literal(sizes.as_in_file([*sizes.changed, *sizes.narrowed()]), "front", "middle")
    if graph is None:
        return {}
    roles = Roles(graph, {})
    cuts = unread_ends(roles, sizes.is_free_in_file)
    lengths = {axis: exported_lengths(roles.size(axis), own) for axis, own in cuts.items()}
    return {axis: own[-1] for axis, own in lengths.items() if len(own) == 1 or (own and sizes.is_given(axis))}
