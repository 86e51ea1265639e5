"""How the source answers at sizes that its file does not declare: row by row for a batch, freed for a length."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .. import ops
from ..errors import ConversionError
from ..graph.graph import Graph, Node
from ..options import Options
from ..types import dims
from ..types.dims import Dim
from .baked_sizes import baked_sizes
from .comparison import is_near
from .compiled import Arrays
from .file_model import Axis, FileModel
from .interface import Interface, Sizes
from .references import Rejected

_BATCH = "the batch"  # not a name that a user can give a dimension


class Batch(NamedTuple):
    """The inputs' `axes` that hold rows, and how many rows the source takes at once."""

    axes: Sequence[Axis] = ()
    group: int = 1

    def count(self, arrays: Arrays) -> int:
        return max((arrays[name].shape[axis] for name, axis in self.axes), default=1)

    def groups(self, arrays: Arrays) -> list[Arrays]:
        return [self.rows(arrays, start) for start in range(0, self.count(arrays), self.group)]

    def rows(self, arrays: Arrays, start: int) -> Arrays:
        """One group. Past the last row it goes on with the first."""
        indices = range(start, start + self.group)
        return arrays | {name: np.take(arrays[name], indices, axis, mode="wrap") for name, axis in self.axes}


class Resizing:
    """Sorts the resized axes into a `batch` and `lengths`. `doubt`, if set, says why that sorting may be wrong."""

    def __init__(
        self, file: FileModel, interface: Interface, options: Options, run: Callable[[Arrays], Arrays]
    ) -> None:
        self._file, self._interface, self._options, self._run = file, interface, options, run
        self._stepped, self._rows = self._roles()
        self.doubt = ""
        self.batch = self._find_batch()
        self.lengths = [axis for axis in interface.resized if axis not in self.batch.axes]
        labels = {interface.ties[axis] for axis in self.batch.axes if axis in interface.ties}
        tied = [*self.batch.axes, *(axis for axis, label in interface.ties.items() if label in labels)]
        interface.ties.update(dict.fromkeys(tied, _BATCH))

    def is_stepped(self, axis: Axis) -> bool:
        """Whether a layer, a loop or a window steps along it."""
        return axis in self._stepped

    def may_be_time(self, axis: Axis) -> bool:
        """Whether the axis may be time.

        The types do not show the steps of a loop that has its own counter. So any axis but the first counts, unless it
        is a batch.
        """
        return self.is_stepped(axis) or (axis[1] > 0 and axis not in self._rows) or axis in self.lengths

    def left_at_one(self) -> Iterator[str]:
        """Describes each axis that `--batch` may have missed: one that is still 1, in an input that got no batch."""
        batched = {name for name, _ in self.batch.axes}
        for (name, index), bounds in self._interface.bounds.items() if batched and self._options.batch else ():
            if name not in batched and bounds == (1, 1):
                yield f"whether axis {index} of {name!r} is the batch too; the IR keeps it at 1"

    def is_freed(self, sizes: Sizes) -> bool:
        return any(sizes[axis] != self._file.fixed[axis] for axis in self.lengths)

    def check_freed(self) -> str:
        """Raises `Rejected` if the freed source is wrong at a new length.

        Else returns what it cannot confirm, or "".
        """
        if self._options.resize_follow:
            raise Rejected("the source keeps the numbers that --resize_follow changes")
        if self._baked is None:
            raise Rejected("the file does not hold together at another size")
        forced, others = self._baked
        if forced:
            raise Rejected(f"{forced[0].origin} holds the old size")
        return f"whether {others[0].origin} should follow the new size; it may hold the old one" if others else ""

    @functools.cached_property
    def _baked(self) -> tuple[list[Node], list[Node]] | None:
        try:
            graph = self._file.with_axes_freed(self.lengths)
        except ConversionError:
            return None
        old = {s: self._file.fixed[axis] for axis in self.lengths for s in dims.symbols(_dim_of(graph, axis))}
        found = list(baked_sizes(graph, old, self._options.resize_keep))
        return [x.node for x in found if x.is_forced], [x.node for x in found if not x.is_forced]

    def _roles(self) -> tuple[set[Axis], set[Axis]]:
        """The axes whose sizes the types show to be a number of steps, and those that are a layer's batch."""
        resized, graph = self._interface.resized, self._file.graph
        try:
            graph = self._file.with_axes_freed(resized) if resized else graph
        except ConversionError:
            return set(), set()
        nodes = graph.all_nodes()
        rows = [x.inputs[0].shape[x.op.batch_dim] for x in nodes if isinstance(x.op, ops.RNNSequence)]

        def axes_in(sizes: Sequence[Dim]) -> set[Axis]:
            symbols = {symbol for dim in sizes for symbol in dims.symbols(dim)}
            return {axis for axis in self._interface.bounds if symbols & {*dims.symbols(_dim_of(graph, axis))}}

        return axes_in([dim for node in nodes for dim in _steps(node)]), axes_in(rows)

    def _find_batch(self) -> Batch:
        for size in sorted({self._file.fixed[axis] for axis in self._interface.resized}):
            axes = [axis for axis in self._interface.resized if self._file.fixed[axis] == size]
            axes = [axis for axis in axes if self._is_called_batch(axis) or not self.is_stepped(axis)]
            axes.sort(key=lambda axis: (not self._is_called_batch(axis), axis not in self._rows))
            batch = Batch(self._with_free_batches(list(dict(axes[::-1]).items())), size)
            if axes and size == 1:
                self._doubt_if_unclear([axis for axis in batch.axes if axis in axes])
                return batch
            if axes and self._keeps_rows_apart(batch):
                return batch
        return Batch()

    def _is_called_batch(self, axis: Axis) -> bool:
        """Whether the user called this axis the batch, with `--batch` or with an n in `--layout`."""
        spec, batch = self._file.specs.get(axis[0]), self._options.batch
        is_set = self._interface.bounds[axis] == (batch, batch) and not (spec and spec.shape and self.is_stepped(axis))
        return is_set or self._interface.preprocessing.axis_named(axis[0], "n") == axis[1]

    def _with_free_batches(self, axes: list[Axis]) -> list[Axis]:
        """Adds the batch axes that were free already, since a file may fix one input's batch and not another's."""
        bounds = self._interface.bounds
        others = [
            axis
            for axis in bounds
            if axes and axis not in self._file.fixed and bounds[axis] == bounds[axes[0]] and not self.is_stepped(axis)
        ]
        others.sort(key=lambda axis: axis not in self._rows)
        return list((dict(others[::-1]) | dict(axes)).items())

    def _doubt_if_unclear(self, axes: Collection[Axis]) -> None:
        """Sets `doubt` if an input has several axes of size 1, and the one taken for the batch could be time."""
        is_shown = any(self._is_called_batch(axis) or axis in self._rows for axis in axes)
        has_one_step = any(dim == 1 for node in self._file.graph.all_nodes() for dim in _steps(node))
        ones = [name for (name, _), size in self._file.fixed.items() if size == 1]
        if has_one_step and not is_shown and any(ones.count(name) > 1 for name, _ in axes):
            name, index = min(axes)
            self.doubt = f"axis {index} of {name!r} was taken for a batch, but may be a length"

    def _keeps_rows_apart(self, batch: Batch) -> bool:
        """Whether the source treats its rows independently.

        The test shifts the input's rows by one, and requires every output to shift by one along some axis.
        """
        for sizes in self._interface.candidates(0, self._interface.resized):
            arrays = self._interface.draw(sizes | dict.fromkeys(batch.axes, batch.group + 1), seed=0)
            try:
                before, after = (self._run(batch.rows(arrays, start)) for start in (0, 1))
            except Rejected:
                continue
            return all(_has_moved_up(before[name], after[name], batch.group) for name in self._interface.outputs)
        return False


def _has_moved_up(before: np.ndarray, after: np.ndarray, rows: int) -> bool:
    axes = (axis for axis, size in enumerate(before.shape) if size == rows and before.shape == after.shape)
    return any(is_near(np.delete(before, 0, axis), np.delete(after, -1, axis)) for axis in axes)


def _dim_of(graph: Graph, axis: Axis) -> Dim:
    return next(node.output.shape[axis[1]] for node in graph.parameters if node.op.name == axis[0])


def _steps(node: Node) -> Iterator[Dim]:
    """The numbers of steps that the node takes."""
    match op := node.op:
        case ops.RNNSequence():
            yield node.inputs[0].shape[op.sequence_dim]
        case ops.Loop():
            yield from (x.shape[0] for x in op.group(node.inputs[2:]).sequences)
            yield from (x.scalar for x in node.inputs if x and x.rank == 0 and isinstance(x.scalar, dims.Expr))
        case ops.Windowed():
            yield from node.inputs[0].shape[2:]
        case ops.CumSum():
            yield node.inputs[0].shape[op.axis]
