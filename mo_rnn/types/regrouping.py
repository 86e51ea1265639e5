"""What a reshape does to the axes: which runs of them hold the same elements, and where one axis ends up."""

from __future__ import annotations

from typing import NamedTuple

from . import dims
from .dims import Dim, Shape


class Place(NamedTuple):
    """Where an axis of length `size` lies in a tensor, which may have merged it with others into the axis `axis`.

    One step along it moves `inner` entries along `axis`. After [T, N] is flattened, T has the place (0, T, N).
    """

    axis: int
    size: Dim
    inner: Dim = 1


def reshape_groups(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The smallest runs of old and new axes that are known to hold the same elements. Axes of size 1 are in none."""
    left, right = ([axis for axis, size in enumerate(shape) if size != 1] for shape in (old, new))
    if not left or not right:
        return []

    def is_cut(i: int, j: int) -> bool:
        before = dims.product(old[: left[i]]) == dims.product(new[: right[j]])
        return before or dims.product(old[left[i] :]) == dims.product(new[right[j] :])

    cuts = [(0, 0)]
    for i in range(1, len(left)) if 0 not in old else ():
        cuts += [(i, j) for j in range(cuts[-1][1] + 1, len(right)) if is_cut(i, j)][:1]
    ends = [*cuts[1:], (len(left), len(right))]
    return [(left[i:stop_i], right[j:stop_j]) for (i, j), (stop_i, stop_j) in zip(cuts, ends)]


def places_after_reshape(old: Shape, place: Place, new: Shape) -> list[Place]:
    """Where the axis at `place` may lie afterwards, the likeliest first; nowhere if the reshape splits it.

    A reshape keeps the distance in memory from one step to the next. Only an axis of size 1 has several such places.
    """
    stride = place.inner * dims.product(old[place.axis + 1 :])
    if stride == 0 or place.size == 0 or 0 in new:
        return []
    strides = [dims.product(new[axis + 1 :]) for axis in range(len(new))]
    if alone := [Place(axis, size) for axis, size in enumerate(new) if size == place.size and strides[axis] == stride]:
        earlier_ones = sum(dims.product(old[axis:]) == stride for axis in range(place.axis))
        alone.insert(0, alone.pop(min(earlier_ones, len(alone) - 1)))
        return alone
    merged = [
        Place(axis, place.size, stride // step)
        for axis, step in enumerate(strides)
        if stride % step == 0 and (step * new[axis]) % (stride * place.size) == 0
    ]
    # Exporters spell the transpose of an axis of size 1 as a reshape.
    moved = [Place(axis, 1) for axis, size in enumerate(new[:-1]) if size == 1 == place.size]
    return moved + merged[:1] if len(moved) == 1 else merged[:1] + moved
