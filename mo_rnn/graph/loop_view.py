"""A loop's parts by name, and the one way in which replacers change a loop: by building it again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from .. import ops
from ..types import dims
from . import control
from .builder import Builder
from .graph import Node, Value, ancestors


class State(NamedTuple):
    """`initial` and `final` lie outside the loop; `current` and `next` in its body."""

    initial: Value
    current: Value
    next: Value
    final: Value


class LoopView:
    """Edit the attributes, then call `rebuild`. The loop itself does not change.

    The keys of `sequences`, `invariants` and `rewritten` may be any values of the body: the new body takes them as
    given, and leaves out what computed them. `rewritten` makes a value from the copies of the new body's inputs.
    """

    def __init__(self, node: Node) -> None:
        op: ops.Loop = node.op
        self.body = op.body
        self.trips: Value | None = node.inputs[0]
        self.proceed: Value | None = node.inputs[1]
        self.iteration, *parameters = op.body.inputs
        goes_on, *results = op.body.outputs
        self.conditions = conjuncts(goes_on)  # it goes on while all hold
        outer, inner = op.group(node.inputs[2:]), op.group(parameters)
        self.states = [State(*parts) for parts in zip(outer.states, inner.states, results, node.outputs)]
        self.sequences: dict[Value, Value] = dict(zip(inner.sequences, outer.sequences))  # by their slices
        self.invariants: dict[Value, Value] = dict(zip(inner.invariants, outer.invariants))
        self.items: dict[Value, Value] = dict(zip(node.outputs[op.states :], results[op.states :]))  # by their stacks
        self.rewritten: dict[Value, Callable[[Builder, dict[Value, Value]], Value]] = {}

    @property
    def is_counted(self) -> bool:
        """Whether it runs exactly `trips` times."""
        return self.trips is not None and self.proceed is None and not self.conditions

    def count(self, b: Builder) -> Value:
        """How often a counted loop runs."""
        assert self.trips is not None and self.trips.scalar is not None
        return self.trips if dims.at_most(0, self.trips.scalar) else b.add(ops.Maximum(), self.trips, 0)

    def is_invariant(self, value: Value) -> bool:
        return value in self.invariants or all(node.op.is_pure for node in ancestors([value.node], self.invariants))

    def stride(self, index: Value) -> int | None:
        """By how much a single integer grows in each iteration, if the iteration and the invariants determine it."""
        if index is self.iteration:
            return 1
        if self.is_invariant(index):
            return 0
        if index.scalar is None:
            return None
        op, inputs = index.node.op, index.node.inputs
        if isinstance(op, ops.Convert | ops.Reshaping):
            return self.stride(inputs[0])
        if isinstance(op, ops.Multiply) and any(x.constant for x in inputs):
            factor, other = inputs if inputs[0].constant else inputs[::-1]
            stride = self.stride(other)
            return None if stride is None else stride * factor.scalar
        if not isinstance(op, ops.Add | ops.Subtract):
            return None
        left, right = map(self.stride, inputs)
        return None if left is None or right is None else left + right if isinstance(op, ops.Add) else left - right

    def at_start(self, b: Builder, value: Value) -> Value:
        """A body value that reads no state and no slice, computed outside for iteration 0."""
        given = {**self.invariants, self.iteration: b.const(0)}
        return control.copy_nodes(b, _computing([value], given), given)[value]

    def needs(self, also_given: Collection[Value] = ()) -> set[Value]:
        """The body values that the loop, as edited, would read or return."""
        return self._plan(also_given)[1]

    def _plan(self, also_given: Collection[Value] = ()) -> tuple[list[Node], set[Value]]:
        results = [*(state.next for state in self.states), *self.items.values(), *self.conditions]
        given = {*(state.current for state in self.states), *self.sequences, *self.invariants, *self.rewritten}
        nodes = _computing(results, given.union(also_given))
        return nodes, {*results, *(value for node in nodes for value in node.inputs)}

    def rebuild(self, b: Builder) -> dict[Value, Value]:
        """The new loop's outputs, by each state's `final` and by the keys of `items`."""
        nodes, read = self._plan()
        sliced = [value for value in self.sequences if value in read]

        def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> control.Step:
            copies = {self.iteration: iteration, **self.invariants, **dict(zip(sliced, slices))}
            copies |= {state.current: value for state, value in zip(self.states, states)}
            copies |= {value: make(b, copies) for value, make in self.rewritten.items()}
            copies = control.copy_nodes(b, nodes, copies)
            return control.Step(
                [copies[state.next] for state in self.states],
                [copies[item] for item in self.items.values()],
                all_of(b, [copies[condition] for condition in self.conditions]),
            )

        if not self.states and not self.items:
            return {}
        initial, sequences = [state.initial for state in self.states], [self.sequences[value] for value in sliced]
        result = control.loop(b, step, initial, sequences, trips=self.trips, proceed=self.proceed)
        return dict(zip([*(state.final for state in self.states), *self.items], result.states + result.stacks))


def unless_idle(b: Builder, steps: Value, initial: Value, final: control.Branch) -> Value:
    """A state's last value: `final` if there are any `steps`, else `initial`, whose shape may be another."""
    return control.branch(b, b.add(ops.Less(), 0, steps), final, lambda b: [initial])[0]


def _computing(values: Iterable[Value], given: Collection[Value]) -> list[Node]:
    return ancestors([value.node for value in values if value not in given], given)


def conjuncts(condition: Value | None) -> list[Value]:
    """Splits `condition` at its ANDs, into flags that must all hold. The list is empty if it is always true."""
    found, pending = [], [condition] if condition else []
    while pending:
        flag = pending.pop()
        inputs = flag.node.inputs
        if isinstance(flag.node.op, ops.LogicalAnd):
            pending += inputs[::-1]
        elif isinstance(flag.node.op, ops.Reshaping | ops.ReduceLogicalAnd) and inputs[0].type.size == 1:
            pending.append(inputs[0])
        elif flag.scalar != 1:
            found.append(flag)
    return list(dict.fromkeys(found))


def all_of(b: Builder, flags: Sequence[Value]) -> Value | None:
    result = None
    for flag in flags:
        result = b.add(ops.LogicalAnd(), result, flag) if result else flag
    return result


def only_returned(value: Value) -> bool:
    """Whether its one use is as an output of its graph."""
    return len(value.uses) == 1 and isinstance(value.users[0].op, ops.Result)
