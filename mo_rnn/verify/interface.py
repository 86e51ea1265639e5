"""The inputs that the IR takes, beside those that the file declares."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from typing import TypeAlias

from .. import ops
from ..analysis.samples import draw_shaped, size_candidates
from ..errors import ConversionError
from ..graph.graph import Graph
from ..graph.substitution import substituted
from ..options import Options
from ..types import dims
from ..types.dims import Dim
from .compiled import Arrays, Compiled
from .file_model import Axis, FileModel
from .preprocessing import Preprocessing
from .references import Rejected

Sizes: TypeAlias = dict[Axis, int]  # for every axis of every input that the IR takes

_MOST_POSITIONS = 20_000  # limits the product of one input's free sizes, so that an image does not get huge


class Interface:
    """Axes are counted in the source's layout. `hidden` inputs are in the file, but not in the IR."""

    def __init__(self, file: FileModel, compiled: Compiled, options: Options) -> None:
        self._file, self._compiled = file, compiled
        self.preprocessing = Preprocessing(file, options)
        self.inputs = [name for name in file.inputs if name in compiled.inputs]
        self.hidden = [name for name in file.inputs if name not in compiled.inputs]
        self.outputs = [name for name in file.outputs if name in compiled.outputs]
        self.bounds: dict[Axis, tuple[int, float]] = {
            (name, axis): bounds
            for name in self.inputs
            for axis, bounds in enumerate(self.preprocessing.in_source_order(name, compiled.bounds(name)))
        }
        self.free = [axis for axis, (low, high) in self.bounds.items() if low < high]
        self.resized = [axis for axis, size in file.fixed.items() if self.bounds.get(axis, (size,) * 2) != (size,) * 2]
        self.ties: dict[Axis, str] = {  # axes with one name have one size
            (name, axis): label
            for name, spec in file.specs.items()
            for axis, dim in enumerate(spec.shape or ())
            if (label := getattr(dim, "name", ""))
        }

    def takes(self, sizes: Mapping[Axis, int]) -> bool:
        return all(self.bounds[axis][0] <= size <= self.bounds[axis][1] for axis, size in sizes.items())

    def candidates(self, trial: int, at_file_sizes: Collection[Axis] = ()) -> Iterator[Sizes]:
        """Sizes that the IR takes, the likeliest to suit the source first."""
        pinned = {axis: self._file.fixed[axis] for axis in at_file_sizes}
        named = {self.ties[axis]: size for axis, size in pinned.items() if axis in self.ties}
        symbols: dict[Axis | str, Dim] = dict(named.items())
        shapes: dict[Axis, Dim] = {}
        for axis, (low, high) in self.bounds.items():
            symbol = symbols.setdefault(self.ties.get(axis, axis), dims.unknown("", low, high, of_input=True))
            shapes[axis] = pinned.get(axis, low if low == high else symbol)
        ports = Graph()
        for name in self.inputs:
            x = self._file.inputs[name]
            ports.add_input(x.type.with_shape(shapes[name, axis] for axis in range(x.rank)))
        seen: list[Sizes] = []
        for chosen in size_candidates(ports, trial):
            sizes = {axis: int(dims.bounds(dims.substitute(dim, chosen))[0]) for axis, dim in shapes.items()}
            growths = (math.prod(sizes[axis] for axis in self.free if axis[0] == name) for name in self.inputs)
            if sizes not in seen and not (seen and max(growths, default=0) > _MOST_POSITIONS):
                seen.append(sizes)
                yield sizes

    def check_types(self, sizes: Sizes) -> None:
        """Rejects sizes that the source's types rule out, which saves a run.

        A model with an If is not checked, since the sizes need to fit only one of its branches.
        """
        graph = self._file.graph
        if self.resized or not self.free or any(isinstance(node.op, ops.If) for node in graph.all_nodes()):
            return
        shapes = {(name, axis): self._file.inputs[name].shape[axis] for name, axis in sizes}
        try:
            substituted(graph, {symbol: size for axis, size in sizes.items() for symbol in dims.symbols(shapes[axis])})
        except ConversionError as error:
            raise Rejected(error.cause) from error

    def draw(self, sizes: Sizes, seed: int) -> Arrays:
        """Seeded inputs of these sizes, as the source takes them."""
        shapes = {name: [sizes[name, axis] for axis in range(self._file.inputs[name].rank)] for name in self.inputs}
        return draw_shaped(self._file.graph, shapes, seed)

    def raw(self, arrays: Arrays) -> Arrays:
        return {name: self.preprocessing.undo(name, x, self._compiled.dtype(name)) for name, x in arrays.items()}


def sizes_of(arrays: Arrays) -> Sizes:
    return {(name, axis): size for name, array in arrays.items() for axis, size in enumerate(array.shape)}
