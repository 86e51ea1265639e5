"""A builder that repairs the old length in each node as it is added, before constant folding can hide it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, cast

from ... import ops
from ...analysis.constants import number_in
from ...graph import control
from ...graph.builder import Builder, Size
from ...graph.graph import Graph, Node, Origin, Value
from ...graph.node_builder import Operand
from ...types import dims
from ...types.dims import Dim
from .doubts import Doubt, Doubter
from .forced import bound_nodes, cut_of_each_step, fitted_inputs, fitted_lists, sliced_length
from .reshapes import repaired_target
from .sizes import Resized

# It gets each op that is added, with its inputs and its result, and returns what the model goes on with.
Watcher: TypeAlias = Callable[[Builder, ops.Op, Sequence[Value], Value], Value]


class Attempt:
    """The settings and the findings of one extraction at a new length.

    `answers` tells, by a node's name, whether its number follows the length. The name "*" stands for all other nodes.
    """

    def __init__(self, answers: Mapping[str, bool]) -> None:
        self.answers, self.resized = answers, Resized()
        self.streams = False  # whether the length is that of a stream
        self.watcher: Watcher | None = None
        self.names: set[str] = set()  # of all source nodes that were extracted
        self.counts: dict[Dim, None] = {}  # the resized sizes that are summed over, as an ordered set
        self.doubts: dict[Node, Doubt] = {}  # answered or not
        self.pinned: dict[Node, str] = {}  # the nodes that fit no other length, each with the reason
        self.loop_bounds: list[str] = []  # doubts that turned out to bound a loop over the length; they follow it

    def answer(self, node_name: str) -> bool | None:
        return self.answers.get(node_name, self.answers.get("*"))


class Repairing(Builder):
    def __init__(self, graph: Graph, origin: Origin | None = None, parent: Repairing | None = None) -> None:
        super().__init__(graph, origin, parent)
        self.attempt: Attempt = parent.attempt if parent else Attempt({})
        self._is_retracing = False

    def add_all(self, op: ops.Op, *operands: Operand | None) -> tuple[Value, ...]:
        outputs = self._add_repaired(op, *operands)
        if self.attempt.watcher and len(outputs) == 1:
            inputs = [self._input(op, operand, operands) for operand in operands if operand is not None]
            return (self.attempt.watcher(self, op, inputs, outputs[0]),)
        return outputs

    def _add_repaired(self, op: ops.Op, *operands: Operand | None) -> tuple[Value, ...]:
        attempt, resized = self.attempt, self.attempt.resized
        attempt.names.add(self.origin.name)
        if not resized.declared or not operands or (self._is_retracing and isinstance(op, ops.Loop)):
            return super().add_all(op, *operands)
        inputs: list[Any] = [None if operand is None else self._input(op, operand, operands) for operand in operands]
        with Builder(self.graph, self.origin) as b:  # what a repair builds needs no repair
            forced = self._forced(b, op, inputs)
            doubt = Doubter(b, resized, [*resized.lengths, *attempt.counts]).doubt(op, forced or inputs)
            answer = attempt.answer(self.origin.name)
            if doubt and doubt.followed and answer:
                forced = doubt.followed()
            elif doubt and attempt.streams and answer is None and (cut := cut_of_each_step(b, resized, op, inputs)):
                forced, doubt = cut, None
        if op.bodies and forced and forced != inputs:
            outputs = self._retraced(op, forced)
        else:
            outputs = super().add_all(op, *(forced or inputs))
        if doubt and isinstance(op, ops.Reshape) and outputs[0] is inputs[0]:  # keep a node for the doubt to name
            outputs = self.graph.insert(op, tuple(inputs), (outputs[0].type,), self.origin).outputs
        for node in {x.node for x in outputs if type(x.node.op) is type(op) and x.node.origin is self.origin}:
            if isinstance(op, ops.Loop):
                self._note_stacks(node)
            if forced is None:
                attempt.pinned[node] = "its target is made for that size"
            if doubt:
                attempt.doubts[node] = doubt
        return outputs

    def split(self, x: Value, sizes: Sequence[Size] | int, axis: int) -> tuple[Value, ...]:
        """Also requires that the parts add up at the new length, as the source's own op does."""
        total, parts = x.shape[axis], [sizes] if isinstance(sizes, int) else sizes
        if total in self.attempt.resized and all(isinstance(part, int) and part >= 0 for part in parts):
            left_over = total % sizes if isinstance(sizes, int) else total - sum(cast(Sequence[int], sizes))
            x = self.add(ops.Require(), x, Builder(self.graph).add(ops.Equal(), self.scalar(left_over, x), 0))
        return super().split(x, sizes, axis)

    def _forced(self, b: Builder, op: ops.Op, inputs: list[Any]) -> list[Any] | None:
        """Returns the inputs with their forced changes, or None if the op pins the length."""
        resized = self.attempt.resized
        if isinstance(op, ops.Loop):
            return self._loop(b, op, *inputs)
        if not any(map(resized.touches, inputs)) or not op.is_pure:
            return inputs
        if isinstance(op, ops.Reshape):
            target = repaired_target(b, resized, op, *inputs)
            return [inputs[0], target] if target else None
        if isinstance(op, ops.ReduceSum | ops.MatMul):
            shape = inputs[0].shape
            sizes = [shape[axis] for axis in op.axes] if isinstance(op, ops.ReduceSum) else shape[-2:]
            counts = [*sizes, dims.product(sizes)] if isinstance(op, ops.ReduceSum) else sizes
            self.attempt.counts.update((x, None) for x in counts if x in resized and dims.follows_from_inputs(x))
        return fitted_inputs(b, resized, op, inputs)

    def _loop(self, b: Builder, op: ops.Loop, trips: Any, proceed: Any, *inputs: Value) -> list[Any]:
        """Repairs a loop's inputs. If it ran over the whole old length, it now runs over the whole new one."""
        attempt, resized = self.attempt, self.attempt.resized
        steps = sliced_length(resized, op, inputs)
        if steps is None:
            return [trips, proceed, *inputs]
        old = resized.old(steps)
        attempt.loop_bounds += [
            node.origin.name
            for node in bound_nodes(op, trips, inputs)
            if node in attempt.doubts and node.origin.name not in attempt.answers
            if any(number_in(x) == (old - 1 if isinstance(node.op, ops.LessEqual) else old) for x in node.inputs)
        ]
        if trips and trips.scalar == old and attempt.answers.get(self.origin.name) is not False:
            trips = b.scalar(steps)
        return [trips, proceed, *fitted_lists(b, resized, op, inputs[: op.states], steps), *inputs[op.states :]]

    def _note_stacks(self, loop: Node) -> None:
        """Records that the stacks of a `while` loop over the length had the old length. Their types do not show it."""
        resized, op = self.attempt.resized, loop.op
        if steps := sliced_length(resized, op, loop.inputs[2:]):
            grown = [
                size
                for x, y in zip(loop.inputs[2:], loop.outputs[: op.states])
                for first, size in zip(x.shape, y.shape)
                if first == 0
            ]
            for size in (*grown, *(stack.shape[0] for stack in loop.outputs[op.states :])):
                if isinstance(symbol := dims.as_atom(size), dims.Symbol) and not symbol.of_input:
                    resized.old_sizes[symbol] = resized.old(steps)

    def _retraced(self, op: ops.Op, inputs: list[Any]) -> tuple[Value, ...]:
        """Builds a Loop or an If again, so that its bodies get the new types of their inputs."""
        self._is_retracing = True
        try:
            return control.rebuild(self, op, inputs)
        finally:
            self._is_retracing = False
