"""Merges transposes, and cancels them across the ops between them.

Most ops work in any order of axes. So the region of such ops around a Transpose can be rebuilt in the order that makes
the Transpose needless. That is done only if fewer elements are then moved in all, so the rewrite terminates.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from mo_rnn.plugin import Builder, Node, Shape, Value, ancestors, ops, replacer

from .reshapes import CLEAN_UP, reshaped

Order: TypeAlias = tuple[int, ...]

_LARGEST_REGION = 200
_FREE_SIZE = 32  # the size that is assumed for a free dimension
_CALL_COST = 1000  # of running any Transpose at all, in elements


@replacer(ops.Transpose, phase=CLEAN_UP)
def merge_transposes(b: Builder, node: Node) -> Value | None:
    x = node.inputs[0]
    if inner := x.made_by(ops.Transpose):
        return b.transpose(x.node.inputs[0], [inner.order[axis] for axis in node.op.order])
    return None


@replacer(ops.Transpose, phase=("layout", "back", "speed"))
def transpose_as_reshape(b: Builder, node: Node) -> Value | None:
    """Replaces a Transpose that moves only axes of size 1 by a reshape, which copies nothing."""
    x = node.inputs[0]
    return None if _cost(x.shape, _unchanged(x.rank), node.op.order) else reshaped(b, x, node.output.shape)


@replacer(ops.Transpose, phase=("layout", "back", "speed"))
def cancel_transposes(b: Builder, node: Node) -> dict[Value, Value] | None:
    after, before = (node.output, inverse(node.op.order)), (node.inputs[0], node.op.order)
    for value, order in (after, before):
        region = Region(value, order)
        if region.gain() > 0:
            return region.rebuild(b)
    return None


class Frame(NamedTuple):
    """An op's `rank` axes, and which of them each data input and the output have. The `fixed` ones cannot move."""

    rank: int
    inputs: Sequence[Order]
    output: Order
    fixed: Order = ()


def _frame(node: Node) -> Frame | None:
    """The node's frame, or None if it needs its axes in the order that they have."""
    if len(node.outputs) != 1 or not node.inputs or node.inputs[0] is None:
        return None
    op, (x, *others), y = node.op, node.inputs, node.output
    every = _unchanged(max(x.rank, y.rank))
    if isinstance(op, ops.Elementwise | ops.Concat):
        return Frame(len(every), [every[y.rank - operand.rank :] for operand in node.inputs], every)
    if isinstance(op, ops.MatMul) and others[0].rank == 2:
        return Frame(len(every), [every], every, fixed=every[-1:])
    is_renumbered = (
        op.any_layout
        or isinstance(op, ops.Pad | ops.ReverseSequence)
        or (isinstance(op, ops.Gather) and not op.batch_dims)
    )
    if not is_renumbered or any(setting.rank > 1 for setting in others):
        return None
    is_normalising = isinstance(op, ops.Softmax | ops.LogSoftmax | ops.MVN)  # fast only along the axes it came with
    if x.rank == y.rank and not is_normalising:
        return Frame(len(every), [every], every)
    kept = node.kept_axes()
    fixed = tuple(axis for axis in every if axis not in kept and is_normalising)
    inputs, output = tuple(kept.values()) if x.rank < y.rank else every, tuple(kept) if y.rank < x.rank else every
    return Frame(len(every), [inputs], output, fixed)


class Region:
    """The ops around `start` that can work on it transposed by `order`.

    `members` gives each one's frame and the new order of that frame. With `within`, only those nodes may join.
    """

    def __init__(
        self, start: Value, order: Order, largest: int = _LARGEST_REGION, within: Collection[Node] | None = None
    ) -> None:
        self.members: dict[Node, tuple[Frame, Order]] = {}
        pending = [(start, order)]
        while pending:
            value, order = pending.pop()
            if value.constant or order == _unchanged(value.rank):
                continue
            for node, port in [(value.node, None), *value.uses]:
                if len(self.members) == largest:
                    return
                is_new = node not in self.members and (within is None or node in within)
                if is_new and (frame := _frame(node)) and (port or 0) < len(frame.inputs):
                    widened = _widened(order, frame.output if port is None else frame.inputs[port], frame.rank)
                    if all(widened[axis] == axis for axis in frame.fixed):
                        self.members[node] = (frame, widened)
                        pending += [*self._operands(node), (node.output, self._held(node.output)[1])]

    def _operands(self, node: Node) -> list[tuple[Value, Order]]:
        """A member's data inputs, each with the order in which it will want it."""
        frame, order = self.members[node]
        return [(x, _narrowed(order, axes)) for x, axes in zip(node.inputs, frame.inputs)]

    def _held(self, value: Value) -> tuple[Value, Order]:
        """The tensor that holds the elements of `value` after the rewrite, and the order that its axes have there."""
        if value.node in self.members:
            frame, order = self.members[value.node]
            return value, _narrowed(order, frame.output)
        if transpose := value.made_by(ops.Transpose):
            return value.node.inputs[0], inverse(transpose.order)
        return value, _unchanged(value.rank)

    def _shape(self, value: Value) -> Shape:
        """For a member, what its inputs imply. Its copy will know no more, and must not seem to cost less or more."""
        node = value.node
        return node.op.infer(*(x.type for x in node.inputs)).shape if node in self.members else value.shape

    def _is_inside(self, user: Node, port: int) -> bool:
        return user in self.members and port < len(self.members[user][0].inputs)

    def _exits(self) -> Iterator[tuple[Value, Value, Order]]:
        """Yields each value that is read outside, the member's output that it is made from, and its order."""
        for value in (member.output for member in self.members):
            outside = [user for user, port in value.uses if not self._is_inside(user, port)]
            transposes = [user for user in outside if isinstance(user.op, ops.Transpose)]
            yield from ((user.output, value, user.op.order) for user in transposes)
            if len(transposes) < len(outside):
                yield value, value, _unchanged(value.rank)

    def gain(self) -> int:
        """The cost of the transposes that the rewrite removes, less the cost of those that it adds."""
        wanted = [operand for member in self.members for operand in self._operands(member)]
        entries = [x for member in self.members for x in member.inputs if x.made_by(ops.Transpose)]
        if any(x.node.inputs[0].node in self.members for x in entries):
            return 0
        exits = list(self._exits())
        gone = {x.node for x in entries if all(self._is_inside(*use) for use in x.uses)}
        gone |= {old.node for old, value, _ in exits if old is not value}

        costs = {}
        for value, order in wanted + [(value, order) for _, value, order in exits]:
            holder, held = self._held(value)
            if held == order:
                continue
            transpose = ops.Transpose(_relative(held, order))
            twin = None if holder.node in self.members else holder.node.graph.find(transpose, (holder,))
            if not holder.constant and (twin is None or twin in gone):
                costs[holder, transpose] = _cost(self._shape(value), held, order)
        saved = sum(_cost(self._shape(node.inputs[0]), _unchanged(node.output.rank), node.op.order) for node in gone)
        return saved - sum(costs.values())

    def rebuild(self, b: Builder) -> dict[Value, Value]:
        copies: dict[Value, Value] = {}

        def in_order(value: Value, order: Order) -> Value:
            holder, held = self._held(value)
            return b.transpose(copies.get(holder, holder), _relative(held, order))

        outside = {x for node in self.members for x in node.inputs if x.node not in self.members}
        for node in ancestors(self.members, stop=outside):
            b.origin = node.origin
            data = [in_order(*operand) for operand in self._operands(node)]
            settings = [in_order(x, _unchanged(x.rank)) for x in node.inputs[len(data) :]]
            copies[node.output] = _reordered(b, node.op, *self.members[node], data, settings)
        return {old: in_order(value, order) for old, value, order in self._exits()}


def _reordered(b: Builder, op: Any, frame: Frame, order: Order, data: list[Value], settings: list[Value]) -> Value:
    """Builds the op again, on `data` whose axes are in `order`."""
    if isinstance(op, ops.Elementwise):
        return b.add(op, *(_aligned(b, x, [axis in axes for axis in order]) for x, axes in zip(data, frame.inputs)))
    if isinstance(op, ops.Pad):
        settings = [b.gather(amounts, order) for amounts in settings[:2]] + settings[2:]
    return b.add(op.renumbered(order.index), *data, *settings)


def _aligned(b: Builder, x: Value, present: list[bool]) -> Value:
    """Adds axes of size 1 to an operand of lower rank, where broadcasting no longer supplies them."""
    if all(size == 1 for size in x.shape):
        return x
    return b.unsqueeze(x, [axis for axis, has in enumerate(present[present.index(True) :]) if not has])


def _cost(shape: Shape, held: Order, wanted: Order) -> int:
    """The cost, in elements, of transposing a tensor from the order `held` to the order `wanted`."""
    if [axis for axis in held if shape[axis] != 1] == [axis for axis in wanted if shape[axis] != 1]:
        return 0
    return _CALL_COST + math.prod(size if isinstance(size, int) else _FREE_SIZE for size in shape)


@functools.cache
def _unchanged(rank: int) -> Order:
    return tuple(range(rank))


@functools.cache
def _relative(held: Order, wanted: Order) -> Order:
    return tuple(held.index(axis) for axis in wanted)


def inverse(order: Order) -> Order:
    return _relative(order, _unchanged(len(order)))


@functools.cache
def _narrowed(order: Order, axes: Order) -> Order:
    """Restricts a frame's order to a tensor that has only these `axes` of the frame."""
    return tuple(axes.index(axis) for axis in order if axis in axes)


@functools.cache
def _widened(order: Order, axes: Order, rank: int) -> Order:
    """Extends the order of a tensor with only these `axes` to the whole frame. The other axes stay in place."""
    moved = {place: axes[index] for place, index in zip(axes, order)}
    return tuple(moved.get(axis, axis) for axis in range(rank))
