"""Repairs a Reshape's constant target, by working out whether it keeps, merges or splits each resized axis."""

from __future__ import annotations

from collections.abc import Sequence

from ... import ops
from ...analysis.axes import whole_axis
from ...graph.builder import Builder
from ...graph.graph import Value
from ...graph.substitution import with_sizes
from ...types import dims
from ...types.dims import Dim, Shape
from ...types.regrouping import Place, places_after_reshape
from ...types.tensor_type import is_size
from .sizes import Resized


def repaired_target(b: Builder, resized: Resized, op: ops.Reshape, data: Value, shape: Value) -> Value | None:
    """A target that does at any length what `shape` did at the old one. None if the old one is ambiguous."""
    content = shape.type.content
    if content is None or not all(dim == -1 or is_size(dim) for dim in content):
        return shape
    given = [data.shape[i] if op.special_zero and dim == 0 else dim for i, dim in enumerate(content)]
    if -1 not in given and dims.product(given) == data.type.size:
        return shape
    old_data = with_sizes(data.type, resized.old_sizes)
    old_result = op.infer(old_data, with_sizes(shape.type, resized.old_sizes)).shape
    target = list(given)
    for place in resized_places(resized, data):
        if any(place.size == dim or (dim in resized and dim % place.size == 0) for dim in given):
            continue
        old_place = resized.old_place(place)
        axis = _only_axis(
            places_after_reshape(old_data.shape, old_place, old_result), old_data.shape, old_result, given
        )
        if axis is None:  # the axis is split, which works at any length only if the target has a -1
            if -1 not in given or old_place.size in given:
                return None
        elif given[axis] != -1:
            if old_place.size == 1 and _may_be_the_row(place, axis, old_data.shape, old_result, given):
                return None
            target[axis] = target[axis] // old_place.size * place.size
    return shape if target == given else b.vector(target, data)


def _only_axis(places: list[Place], old: Shape, new: Shape, target: Sequence[Dim]) -> int | None:
    """Chooses the axis that a resized axis becomes, among the `places` that the sizes allow.

    Only an axis of size 1 has several. Their order decides if there are as many 1s as before; otherwise a -1 must.
    """
    if len(places) > 1 and old.count(1) != new.count(1):
        places = [place for place in places if target[place.axis] == -1]
    return places[0].axis if places else None


def _may_be_the_row(place: Place, axis: int, old: Shape, new: Shape, target: Sequence[Dim]) -> bool:
    """Whether the result's first axis, of size 1, could be the batch just as well as the single time step."""
    if axis > 0:
        return False
    if place.axis == 0:
        return len(old) <= 2 and new[1:2] == (1,)
    return new.count(1) < old.count(1) and (len(new) > 2 or -1 in target)


def baked_beside_open(resized: Resized, op: ops.Reshape, data: Value, shape: Value) -> tuple[int, Dim] | None:
    """Finds a number that may follow the length, in a target that fits any length because it has a -1.

    Returns that number's axis, and the size that it has if it follows.
    """
    given = shape.type.content or ()
    if -1 not in given or not all(isinstance(dim, int) for dim in given):
        return None
    old_data = with_sizes(data.type, resized.old_sizes)
    old, open_axis = op.infer(old_data, shape.type).shape, given.index(-1)
    for place in resized_places(resized, data):
        old_place = resized.old_place(place)
        axes = [after.axis for after in places_after_reshape(old_data.shape, old_place, old)]
        span = old_place.size * old_place.inner * dims.product(old_data.shape[place.axis + 1 :])
        if not axes:  # the axis is split, and either the number of parts or their size may be the author's
            for axis in range(open_axis):
                if given[axis] not in (0, 1) and dims.product(old[axis:]) == span and old_place.size % given[axis] == 0:
                    return axis, place.size // (old_place.size // given[axis])
        elif open_axis == 0 and given[1:2] == (1,) and {0, 1} <= set(axes) and not resized.comes_first(place.size):
            return (1, place.size) if old.count(1) != old_data.shape.count(1) or len(old) <= 2 else None
    return None


def resized_places(resized: Resized, x: Value) -> list[Place]:
    """The resized axes that lie in `x`, also those that an earlier reshape has merged with others."""
    return [place for axis, dim in enumerate(x.shape) if dim in resized for place in _merged_in(resized, x, axis)]


def _merged_in(resized: Resized, x: Value, axis: int) -> list[Place]:
    """The resized axes within one axis of `x`, found by going back to the Reshape that merged them."""
    whole, source, number = whole_axis(x, axis), x, axis
    while not dims.as_atom(whole.size) and (earlier := _same_axis_before(source, number)):
        source, number = earlier
    if dims.as_atom(whole.size) or not source.made_by(ops.Reshape):
        return [whole]
    data = source.node.inputs[0]
    merged = [
        after._replace(axis=axis)
        for place in resized_places(resized, data)
        for after in places_after_reshape(data.shape, place, source.shape)
        if after.axis == number
    ]
    return merged or [whole]


def _same_axis_before(x: Value, axis: int) -> tuple[Value, int] | None:
    """The input of `x`'s node, and its axis, that becomes this axis of `x` with its size unchanged."""
    links = (link for link in x.node.axis_map() if link.outputs.get(x.index) == axis)
    sources = ((x.node.inputs[port], number) for link in links for port, number in link.inputs.items())
    return next(((source, number) for source, number in sources if source.shape[number] == x.shape[axis]), None)
