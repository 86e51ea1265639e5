"""Builds loops and branches by tracing Python functions, and copies nodes from graph to graph.

A traced function gets a builder of its own and may use any outer value. It may run more than once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from .. import ops
from ..errors import ConversionError, ShapeError, UnsupportedError
from ..types import dims
from ..types.tensor_type import BOOL, I64, TensorType
from . import lists
from .builder import Builder, Size
from .graph import Graph, Node, Value

MOST_NESTING = 32
MOST_LOOP_NESTING = 8  # a loop may be traced a few times, and each time traces the loops within it
CHECK = "a check"  # the name of the outputs that keep conditions alive while a model is extracted


class Step(NamedTuple):
    """What one iteration yields: the next states, the items to stack, and whether to go on (None: yes)."""

    states: Sequence[Value]
    items: Sequence[Value] = ()
    proceed: Value | None = None


class LoopResult(NamedTuple):
    states: tuple[Value, ...]
    stacks: tuple[Value, ...]


StepFunction: TypeAlias = Callable[[Builder, Value, Sequence[Value], Sequence[Value]], Step]
Branch: TypeAlias = Callable[[Builder], Sequence[Value]]


def loop(
    b: Builder,
    step: StepFunction,
    states: Sequence[Value] = (),
    sequences: Sequence[Value] = (),
    *,
    trips: Size | None = None,
    proceed: Value | None = None,
    block: int = 0,
) -> LoopResult:
    """An `ops.Loop` around `step(b, iteration, states, slices)`. By default it runs once for each slice.

    A state whose shape changes gets a free dimension. A state that `step` returns unchanged is not carried.
    """
    states, sequences = [b.local(x) for x in states], [b.local(x) for x in sequences]
    if trips is None and sequences:
        trips = b.add(ops.FloorDivide(), b.dim(sequences[0], 0), block) if block > 1 else b.dim(sequences[0], 0)
    count = None if trips is None else b.scalar(trips, *sequences)
    slice_types = [x.type.with_dim(0, block) if block else x.type.with_shape(x.shape[1:]) for x in sequences]
    carried = {index: state.type for index, state in enumerate(states)}

    while True:
        inner = body_builder(b, is_loop=True)
        iteration = inner.graph.add_input(TensorType(I64, (), (dims.unknown(),)))
        current = {index: inner.graph.add_input(x.with_unknown_content()) for index, x in carried.items()}
        slices = [inner.graph.add_input(x.with_unknown_content()) for x in slice_types]
        with inner:
            given = [current.get(index) or inner.local(state) for index, state in enumerate(states)]
            result = step(inner, iteration, given, slices)
            goes_on = inner.const(True) if result.proceed is None else _flag(inner, result.proceed)
        if len(result.states) != len(states):
            raise ShapeError(f"the loop has {len(states)} states, but its body returns {len(result.states)}")
        if not _settle_states(b, states, carried, current, result.states):
            break

    for value in (goes_on, *(result.states[index] for index in carried), *result.items, *inner.checks):
        inner.graph.add_output(inner.local(value))
    inner.graph.carried = len(carried)
    op = ops.Loop(inner.graph, len(carried), len(sequences), block)
    first = None if proceed is None or proceed.scalar == 1 else _flag(b, proceed)
    outputs = b.add_all(op, count, first, *(states[index] for index in carried), *sequences, *_invariants(inner))
    finals = dict(enumerate(states)) | dict(zip(carried, outputs))
    end = len(carried) + len(result.items)
    for flags in outputs[end:]:
        keep_check(b, all_hold(b, flags))
    return LoopResult(tuple(finals.values()), outputs[len(carried) : end])


def _settle_states(
    b: Builder, initial: list[Value], carried: dict[int, TensorType], before: dict[int, Value], after: Sequence[Value]
) -> bool:
    """Loosens the states' types until they hold in every iteration. Returns whether the body must be traced again."""
    changed = False
    for index, state in before.items():
        old, new = state.type, after[index].type
        if after[index] is state:
            del carried[index]
        elif old.unwritten and not new.unwritten:
            initial[index] = lists.with_item_shape(b, initial[index], new.shape[1:])
            carried[index] = initial[index].type
        elif old.dtype != new.dtype or old.rank != new.rank:
            raise UnsupportedError(
                f"a loop's state changes from {old} to {new}, and the runtime needs one type and rank"
            )
        else:
            pairs = zip(old.shape, new.shape, initial[index].shape)
            shape = tuple(
                dims.unknown() if dim != following and dim == first else dim for dim, following, first in pairs
            )
            if shape == old.shape:
                continue
            carried[index] = old._replace(shape=shape)
        changed = True
    return changed


def while_loop(
    b: Builder,
    condition: Callable[[Builder, Sequence[Value]], Value],
    body: Callable[[Builder, Sequence[Value]], Sequence[Value]],
    states: Sequence[Value],
) -> tuple[Value, ...]:
    """`while condition(states): states = body(states)`. Front replacers find its counters, slices and stacks."""

    def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> Step:
        following = body(b, states)
        return Step(following, proceed=condition(b, following))

    return loop(b, step, states, proceed=condition(b, states)).states


def branch(b: Builder, condition: Value, then: Branch, otherwise: Branch) -> tuple[Value, ...]:
    """An `ops.If`; with a constant condition, just the chosen branch, and the other is never traced."""
    condition = _flag(b, condition)
    if condition.scalar is not None:
        return tuple((then if condition.scalar else otherwise)(b))
    builders, results = [body_builder(b), body_builder(b)], []
    for inner, trace in zip(builders, (then, otherwise)):
        with inner:
            results.append(list(trace(inner)))
    return joined_branches(b, condition, builders, results)


def joined_branches(
    b: Builder, condition: Value, builders: Sequence[Builder], results: Sequence[list[Value]]
) -> tuple[Value, ...]:
    """The `ops.If` of two bodies that are traced already, each by a `body_builder`. `condition` is a bool scalar."""
    for inner, own, other in zip(builders, results, results[::-1]):
        for value, twin in zip(own, other + own[len(other) :]):
            inner.graph.add_output(
                inner.local(value if twin.type.unwritten else lists.with_item_shape(inner, value, twin.shape[1:]))
            )
    checks = [(owner, flag) for owner in builders for flag in owner.checks]
    for inner in builders:
        for owner, flag in checks:
            inner.graph.add_output(flag if owner is inner else inner.const(True))
    inputs = list(dict.fromkeys(value for inner in builders for value in _invariants(inner)))
    for inner in builders:
        inner.graph.parameters[:] = [inner.local(value).node for value in inputs]
    outputs = b.add_all(ops.If(builders[0].graph, builders[1].graph), condition, *inputs)
    for flag in outputs[len(results[0]) :]:
        keep_check(b, flag)
    return outputs[: len(results[0])]


def keep_check(b: Builder, flag: Value) -> None:
    """Keeps a flag from being pruned. It becomes an output of each body around it, and a `CHECK` of the model."""
    if b.parent:
        b.checks.append(flag)
    else:
        b.graph.add_output(flag, CHECK)


def all_hold(b: Builder, flags: Value) -> Value:
    """Whether no element is false, as a scalar. There may be no elements."""
    failures = b.concat([b.reshape(b.where(flags, 0.0, 1.0), [-1]), b.const([0.0])], 0)
    return b.add(ops.Equal(), b.reduce(ops.ReduceSum, failures, 0), 0)


def _flag(b: Builder, condition: Value) -> Value:
    if isinstance(size := condition.type.size, int) and size != 1:
        raise ShapeError(f"a condition must be one element, not {condition.type}")
    return b.reshape(b.cast(condition, BOOL), [])


def body_builder(b: Builder, is_loop: bool = False) -> Builder:
    """A builder for a new body within `b`'s graph."""
    inner = type(b)(Graph(), b.origin, parent=b)
    inner.nesting = (*b.nesting, is_loop)
    if len(inner.nesting) > MOST_NESTING:
        raise UnsupportedError(f"loops and branches are nested more than {MOST_NESTING} deep")
    if sum(inner.nesting) > MOST_LOOP_NESTING:
        raise UnsupportedError(f"loops are nested more than {MOST_LOOP_NESTING} deep")
    return inner


def _invariants(inner: Builder) -> list[Value]:
    """The outer values that the finished body reads."""
    inner.graph.prune()
    for outer, parameter in list(inner.captured.items()):
        if not parameter.uses:
            inner.graph.discard(parameter.node)
            del inner.captured[outer]
    return list(inner.captured)


def inline(b: Builder, body: Graph, arguments: Sequence[Value]) -> list[Value]:
    """Builds a copy of `body` on `arguments`, and returns its outputs."""
    copies = copy_nodes(b, body.ordered(), dict(zip(body.inputs, arguments, strict=True)))
    return [copies[value] for value in body.outputs]


def copy_nodes(b: Builder, nodes: Iterable[Node], given: Mapping[Value, Value]) -> dict[Value, Value]:
    """Builds `nodes` again, in order, with `given` values in place of the old. Returns each value's copy."""
    copies, origin = dict(given), b.origin
    for node in nodes:
        if isinstance(node.op, ops.Parameter | ops.Result) or (node.outputs and all(v in copies for v in node.outputs)):
            continue
        b.origin = node.origin
        try:
            outputs = rebuild(b, node.op, [value and copies[value] for value in node.inputs])
        except ConversionError as error:
            error.node = error.node or node.origin.label
            raise
        for old, new in zip(node.outputs, outputs):
            if copies.setdefault(old, new) is new and not new.names and b.parent is None:
                new.names += old.names
    b.origin = origin
    return copies


def rebuild(b: Builder, op: ops.Op, inputs: Sequence[Value]) -> tuple[Value, ...]:
    """Adds `op` on other inputs. Bodies are traced again, so that they learn the inputs' types and constants."""
    if isinstance(op, ops.If):
        condition, *arguments = inputs
        return branch(
            b, condition, lambda b: inline(b, op.then_body, arguments), lambda b: inline(b, op.else_body, arguments)
        )
    if isinstance(op, ops.Loop):
        trips, proceed, (initial, sequences, invariants) = inputs[0], inputs[1], op.group(inputs[2:])

        def step(b: Builder, iteration: Value, states: Sequence[Value], slices: Sequence[Value]) -> Step:
            goes_on, *results = inline(b, op.body, [iteration, *states, *slices, *invariants])
            return Step(results[: op.states], results[op.states :], goes_on)

        result = loop(b, step, initial, sequences, trips=trips, proceed=proceed, block=op.block)
        return result.states + result.stacks
    if isinstance(op, ops.ReadValue):
        return (b.read_state(op.variable_id, inputs[0], op.free_axes),)
    if isinstance(op, ops.Assign):
        b.assign_state(op.variable_id, inputs[0])
        return ()
    return b.add_all(op, *inputs)
