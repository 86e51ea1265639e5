"""Where a tensor holds the rows of a new batch, and how they are moved to another place."""

from __future__ import annotations

from typing import NamedTuple

from ...analysis.axes import repeats_along
from ...graph.builder import Builder
from ...graph.graph import Value
from ...library.lifting import repeated
from ...library.shaping import stretched
from ...types.dims import Dim
from ...types.regrouping import Place

STACKED = Place(-1, 1)  # the rows lie on a new first axis


class Batched(NamedTuple):
    """A tensor of the new graph. `place` tells which axis holds its rows; it is None if all rows share the tensor."""

    value: Value
    place: Place | None = None


class RowsMeet(Exception):
    """Raised when an op may mix the rows of the file's batch."""


class Placer:
    """Moves rows between places, with the builder `b`. The file's batch is `old_rows`, and the new one is `rows`."""

    def __init__(self, b: Builder, old_rows: Dim, rows: Dim) -> None:
        self.b, self.old_rows, self.rows = b, old_rows, rows

    def within(self, b: Builder) -> Placer:
        return Placer(b, self.old_rows, self.rows)

    def placed(self, x: Batched, place: Place | None) -> Value:
        """Returns `x` with the new batch's rows at `place`. A tensor that all rows share is repeated."""
        if x.place == place or place is None:
            return x.value
        if x.place is None:
            return self._repeated(x.value, place)
        if self.old_rows != 1:
            raise RowsMeet
        b, stacked = self.b, x.value
        if x.place != STACKED:
            stacked = b.unsqueeze(b.move_axis(x.value, x.place.axis, 0), x.place.axis + 1)
        if place == STACKED:
            return stacked
        if stacked.shape[place.axis + 1] == 1:
            return b.move_axis(b.squeeze(stacked, place.axis + 1), 0, place.axis)
        rows, *sizes = (b.dim(stacked, axis) for axis in range(stacked.rank))
        before, merged, after = sizes[: place.axis], sizes[place.axis], sizes[place.axis + 1 :]
        split = b.reshape(stacked, [rows, *before, merged / b.scalar(place.inner), place.inner, *after])
        return b.reshape(b.move_axis(split, 0, place.axis + 1), [*before, merged * rows, *after])

    def _repeated(self, x: Value, place: Place) -> Value:
        b = self.b
        if self.old_rows == 1:
            return self.placed(Batched(repeated(b, x, b.scalar(self.rows)), STACKED), place)
        if not repeats_along(x, place.axis):
            raise RowsMeet
        return stretched(b, x, place.axis, self.new_size(x.shape[place.axis]))

    def new_size(self, old: Dim) -> Dim:
        """The new size of an axis that holds the rows, alone or merged with other axes."""
        return old // self.old_rows * self.rows

    def settled(self, stacked: Value) -> Batched:
        """Moves stacked rows into the next axis if that has size 1, which restores the old tensor's rank."""
        if stacked.shape[1:2] == (1,):
            return Batched(self.b.squeeze(stacked, 1), Place(0, 1))
        return Batched(stacked, STACKED)
