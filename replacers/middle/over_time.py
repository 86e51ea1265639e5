"""Computes what each step would, for all steps at once: the same ops on tensors with a leading time axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mo_rnn.plugin import Builder, LoopView, Node, Value, ancestors, can_lift, control, lift, ops, repeated


def is_worth_lifting(node: Node, varying: Sequence[bool]) -> bool:
    """Whether to compute the node for all steps at once. `varying` says which inputs change from step to step.

    It is not worth it if an unchanging input would have to be repeated for each step, except by a Concat.
    """
    op = node.op
    if not isinstance(op, ops.Elementwise | ops.Concat):
        looks_up = isinstance(op, ops.Gather) and op.axis == 0 and not varying[0]
        if any(varying[1:]) and not looks_up:
            return False
        if any(len(axis.inputs) > 1 for axis in node.axis_map()) or (
            isinstance(op, ops.MatMul) and node.inputs[1].rank > 2
        ):
            return False
    return not isinstance(op, ops.Recurrent) and can_lift(node, varying)


class OverTime:
    """Finds the values of a counted loop's body that depend on no state, and builds them outside the loop.

    `stepwise` holds those that change from step to step, and `constant` those that do not. A node is left in the loop
    if `stays(node, varying)` is true.
    """

    def __init__(self, b: Builder, loop: LoopView, stays: Callable[[Node, Sequence[bool]], bool] | None = None) -> None:
        self.b, self.loop = b, loop
        self.stepwise = {loop.iteration, *loop.sequences}
        self.constant = set(loop.invariants)
        self._built = {**loop.sequences, **loop.invariants}
        for node in loop.body.ordered():
            inputs = [value for value in node.inputs if value is not None]
            if not node.op.is_pure or not all(map(self.__contains__, inputs)):
                continue
            varying = [value in self.stepwise for value in inputs]
            if not any(varying) or isinstance(node.op, ops.ShapeOf):
                self.constant.update(node.outputs)
            elif is_worth_lifting(node, varying) and not (stays and stays(node, varying)):
                self.stepwise.update(node.outputs)

    def __contains__(self, value: Value) -> bool:
        return value in self.stepwise or value in self.constant

    def sequence(self, value: Value) -> Value:
        """The value at every step, as [steps, *value.shape]."""
        built = self.outside(value)
        return built if value in self.stepwise else repeated(self.b, built, self.loop.count(self.b))

    def outside(self, value: Value) -> Value:
        """A stepwise value's sequence, or a constant value itself."""
        b, built, origin = self.b, self._built, self.b.origin
        for node in ancestors([] if value in built else [value.node], built):
            b.origin = node.origin if node.origin.name else origin
            inputs = [x and built[x] for x in node.inputs]
            if node is self.loop.iteration.node:
                outputs: Sequence[Value] = [b.arange(self.loop.count(b))]
            elif node.output in self.stepwise:
                outputs = lift(b, node, inputs, [x in self.stepwise for x in node.inputs])
            elif isinstance(node.op, ops.ShapeOf) and node.inputs[0] in self.stepwise:
                outputs = [b.slice(b.shape(inputs[0]), 0, 1)]
            else:
                outputs = control.rebuild(b, node.op, inputs)
            built.update(zip(node.outputs, outputs))
        b.origin = origin
        return built[value]
