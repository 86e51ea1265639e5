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
    """Answers questions about the axes of a graph's inputs. A layer here is a recurrent layer or a loop with a state.

    `letters` holds the axis names from the user's layouts, by input: n is the batch, and t is time.
    """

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
        """Whether one of the `layers` (default: all) steps along the axis."""
        return any(steps_along(layer, self.flow(axis).places) for layer in (self.layers if layers is None else layers))

    def is_surely_stepped(self, axis: InputAxis) -> bool:
        """As `is_stepped`, but without following the axis through a reshape that could confuse axes of size 1."""
        return any(steps_along(layer, self.flow(axis).sure_places) for layer in self.layers)

    def is_stepped_to_any_length(self, axis: InputAxis) -> bool:
        """Whether a layer steps along the axis, with no upper bound on its number of steps."""

        def is_unbounded(layer: Node) -> bool:
            return any(dims.bounds(x.shape[steps])[1] == math.inf for x, steps in sequence_axes(layer))

        return self.is_stepped(axis, filter(is_unbounded, self.layers))

    def looks_back(self, axis: InputAxis) -> bool:
        """Whether the axis is padded in front, or a running sum goes along it."""
        return any(itertools.starmap(reaches_back, self.flow(axis).effects.items()))

    def is_fixed_by_weights(self, axis: InputAxis) -> bool:
        """Whether the axis ends up among the features that weights multiply, so that its size cannot change."""
        flow = self.flow(axis)
        merged = [Flow(x, place.axis) for x, place in flow.places.items() if not is_whole(x, place)]
        return any(
            _feature_axis(node, port) == place.axis and dims.at_most(onward.size, place.size)
            for onward in (flow, *merged)
            for x, place in onward.places.items()
            for node, port in x.uses
        )

    def reaches_rows(self, axis: InputAxis, alone: bool = False) -> bool:
        """Whether the axis becomes the batch of a layer's state. With `alone`, it must not be merged with others."""
        places = self.flow(axis).places
        states = (final for layer in self.layers for _, final in states_of(layer) if final.rank > 1)
        reached = [
            x for x in states if x in places and places[x].axis == 0 and dims.may_equal(places[x].size, self.size(axis))
        ]
        return any(not alone or is_whole(x, places[x]) for x in reached)

    def is_rows_of_one_step(self, axis: InputAxis) -> bool:
        """Whether the axis reaches, at its full size, a layer that takes only one step.

        It is then not that layer's time.
        """
        places = self.flow(axis).places
        inputs = [x for layer in self.layers for x, steps in sequence_axes(layer) if x.shape[steps] == 1]
        return any(x in places and places[x].size == self.size(axis) for x in inputs)

    def batch_axes(self, not_batch: Collection[InputAxis] = ()) -> list[InputAxis]:
        """Finds the batch axis of each input that has one.

        In order of preference it is: the layout's n; an axis that becomes the layers' batch; an axis that meets another
        input's batch; in a model of one row, the first axis of size 1. If no input has any, axis 0 is taken.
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
        """Chooses, among one input's axes, the one that becomes the layers' batch.

        A leading axis of size 1 may win without reaching a layer: reshapes easily lose it, and a layer that runs along
        frequency has time in its batch.
        """
        rows = [axis for axis in options if self.reaches_rows(axis) and not self.looks_back(axis)]
        if not rows:
            return None
        if (first := options[0]).axis == 0 and self.size(first) == 1:
            is_sequence = any(self.is_stepped(axis) for axis in self.axes_of(first.input) if self.size(axis) != 1)
            is_lost = not self.flow(first).is_sure
            if (is_lost and self.size(rows[0]) == 1) or (is_sequence and self.size(rows[0]) != 1):
                return first
        return next((axis for axis in rows if axis.axis == 0 or self.reaches_rows(axis, alone=True)), rows[0])

    def _lone_row(self, options: Sequence[InputAxis]) -> InputAxis | None:
        """The first axis of size 1. The last axis of a float tensor does not count, since it holds a feature."""
        for axis in options:
            x = self.inputs[axis.input]
            if self.size(axis) == 1 and (axis.axis < x.rank - 1 or x.dtype.kind != "f"):
                return axis
        return None

    def may_be_batch(self, axis: InputAxis) -> bool:
        return self.is_unnamed(axis) and (self.size(axis) == 1 or not self.is_stepped(axis))


def _feature_axis(node: Node, port: int) -> int | None:
    """The axis of the input at `port` that the node's constant weights sum over, if any."""
    if port > 0 or not any(x and x.constant for x in node.inputs[1:2]):
        return None
    if isinstance(node.op, ops.MatMul | ops.Recurrent):
        return node.inputs[0].rank - 1
    return 1 if isinstance(node.op, ops.Windowed) else None


def needs_memory(effect: ops.AnyEffect) -> bool:
    """Whether an op with this effect needs something from earlier chunks to compute a chunk's first steps."""
    if isinstance(effect, ops.Expanded):
        return effect.reach > 0
    return effect is ops.Effect.FORWARD or (isinstance(effect, ops.Shifted) and effect.before > 0)


def reaches_back(node: Node, effect: ops.AnyEffect) -> bool:
    """Whether the node needs earlier chunks, leaving out recurrent layers and Concats of data."""
    return needs_memory(effect) and not states_of(node) and not _joins_data(node)


def is_causal_padding(node: Node, effect: ops.AnyEffect) -> bool:
    """Whether the node puts constant steps before the axis, and none after it."""
    return isinstance(effect, ops.Shifted) and effect.before > 0 >= effect.after and not _joins_data(node)


def _joins_data(node: Node) -> bool:
    """Whether the node is a Concat that starts with data. One that starts with a constant is padding."""
    return isinstance(node.op, ops.Concat) and not elements_of(node.inputs[0]).constant
