"""Copies a graph node by node, for all rows of a new batch at once."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...errors import OptionError
from ...graph import control
from ...graph.builder import Builder, Size
from ...graph.graph import Graph, Node, Value
from ...library.lifting import can_lift, lift
from ...types import dims
from ...types.regrouping import Place, places_after_reshape
from .placement import STACKED, Batched, Placer, RowsMeet


class RaggedRows(Exception):
    """Raised when a tensor's size depends on its row's data, so that the rows cannot be stacked in one tensor."""

    def __init__(self, x: Value) -> None:
        self.node = x.node.origin.label

    def refusal(self) -> OptionError:
        return OptionError(
            "it pins the batch to 1: the size of its result may differ from row to row",
            node=self.node,
            hint="Keep the batch of 1, or cut the model before it with --output.",
        )


class _RowsDiverge(Exception):
    """Raised when the rows may take different branches, or different numbers of iterations."""


class RowCopier:
    """Copies the nodes of the old graph so that they work on all new rows.

    `state_places` tells where the old graph's states and variables hold rows, as far as is known. A state may start
    without rows and get them from its next value. That shows only after it has been read, so the copy is then redone.
    """

    def __init__(self, placer: Placer, state_places: dict[Value, Place]) -> None:
        self.placer, self.b, self.state_places = placer, placer.b, state_places

    def inline(self, graph: Graph, inputs: Sequence[Batched]) -> list[Batched]:
        copies, b = dict(zip(graph.inputs, inputs, strict=True)), self.b
        for node in graph.ordered():
            if isinstance(node.op, ops.Parameter | ops.Result):
                continue
            b.origin = node.origin
            try:
                outputs = self._node(node, [x and copies[x] for x in node.inputs])
            except RowsMeet:
                raise OptionError(
                    f"it pins the batch to {self.placer.old_rows}: it mixes the rows, or treats them differently",
                    node=node.origin.label,
                    hint="Export it with a batch of 1 or a free one. If the axis is time, name it t in --layout.",
                ) from None
            for old, new in zip(node.outputs, outputs):
                copies[old] = new
                if new.place != STACKED and not new.value.names and b.parent is None and not _is_output(old):
                    new.value.names += old.names
        return [copies[x] for x in graph.outputs]

    def _node(self, node: Node, inputs: list[Any]) -> Sequence[Batched]:
        """Copies one node in the cheapest way that is right: as it is, lifted, or in a loop over the rows."""
        op, b = node.op, self.b
        if isinstance(op, ops.ReadValue | ops.Assign):
            return self._variable(node, inputs[0])
        if not any(x and x.place for x in inputs):
            return [Batched(y) for y in control.rebuild(b, op, [x and x.value for x in inputs])]
        if isinstance(op, ops.ShapeOf):
            return [Batched(self._old_shape(inputs[0]))]
        with contextlib.suppress(_RowsDiverge):
            if isinstance(op, ops.If):
                return self._branch(op, *inputs)
            if isinstance(op, ops.Loop):
                return self._loop(op, *inputs)
        outputs = self._reshape(node, *inputs) if isinstance(op, ops.Reshape) else self._in_place(node, inputs)
        if outputs:
            return outputs
        if self.placer.old_rows != 1:
            raise RowsMeet
        varying = [bool(x and x.place) for x in inputs]
        if can_lift(node, varying):
            stacked = [x and self.placer.placed(x, x.place and STACKED) for x in inputs]
            return [self.placer.settled(y) for y in lift(b, node, stacked, varying)]
        shared = [old for old, new in zip(node.inputs, inputs) if old and not new.place]
        return self.in_a_loop(inputs, node.outputs, lambda b, row: control.rebuild(b, op, row), shared, node.inputs)

    def _in_place(self, node: Node, inputs: list[Any]) -> list[Batched] | None:
        """Applies the op unchanged, if it keeps an axis on which the rows of all inputs lie or can be put."""
        places = {port: x.place for port, x in enumerate(inputs) if x and x.place}
        kept = [
            axis
            for axis in node.axis_map()
            if axis.effect is ops.Effect.KEPT
            and len(axis.outputs) == len(node.outputs)
            and places.keys() <= axis.inputs.keys()
        ]
        options = [(axis, place) for port, place in places.items() for axis in kept if axis.inputs[port] == place.axis]
        if self.placer.old_rows == 1:  # any axis of size 1 can take the rows, but the last one is usually slow
            usable = [axis for axis in kept if axis.outputs[0] < max(node.output.rank - 1, 1)]
            options += [(axis, Place(0, 1)) for axis in usable]
            options = [(axis, Place(0, 1)) for axis, _ in options if node.output.shape[axis.outputs[0]] == 1]
        if not options:
            return None
        axis, place = options[0]
        operands = [x and x.value for x in inputs]
        for port, number in axis.inputs.items():
            if port in places or not node.op.broadcasts or node.inputs[port].shape[number] != 1:
                operands[port] = self.placer.placed(inputs[port], place._replace(axis=number))
        if isinstance(node.op, ops.Broadcast):  # a 1 in its target leaves the axis as it is
            at = np.arange(-operands[1].shape[0], 0) == axis.outputs[0] - node.output.rank
            operands[1] = self.b.where(at, 1, operands[1])
        outputs = self.b.add_all(node.op, *operands)
        return [Batched(y, place._replace(axis=axis.outputs[index])) for index, y in enumerate(outputs)]

    def _reshape(self, node: Node, data: Batched, target: Batched) -> list[Batched] | None:
        """Reshapes with the new batch in the target, if the rows end up on one axis of the result."""
        old, new = node.inputs[0].shape, node.output.shape
        if target.place or data.place in (None, STACKED) or not all(map(dims.follows_from_inputs, new)):
            return None
        assert data.place
        places = places_after_reshape(old, data.place, new)
        if self.placer.old_rows == 1:
            before = dims.product(old[: data.place.axis])
            places = [place for place in places if new[place.axis] == 1 and dims.product(new[: place.axis]) == before]
        if not places:
            return None
        shape = node.output.type.with_dim(places[0].axis, self.placer.new_size(new[places[0].axis])).shape
        return [Batched(self.b.reshape(data.value, shape), places[0])]

    def _old_shape(self, x: Batched) -> Value:
        """The shape that the file's ops expect to read: that of `x` at the old batch size."""
        b, placer = self.b, self.placer
        assert x.place
        sizes: list[Size] = [b.dim(x.value, axis) for axis in range(x.value.rank)]
        if x.place == STACKED:
            return b.vector(sizes[1:])
        sizes[x.place.axis] = b.scalar(x.value.shape[x.place.axis] // placer.rows * placer.old_rows, x.value)
        return b.vector(sizes)

    def _variable(self, node: Node, x: Batched) -> list[Batched]:
        variable = node.graph.reads[node.op.variable_id].output
        if x.place:
            self.state_places.setdefault(variable, x.place)
        place = self.state_places.get(variable)
        return [Batched(y, place) for y in control.rebuild(self.b, node.op, [self.placer.placed(x, place)])]

    def _within(self, b: Builder) -> RowCopier:
        return RowCopier(self.placer.within(b), self.state_places)

    def _branch(self, op: ops.If, condition: Batched, *arguments: Batched) -> list[Batched]:
        if condition.place:
            raise _RowsDiverge
        places: list[Place | None] = [None] * len(op.then_body.outputs)

        def trace(body: Graph, b: Builder) -> list[Value]:
            return self._within(b)._placed_outputs(body, arguments, places)

        while True:
            known = list(places)
            outputs = control.branch(self.b, condition.value, *(functools.partial(trace, body) for body in op.bodies))
            if places == known:
                return list(map(Batched, outputs, places))

    def _placed_outputs(self, body: Graph, inputs: Sequence[Batched], places: list[Place | None]) -> list[Value]:
        """Copies a body, and moves its outputs' rows to `places`.

        If an output has rows and its entry in `places` is None, the entry is set to where those rows are.
        """
        outputs = self.inline(body, [Batched(self.b.local(x.value), x.place) for x in inputs])
        places[:] = [place or x.place for place, x in zip(places, outputs)]
        return [self.placer.placed(x, place) for x, place in zip(outputs, places)]

    def _loop(self, op: ops.Loop, trips: Batched | None, proceed: Batched | None, *inputs: Batched) -> list[Batched]:
        if (trips and trips.place) or (proceed and proceed.place):
            raise _RowsDiverge
        initial, sequences, invariants = op.group(inputs)
        sliced = [self._sliceable(x) for x in sequences]
        first_places = [x.place or self.state_places.get(state) for x, state in zip(initial, op.body.inputs[1:])]
        places = [None, *first_places, *[None] * (len(op.body.outputs) - 1 - op.states)]

        def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
            given = [
                Batched(iteration),
                *map(Batched, states, known[1:]),
                *(x._replace(value=y) for x, y in zip(sliced, slices)),
            ]
            goes_on, *results = self._within(b)._placed_outputs(op.body, [*given, *invariants], places)
            if places[0]:
                raise _RowsDiverge
            return control.Step(results[: op.states] if places == known else states, results[op.states :], goes_on)

        while True:
            known = list(places)
            first = [self.placer.placed(x, place) for x, place in zip(initial, places[1:])]
            finals, stacks = control.loop(
                self.b,
                step,
                first,
                [x.value for x in sliced],
                trips=trips and trips.value,
                proceed=proceed and proceed.value,
            )
            if places == known:
                return [*map(Batched, finals, places[1:]), *map(self._stack, stacks, places[1 + op.states :])]

    def _sliceable(self, x: Batched) -> Batched:
        """Prepares a sequence that a loop slices along axis 0. The returned place is that of the rows in one slice."""
        if x.place is None:
            return x
        if x.place.axis > 0:
            return Batched(x.value, x.place._replace(axis=x.place.axis - 1))
        return Batched(self.b.move_axis(self.placer.placed(x, STACKED), 0, 1), STACKED)

    def _stack(self, stack: Value, place: Place | None) -> Batched:
        if place == STACKED:
            return Batched(self.b.move_axis(stack, 1, 0), STACKED)
        return Batched(stack, place and place._replace(axis=place.axis + 1))

    def in_a_loop(
        self,
        inputs: Sequence[Any],
        outputs: Sequence[Value],
        build: Callable[[Builder, list[Any]], Sequence[Value]],
        shared: Sequence[Value],
        old_inputs: Sequence[Value | None] = (),
    ) -> list[Batched]:
        """Runs `build` on each row in turn, and stacks the results. `outputs` are the old tensors that those replace.

        Every row must give the same sizes. That is certain if each size comes from the model's inputs, from the shapes
        of the `old_inputs`, or from the elements of the `shared` inputs, which have no rows.
        """
        sizes = [dim for x in old_inputs if x for dim in x.shape]
        sizes += [dim for x in shared for dim in x.type.content or ()]
        same = {symbol for dim in sizes for symbol in dims.symbols(dim)}
        for y in outputs:
            if not all(symbol.of_input or symbol in same for dim in y.shape for symbol in dims.symbols(dim)):
                raise RaggedRows(y)
        ports = [port for port, x in enumerate(inputs) if x and x.place]

        def one_row(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
            row = dict(zip(ports, slices))
            return control.Step([], build(b, [row.get(port) or (x and x.value) for port, x in enumerate(inputs)]))

        stacks = control.loop(self.b, one_row, [], [self.placer.placed(inputs[port], STACKED) for port in ports]).stacks
        return [self.placer.settled(stack) for stack in stacks]


def _is_output(x: Value) -> bool:
    """Whether the model returns `x`. Its names are then given later, once its rows are in their final place."""
    return any(isinstance(user.op, ops.Result) for user in x.users)
