"""Follows one axis of a tensor, such as its batch or its time, through the graph, by each op's axis map."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from .. import ops
from ..graph.graph import Graph, Node, Value
from ..ops import AnyEffect, Effect
from ..types import dims
from ..types.regrouping import Place, places_after_reshape, reshape_groups

Places: TypeAlias = Mapping[Value, Place]


class Passage(NamedTuple):
    """What a node does to one axis. `onward` is its place in each output, and `inputs` its number in each input."""

    effect: AnyEffect
    onward: Mapping[Value, Place] = {}
    inputs: Mapping[int, int] = {}
    is_sure: bool = True  # false if a reshape leaves an axis of size 1 several possible places


def whole_axis(x: Value, axis: int) -> Place:
    """The place of an axis that is not merged with others."""
    return Place(axis, x.shape[axis])


def is_whole(x: Value, place: Place) -> bool:
    """Whether the followed axis is all of its axis in `x`, and not merged with others."""
    return place.size == x.shape[place.axis]


def passage(node: Node, port: int, place: Place) -> Passage:
    """Follows an axis that enters at `port` through a node that has no bodies."""
    x = node.inputs[port]
    axis = next((axis for axis in node.axis_map() if axis.inputs.get(port) == place.axis), None)
    if axis is None:
        return Passage(Effect.MIXED)
    if axis.effect is Effect.REGROUPED:
        places = places_after_reshape(x.shape, place, node.output.shape)
        if not places:
            return Passage(Effect.MIXED)
        return Passage(Effect.KEPT, {node.output: places[0]}, axis.inputs, is_sure=len(places) == 1)
    outputs = {node.outputs[index]: number for index, number in axis.outputs.items()}
    if isinstance(axis.effect, ops.Expanded) and not (axis.effect.reach or axis.effect.after):
        inner = place.inner * axis.effect.steps
        return Passage(Effect.KEPT, {y: Place(number, place.size, inner) for y, number in outputs.items()}, axis.inputs)
    if is_whole(x, place):
        return Passage(axis.effect, {y: whole_axis(y, number) for y, number in outputs.items()}, axis.inputs)
    if axis.effect is not Effect.KEPT:
        return Passage(Effect.MIXED)
    return Passage(Effect.KEPT, {y: place._replace(axis=number) for y, number in outputs.items()}, axis.inputs)


def into_bodies(node: Node, port: int, place: Place) -> Passage:
    """Follows an axis into the bodies of a Loop or an If. The axis that a loop slices goes to its stacks instead."""
    op, x = node.op, node.inputs[port]
    if port < op.control_inputs:
        return Passage(Effect.MIXED)
    inner = [body.inputs[port - 1] for body in op.bodies]
    sliced = range(2 + op.states, 2 + op.states + op.sequences) if isinstance(op, ops.Loop) else ()
    if port in sliced and place.axis == 0:
        return Passage(Effect.FORWARD, _moved(x, place, node.outputs[op.states :]), dict.fromkeys(sliced, 0))
    return Passage(Effect.KEPT, _moved(x, place, inner, -(port in sliced)))


def out_of_body(holder: Node, body: Graph, index: int, place: Place) -> dict[Value, Place]:
    """Follows an axis out of a body's output `index`. A loop's state also leads back to the body's input."""
    op, x = holder.op, body.results[index].inputs[0]
    if isinstance(op, ops.If):
        return _moved(x, place, [holder.outputs[index]])
    if index > op.states:
        return _moved(x, place, [holder.outputs[index - 1]], 1)
    return _moved(x, place, [holder.outputs[index - 1], body.inputs[index]]) if index else {}


def _moved(x: Value, place: Place, others: Iterable[Value], by: int = 0) -> dict[Value, Place]:
    """The axis's place in `others`, which hold it `by` axes later than `x`, perhaps under another symbol."""
    axis = place.axis + by
    return {y: whole_axis(y, axis) if is_whole(x, place) else place._replace(axis=axis) for y in others}


class Flow:
    """Follows one axis of `start` through the graph, also into bodies.

    `places` tells where it lies in each tensor that it reaches, and `effects` what each node does to it. A reshape may
    leave an axis of size 1 several possible places, of which the first is taken; `sure_places` holds the places that
    are reached without such a guess.

    With `only_kept`, it stops at the ops that do not keep the axis step for step. With `through_variables`, it
    continues from a variable's Assign to its ReadValue.
    """

    def __init__(self, start: Value, axis: int, only_kept: bool = False, through_variables: bool = False) -> None:
        self.places: dict[Value, Place] = {start: whole_axis(start, axis)}
        self.effects: dict[Node, AnyEffect] = {}
        self.sure_places = dict(self.places)
        self.size, self.is_sure = start.shape[axis], True
        holders: dict[Graph, Node] = {}
        pending = deque(self.places)
        while pending:
            value = pending.popleft()
            place = self.places[value]
            for node, port in value.uses:
                onward: Places = {}
                is_sure = value in self.sure_places
                if isinstance(node.op, ops.Result):
                    if holder := holders.get(node.graph):
                        onward = out_of_body(holder, node.graph, node.graph.results.index(node), place)
                elif isinstance(node.op, ops.Assign) and through_variables:
                    onward = {node.graph.reads[node.op.variable_id].output: place}
                elif node.op.bodies or not (node in self.effects and self._has_passed(node)):
                    holders.update((body, node) for body in node.op.bodies)
                    step = (into_bodies if node.op.bodies else passage)(node, port, place)
                    if self.effects.get(node, Effect.KEPT) is Effect.KEPT:
                        self.effects[node] = step.effect
                    self.is_sure &= step.is_sure
                    is_sure &= step.is_sure
                    onward = step.onward if step.effect is Effect.KEPT or not only_kept else {}
                for following in onward:
                    if following not in self.places:
                        self.places[following] = onward[following]
                        if is_sure:
                            self.sure_places[following] = onward[following]
                        pending.append(following)

    def _has_passed(self, node: Node) -> bool:
        """Whether the node is done. Without this test, a Concat of thousands of steps is visited once for each."""
        return all(output in self.places for output in node.outputs)

    def meets(self, other: Flow) -> bool:
        """Whether the two axes become the same axis of some tensor. Being merged by a reshape does not count."""
        return dims.may_equal(self.size, other.size) and any(
            is_whole(x, place) and other.places.get(x) == place for x, place in self.places.items()
        )


def is_windowed(x: Value, axis: int) -> bool:
    """Whether a window of several steps slides along the axis."""
    effects = Flow(x, axis, only_kept=True).effects.values()
    return any(isinstance(effect, ops.Shifted) and effect.reach for effect in effects)


def kept_from(x: Value, axis: int) -> list[tuple[Value, int]] | None:
    """The inputs and their axes that become this axis of `x` step for step. None if the node does not keep it."""
    for link in x.node.axis_map():
        if link.outputs.get(x.index) == axis:
            sources = [(x.node.inputs[port], number) for port, number in link.inputs.items()]
            return sources if link.effect is Effect.KEPT else None
    return None


def repeats_along(x: Value, axis: int) -> bool:
    """Whether it is certain that all slices along `axis` are equal."""
    pending = [(x, axis % x.rank)]
    seen = set(pending)
    while pending:
        x, axis = pending.pop()
        earlier = _repeats_if(x, axis)
        if earlier is None:
            return False
        pending += [source for source in earlier if source not in seen]
        seen.update(earlier)
    return True


def _repeats_if(x: Value, axis: int) -> list[tuple[Value, int]] | None:
    """The earlier axes that must repeat for this one to repeat. Empty if it surely does; None if there is no proof."""
    op, inputs = x.node.op, x.node.inputs
    if x.shape[axis] == 1 or (x.type.content and len(set(x.type.content)) == 1):
        return []
    if x.constant:
        array = x.constant.array()
        return [] if array.size and (array == array.take([0], axis)).all() else None
    if x in x.node.graph.captures:
        return [(x.node.graph.captures[x], axis)]
    if isinstance(op, ops.Broadcast):
        return kept_from(x, axis) or []
    if isinstance(op, ops.Tile | ops.Slice | ops.Reverse):
        return [(inputs[0], axis)]
    if isinstance(op, ops.Reshape) and not kept_from(x, axis):
        groups = reshape_groups(inputs[0].shape, x.shape)
        return next(([(inputs[0], old) for old in olds] for olds, news in groups if axis in news), None)
    return kept_from(x, axis)
