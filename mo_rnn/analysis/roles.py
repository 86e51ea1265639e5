"""Tells which axes of a model's inputs are its batch and which its time, from where they lead."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from .. import ops
from ..graph.graph import Graph, Node
from ..types import dims
from ..types.dims import Dim
from .axes import Flow, is_whole
from .constants import elements_of
from .layers import recurrences, sequence_axes, states_of, steps_along


class InputAxis(NamedTuple):
    input: str
    axis: int

    def __str__(self) -> str:
        return f"axis {self.axis} of {self.input!r}"


class Roles:
    """`letters` holds the names that the user's layouts give to the axes of some inputs: n is batch, and t is time."""

    def __init__(self, graph: Graph, letters: Mapping[str, Sequence[str]]) -> None:
        self.graph, self.letters = graph, letters
        self.layers = recurrences(graph)
        self.inputs = {node.op.name: node.output for node in graph.parameters}
        self.flow = functools.cache(lambda axis: Flow(self.inputs[axis.input], axis.axis))

    def axes(self) -> list[InputAxis]:
        return [axis for name in self.inputs for axis in self.axes_of(name)]

    def axes_of(self, name: str) -> list[InputAxis]:
        return [InputAxis(name, axis) for axis in range(self.inputs[name].rank)]

    def size(self, axis: InputAxis) -> Dim:
        return self.inputs[axis.input].shape[axis.axis]

    def named(self, name: str, letter: str) -> list[InputAxis]:
        return [InputAxis(name, axis) for axis, own in enumerate(self.letters.get(name, ())) if own == letter]

    def is_unnamed(self, axis: InputAxis) -> bool:
        return axis.input not in self.letters or self.letters[axis.input][axis.axis].startswith("?")

    def is_stepped(self, axis: InputAxis, layers: Iterable[Node] | None = None) -> bool:
        """Whether a layer steps along it."""
        return any(steps_along(layer, self.flow(axis).places) for layer in (self.layers if layers is None else layers))

    def is_surely_stepped(self, axis: InputAxis) -> bool:
        """Whether a layer steps along it before any reshape could take it for another axis of size 1."""
        return any(steps_along(layer, self.flow(axis).sure_places) for layer in self.layers)

    def is_stepped_to_any_length(self, axis: InputAxis) -> bool:
        def is_unbounded(layer: Node) -> bool:
            return any(dims.bounds(x.shape[steps])[1] == math.inf for x, steps in sequence_axes(layer))

        return self.is_stepped(axis, filter(is_unbounded, self.layers))

    def looks_back(self, axis: InputAxis) -> bool:
        """Whether padding is put before its first step, or a sum runs along it."""
        return any(itertools.starmap(reaches_back, self.flow(axis).effects.items()))

    def is_fixed_by_weights(self, axis: InputAxis) -> bool:
        """Whether it ends up among the features that weights multiply, so that it can have no other size."""
        flow = self.flow(axis)
        merged = [Flow(x, place.axis) for x, place in flow.places.items() if not is_whole(x, place)]
        return any(
            _feature_axis(node, port) == place.axis and dims.at_most(onward.size, place.size)
            for onward in (flow, *merged)
            for x, place in onward.places.items()
            for node, port in x.uses
        )

    def reaches_rows(self, axis: InputAxis, alone: bool = False) -> bool:
        """Whether it becomes the rows of a layer's state: merged with other axes, or `alone`."""
        places = self.flow(axis).places
        states = (final for layer in self.layers for _, final in states_of(layer) if final.rank > 1)
        reached = [
            x for x in states if x in places and places[x].axis == 0 and dims.may_equal(places[x].size, self.size(axis))
        ]
        return any(not alone or is_whole(x, places[x]) for x in reached)

    def is_rows_of_one_step(self, axis: InputAxis) -> bool:
        """Whether it reaches a layer that takes a single step, which is then along another axis."""
        places = self.flow(axis).places
        inputs = [x for layer in self.layers for x, steps in sequence_axes(layer) if x.shape[steps] == 1]
        return any(x in places and places[x].size == self.size(axis) for x in inputs)

    def batch_axes(self, not_batch: Collection[InputAxis] = ()) -> list[InputAxis]:
        """For each input at most one axis: its layout's n, one that becomes the layers' rows, or one that joins those.

        A model's first axis is its batch by custom, where its layers show no other.
        """
        found = {name: named[0] for name in self.inputs if (named := self.named(name, "n"))}
        unnamed = {
            name: [axis for axis in self.axes_of(name) if axis not in not_batch and self.may_be_batch(axis)]
            for name in self.inputs
            if name not in found
        }
        found |= {name: axis for name, options in unnamed.items() if (axis := self._rows_among(options))}
        for name, options in unnamed.items():
            joining = (axis for axis in options if any(self.flow(axis).meets(self.flow(x)) for x in found.values()))
            if name not in found and (axis := next(joining, None)):
                found[name] = axis
        if all(self.size(axis) == 1 for axis in found.values()):
            found = {name: axis for name, options in unnamed.items() if (axis := self._lone_row(options))} | found
        if not found:
            found = {name: options[0] for name, options in unnamed.items() if options and options[0].axis == 0}
        return [found[name] for name in self.inputs if name in found]

    def _rows_among(self, options: Sequence[InputAxis]) -> InputAxis | None:
        """A first axis of size 1 is easily lost on the way, and a layer along frequency has time among its rows."""
        rows = [axis for axis in options if self.reaches_rows(axis) and not self.looks_back(axis)]
        if not rows:
            return None
        if (first := options[0]).axis == 0 and self.size(first) == 1:
            is_sequence = any(self.is_stepped(axis) for axis in self.axes_of(first.input) if self.size(axis) != 1)
            if is_sequence if self.size(rows[0]) != 1 else not self.flow(first).is_sure:
                return first
        return next((axis for axis in rows if axis.axis == 0 or self.reaches_rows(axis, alone=True)), rows[0])

    def _lone_row(self, options: Sequence[InputAxis]) -> InputAxis | None:
        """In a model of one row, an input's first axis of size 1 holds it. A last axis of floats holds a value."""
        for axis in options:
            x = self.inputs[axis.input]
            if self.size(axis) == 1 and (axis.axis < x.rank - 1 or x.dtype.kind != "f"):
                return axis
        return None

    def may_be_batch(self, axis: InputAxis) -> bool:
        return self.is_unnamed(axis) and (self.size(axis) == 1 or not self.is_stepped(axis))


def _feature_axis(node: Node, port: int) -> int | None:
    """The axis of an input that the node's weights sum over."""
    if port > 0 or not any(x and x.constant for x in node.inputs[1:2]):
        return None
    if isinstance(node.op, ops.MatMul | ops.Recurrent):
        return node.inputs[0].rank - 1
    return 1 if isinstance(node.op, ops.Windowed) else None


def needs_memory(effect: ops.AnyEffect) -> bool:
    """Whether the first steps of a chunk need something of the chunks before it."""
    if isinstance(effect, ops.Expanded):
        return effect.reach > 0
    return effect is ops.Effect.FORWARD or (isinstance(effect, ops.Shifted) and effect.before > 0)


def reaches_back(node: Node, effect: ops.AnyEffect) -> bool:
    """Whether the node needs memory, and is neither a layer nor a join of data."""
    return needs_memory(effect) and not states_of(node) and not _joins_data(node)


def is_causal_padding(node: Node, effect: ops.AnyEffect) -> bool:
    """Whether the node puts constant steps before the axis, and none after it."""
    return isinstance(effect, ops.Shifted) and effect.before > 0 >= effect.after and not _joins_data(node)


def _joins_data(node: Node) -> bool:
    """A Concat pads only where it puts a constant first."""
    return isinstance(node.op, ops.Concat) and not elements_of(node.inputs[0]).constant
