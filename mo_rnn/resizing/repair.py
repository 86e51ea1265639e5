"""The builder that repairs baked sizes as nodes are added, before anything is folded from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from .. import control, dims, ops
from ..axes import repeats_along
from ..builder import Builder, Operand
from ..dims import Dim
from ..graph import Graph, Node, Origin, Value, ancestors
from ..ops.block_lstm import BlockLSTM
from ..tensor_type import is_size
from .reshapes import regrouped
from .sizes import Resized, with_sizes


class Repairing(Builder):
    """`uncertain` collects the nodes that hold a baked size whose meaning it cannot tell."""

    def __init__(self, graph: Graph, origin: Origin | None = None, parent: Repairing | None = None) -> None:
        super().__init__(graph, origin, parent)
        self.resized: Resized = parent.resized if parent else Resized()
        self.uncertain: dict[Node, None] = parent.uncertain if parent else {}
        self._merged: dict[Dim, list[Dim]] = parent._merged if parent else {}  # a merged axis's factors, in order
        self._steps: Dim | None = parent._next_steps if parent else None  # how often this body runs
        self._next_steps: Dim | None = None

    def add_all(self, op: ops.Op, *operands: Operand | None) -> tuple[Value, ...]:
        if not self.resized.declared:
            return super().add_all(op, *operands)
        inputs: list[Any] = [None if operand is None else self._input(op, operand, operands) for operand in operands]
        if isinstance(op, ops.Loop) and self._next_steps is None:
            return self._loop(op, inputs)
        repaired = self._repaired(Builder(self.graph, self.origin), op, inputs)
        outputs = super().add_all(op, *(inputs if repaired is None else repaired))
        if repaired is None:
            self.uncertain[outputs[0].node] = None
        return outputs

    def _repaired(self, b: Builder, op: ops.Op, inputs: list[Any]) -> Sequence[Value | None] | None:
        """The inputs that mean at any size what these meant at the declared ones; None if there are none."""
        if self._steps is not None and isinstance(op, ops.Less | ops.LessEqual | ops.Subtract):
            return [
                self._counted(b, x, self._steps, is_bound=isinstance(op, ops.Less) and i == 1)
                for i, x in enumerate(inputs)
            ]
        if isinstance(op, ops.Less) and not inputs[1].constant:
            inputs = [self._steps_of_mask(b, inputs[0]), inputs[1]]
        if isinstance(op, ops.ReadValue):
            return [self._variable(b, inputs[0])]
        if not any(dim in self.resized for x in inputs if x for dim in x.shape):
            return inputs
        match op:
            case ops.Reshape():
                return self._reshape(b, op, *inputs)
            case ops.Broadcast():
                return self._broadcast(b, *inputs)
            case ops.Slice():
                return self._slice(b, op, *inputs)
            case ops.Gather():
                return self._gather(b, op, *inputs)
            case ops.Elementwise():
                return [self._fitted(b, x, *(other.shape for other in inputs), spread=False) for x in inputs]
            case ops.Concat():
                shapes = [x.type.with_dim(op.axis, 1).shape for x in inputs if any(d in self.resized for d in x.shape)]
                # One integer may be the range of a batch of 1, so it need not repeat.
                return [
                    x if x.dtype.kind == "i" and x.type.size == 1 else self._fitted(b, x, shapes[0]) for x in inputs
                ]
            case ops.ReverseSequence():
                data = inputs[0]
                lengths = self._lengths(b, inputs[1], data.shape[op.batch_axis], data.shape[op.seq_axis])
                return lengths and [data, lengths]
            case BlockLSTM():
                steps, x, c0, h0, *weights = inputs
                states = (self._fitted(b, state, (x.shape[1], 1)) for state in (c0, h0))
                return [self._counted(b, steps, x.shape[0], is_bound=True), x, *states, *weights]
            case ops.Recurrent():
                return self._recurrent(b, op, ops.Ports(*inputs))
        return inputs

    def _reshape(self, b: Builder, op: ops.Reshape, data: Value, shape: Value) -> list[Value] | None:
        content = shape.type.content
        if content is None or not all(dim == -1 or is_size(dim) for dim in content):
            return [data, shape]
        target = [data.shape[i] if op.special_zero and dim == 0 else dim for i, dim in enumerate(content)]
        old_shape = op.infer(*(with_sizes(x.type, self.resized.declared) for x in (data, shape))).shape
        for ordered in self._orders(b, data, old_shape):
            if (groups := regrouped(self._factors(ordered), target, old_shape, self.resized)) is not None:
                break
        else:
            baked = [factor for factor in self._factors(data) if factor in self.resized and factor not in target]
            adapts = -1 in target and not any(self.resized.old(factor) in target for factor in baked)
            return [data, shape] if adapts or dims.product(target) == data.type.size else None
        sizes = [dims.product(group) for group in groups]
        self._merged.update(
            (size, group) for size, group in zip(sizes, groups) if size in self.resized and len(group) > 1
        )
        repaired = [dim if dim == -1 or size not in self.resized else size for dim, size in zip(target, sizes)]
        return [data, shape] if repaired == target and ordered is data else [ordered, b.vector(repaired, data)]

    def _factors(self, x: Value) -> list[Dim]:
        return [factor for dim in x.shape for factor in self._merged.get(dim, [dim])]

    def _orders(self, b: Builder, data: Value, old_shape: Sequence[Dim]) -> Iterator[Value]:
        """Exporters spell the transpose of an axis of size 1 as a reshape: [1, T, D] -> [T, 1, D]."""
        yield data
        ones = [axis for axis, dim in enumerate(data.shape) if dim in self.resized and self.resized.old(dim) == 1]
        if len(ones) == 1 and old_shape[:-1].count(1) == 1:
            yield from (b.move_axis(data, ones[0], place) for place in range(data.rank))

    def _variable(self, b: Builder, initial: Value) -> Value:
        """A variable of equal rows, as many as an input had, has a row for each of the new batch."""
        batches = (x.shape[0] for x in self.graph.inputs if x.rank and initial.rank > 1)
        return self._fitted(b, initial, *((batch, *[1] * (initial.rank - 1)) for batch in batches))

    def _broadcast(self, b: Builder, data: Value, shape: Value) -> list[Value]:
        """A 1 in the target keeps the data's dimension."""
        target = list(shape.type.content or ())
        for axis in range(-min(data.rank, len(target)), 0):
            if data.shape[axis] in self.resized and target[axis] == self.resized.old(data.shape[axis]):
                target[axis] = 1
        return [data, shape if target == list(shape.type.content or ()) else b.vector(target, data)]

    def _slice(self, b: Builder, op: ops.Slice, data: Value, *bounds: Value) -> list[Value] | None:
        size, (start, stop) = data.shape[op.axis], (bound.scalar for bound in bounds)
        old = self.resized.old(size)
        if size not in self.resized or not isinstance(old, int):
            return [data, *bounds]
        start_at, stop_at = bounds
        if size in self._merged and all(bound.constant for bound in bounds):
            return [data, *bounds] if start == 0 and dims.at_most(ops.END, stop) else None
        if start == old - 1 and old > 2:
            start_at = b.const([-1])
        if isinstance(stop, int) and 0 < stop < ops.END and op.step > 0:
            if stop < old and (stop > 1 or old == 2):
                return None
            stop_at = b.const([ops.END]) if stop >= old else stop_at
        return [data, start_at, stop_at]

    def _gather(self, b: Builder, op: ops.Gather, data: Value, indices: Value) -> list[Value] | None:
        """The first or the last step is certain. Any other is likely one of a chain that is unrolled over them all."""
        size = data.shape[op.axis]
        if size in self._merged:
            picked = self._flat_positions(b, data, op.axis, indices)
            return picked and [data, picked]
        if size not in self.resized or not indices.constant:
            return [data, indices]
        old, index = self.resized.old(size), indices.scalar
        if index == -1 or (index == 0 and old != 1):
            return [data, indices]
        return [data, b.full(indices.shape, -1, indices.dtype)] if index == old - 1 and dims.at_most(3, old) else None

    def _flat_positions(self, b: Builder, data: Value, axis: int, indices: Value) -> Value | None:
        """Positions in merged axes, such as t * N + n, are certain as the last step's, or if computed from N and T."""
        size = data.shape[axis]
        rows = dims.product(self._merged[size][1:])
        old_size, old_rows = self.resized.old(size), self.resized.old(rows)
        if not indices.constant:
            read = [dim for node in ancestors([indices.node]) for x in node.outputs for dim in x.type.content or ()]
            known = {symbol for dim in read for symbol in dims.symbols(dim)}
            return indices if known.issuperset(self.resized.symbols_in(rows)) else None
        if (
            isinstance(old_size, int)
            and isinstance(old_rows, int)
            and _counts_from(indices, old_size - old_rows, old_rows)
        ):
            return b.arange(rows) + (b.dim(data, axis) - b.scalar(rows))
        return None

    def _steps_of_mask(self, b: Builder, x: Value) -> Value:
        """The 0, 1, ... T - 1 that lengths are compared with."""
        symbols = [symbol for symbol, size in self.resized.declared.items() if size > 2 and _counts_from(x, 0, size)]
        if len(symbols) != 1:
            return x
        steps = b.cast(b.arange(dims.Expr({(symbols[0],): 1})), x.dtype)
        return b.reshape(steps, [1 if size == 1 else -1 for size in x.shape])

    def _recurrent(self, b: Builder, op: ops.Recurrent, ports: ops.Ports[Value]) -> Sequence[Value | None] | None:
        x = ports.x
        batch_dim = op.batch_dim if isinstance(op, ops.RNNSequence) else 0
        h0, c0 = (state and self._fitted(b, state, (x.shape[batch_dim], 1)) for state in (ports.h0, ports.c0))
        lengths = ports.lengths and self._lengths(b, ports.lengths, x.shape[batch_dim], x.shape[1 - batch_dim])
        if ports.lengths and not lengths:
            return None
        return ports._replace(
            h0=h0, c0=c0, lengths=lengths, mask=ports.mask and self._fitted(b, ports.mask, x.shape[:2])
        )

    def _lengths(self, b: Builder, lengths: Value, batch: Dim, time: Dim) -> Value | None:
        if time not in self.resized or not lengths.constant:
            return self._fitted(b, lengths, (batch,))
        old = self.resized.old(time)
        is_full = isinstance(old, int) and lengths.constant.is_all(old)
        return b.full([batch], b.scalar(time), lengths.dtype) if is_full and dims.follows_from_inputs(time) else None

    def _fitted(self, b: Builder, x: Value, *shapes: Sequence[Dim], spread: bool = True) -> Value:
        """`x`, with each axis that repeats one value as often as a resized dimension was long, fitted to that."""
        for shape in shapes:
            for axis in range(-min(x.rank, len(shape)), 0):
                dim = shape[axis]
                if dim in self.resized and x.shape[axis] == self.resized.old(dim) and repeats_along(x, axis):
                    x = b.slice(x, axis, 0, 1)
                    if spread and dims.follows_from_inputs(dim):
                        x = b.broadcast(x, [dim] + [1] * (-1 - axis))
        return x

    def _loop(self, op: ops.Loop, inputs: list[Any]) -> tuple[Value, ...]:
        """A loop that reads step after step of a resized axis runs over all of it, with states for the whole batch."""
        b = Builder(self.graph, self.origin)
        trips, proceed, (states, sequences, invariants) = inputs[0], inputs[1], op.group(inputs[2:])
        reads = [(x.shape[0], x.shape[1:]) for x in sequences] + [
            (node.inputs[0].shape[node.op.axis], node.output.shape)
            for node in op.body.ordered()
            if isinstance(node.op, ops.Gather) and not node.inputs[1].rank and not node.inputs[1].constant
        ]
        steps = next((length for length, _ in reads if length in self.resized), None)
        rows = [*(item for _, item in reads), *(x.shape for x in states)]
        batch = next((shape[0] for shape in rows if shape and shape[0] in self.resized and shape[0] != steps), 1)

        def initial(state: Value, inside: Value) -> Value:
            is_list = any(isinstance(user.op, ops.SetItem) for user in inside.users)
            # A state of rank 3 may hold just the last item of a list.
            has_steps = is_list or (state.rank == 3 and state.shape[0] == 1 != self.resized.old(batch))
            leading = [(is_list and steps) or 1, batch] if has_steps else [batch]
            return self._fitted(b, state, (leading + [1] * state.rank)[: state.rank])

        states = list(map(initial, states, op.group(op.body.inputs[1:]).states))
        if steps is not None:
            states = [self._counted(b, x, steps) for x in states]
            trips, *invariants = (x and self._counted(b, x, steps, is_bound=True) for x in (trips, *invariants))
        self._next_steps = steps or 0
        try:
            outputs = control.rebuild(self, op, [trips, proceed, *states, *sequences, *invariants])
        finally:
            self._next_steps = None
        if steps is not None and trips and trips.constant and dims.at_most(trips.scalar, self.resized.old(steps)):
            self.uncertain.update((output.node, None) for output in outputs if output.made_by(ops.Loop))
        return outputs

    def _counted(self, b: Builder, x: Value, steps: Dim, is_bound: bool = False) -> Value:
        """An integer that is the old number of steps, or the old last step, follows the new number."""
        old = self.resized.old(steps)
        if x.rank or x.dtype.kind != "i" or steps not in self.resized or not dims.follows_from_inputs(steps):
            return x
        if x.made_by(ops.Minimum):
            return b.add(
                ops.Minimum(), *(self._counted(b, y, steps, is_bound) if y.constant else y for y in x.node.inputs)
            )
        if (is_bound and x.scalar == old) or (x.scalar in (old, old - 1) and dims.at_most(3, old)):
            return b.cast(b.scalar(steps - old + x.scalar), x.dtype)
        return x


def _counts_from(x: Value, first: int, count: int) -> bool:
    """Whether it is a constant that holds first, first + 1, ... along one axis."""
    if not x.constant or x.constant.size != count or count not in x.shape:
        return False
    return x.constant.array().ravel().tolist() == list(range(first, first + count))
