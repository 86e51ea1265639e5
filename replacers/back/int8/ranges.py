"""Proves bounds on a tensor's values, for each feature of its last axis where it can."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from mo_rnn.plugin import Graph, Node, Tensor, Value, ops

from ..reach import moves

_MOST_FEATURES = 1 << 14  # a constant with more features gets one range for all of them


class Range(NamedTuple):
    """Bounds on a tensor. `low` and `high` each hold one number for all features, or one for each feature."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, low: float, high: float) -> Range:
        return cls(np.array([low], float), np.array([high], float))

    @property
    def overall(self) -> Range:
        return Range.of(self.low.min(), self.high.max())

    @property
    def magnitude(self) -> float:
        return float(np.maximum(-self.low.min(), self.high.max()))

    @property
    def sign(self) -> Range:
        """The range reduced to its sign: never negative, or anything.

        This stands in for bounds that may be far wider than the real values, which would quantise them too coarsely.
        """
        return Range.of(0, math.inf) if self.low.min() >= 0 else ANY

    def hull(self, other: Range) -> Range:
        return Range(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


ANY, UNIT, _ZERO = Range.of(-math.inf, math.inf), Range.of(-1, 1), Range.of(0, 0)


class Ranges:
    """The ranges of a graph's values. Branches are followed; what enters a loop's body may be anything."""

    def __init__(self, graph: Graph) -> None:
        # Assume that every variable stays within -1 to 1, and drop those whose assigned value then does not.
        self._unit_variables = set(graph.reads)
        while True:
            self._known: dict[Value, Range] = {}
            self._follow(graph)
            escaping = {name for name, node in graph.assigns.items() if self[node.inputs[0]].magnitude > 1}
            if not escaping & self._unit_variables:
                break
            self._unit_variables -= escaping

    def __getitem__(self, x: Value) -> Range:
        if x not in self._known and x.constant:
            self._known[x] = _of_constant(x.constant)
        found = self._known.get(x, ANY)
        if found.magnitude == math.inf and x.dtype in (np.int8, np.uint8):
            return Range.of(np.iinfo(x.dtype.name).min, np.iinfo(x.dtype.name).max)
        return found

    def has_unit_state(self, layer: Node) -> bool:
        """Whether the layer's h stays within -1 to 1 at every step, including its initial value."""
        ports, cell = ops.Ports(*layer.inputs), layer.op.cell
        is_usual = cell.kind in (ops.RNN, ops.GRU, ops.LSTM) and not ports.projection
        is_squashed = is_usual and all(function in (ops.SIGMOID, ops.TANH) for function in cell.activations)
        has_gates_of_one_sign = cell.kind != ops.GRU or cell.activations[0] == ops.SIGMOID
        return is_squashed and has_gates_of_one_sign and (not ports.h0 or self[ports.h0].magnitude <= 1)

    def _follow(self, graph: Graph) -> None:
        for node in graph.ordered():
            if isinstance(node.op, ops.If):
                for body in node.op.bodies:
                    self._known.update(zip(body.inputs, map(self.__getitem__, node.inputs[1:])))
                    self._follow(body)
                for x, then, otherwise in zip(node.outputs, *(body.outputs for body in node.op.bodies)):
                    self._known[x] = self[then].overall.hull(self[otherwise].overall)
            elif isinstance(node.op, ops.Loop):
                self._follow(node.op.body)
            elif isinstance(node.op, ops.RNNSequence):
                self._known.update(dict.fromkeys(node.outputs[:2], UNIT if self.has_unit_state(node) else ANY))
            elif node.inputs and node.outputs:
                with np.errstate(all="ignore"):
                    found = self._of_result(node)
                self._known[node.output] = ANY if np.isnan(found).any() else found

    def _of_result(self, node: Node) -> Range:
        x = node.inputs[0]
        match op := node.op:
            case ops.Sigmoid() | ops.Softmax():
                return Range.of(0, 1)
            case ops.Tanh():
                return UNIT
            case ops.ReadValue() if op.variable_id in self._unit_variables and self[x].magnitude <= 1:
                return UNIT
            case ops.Relu() | ops.Clamp() | ops.Round():
                return Range(op.evaluate(self[x].low), op.evaluate(self[x].high))
            case ops.Convert() if node.output.dtype == np.float32:
                return self[x]
            case ops.MaxPool():
                return self[x].overall
            case ops.Add() | ops.Subtract() | ops.Multiply() | ops.Dequantize() if node.output.dtype.kind == "f":
                return self._at_corners(node)
            case ops.Concat() if op.axis == x.rank - 1 and all(isinstance(y.shape[-1], int) for y in node.inputs):
                parts = [np.broadcast_to(self[y], (2, y.shape[-1])) for y in node.inputs]
                return Range(*np.concatenate(parts, 1))
        moved = [self._moved(node, port) for port, y in enumerate(node.inputs) if y and moves(node, port)]
        if not moved or isinstance(op, ops.Scatter | ops.SetItem):
            return ANY
        return functools.reduce(Range.hull, moved)

    def _at_corners(self, node: Node) -> Range:
        """The range of an op that is linear in each input, whose extremes lie at the ends of its inputs' ranges."""
        ends = [()]
        for x in node.inputs:
            ends = [(*chosen, end) for chosen in ends for end in self[x]]  # type: ignore[misc]
        corners = np.array([node.op.evaluate(*chosen) for chosen in ends])
        return Range(corners.min(0), corners.max(0))

    def _moved(self, node: Node, port: int) -> Range:
        """The range of the elements that the node copies from `port`. It stays per feature if the last axis is kept."""
        x, y = node.inputs[port], node.output
        keeps_features = x.rank and node.kept_axes(port).get(x.rank - 1) == y.rank - 1 and x.shape[-1] == y.shape[-1]
        return self[x] if keeps_features else self[x].overall


def _of_constant(tensor: Tensor) -> Range:
    if not tensor.size:
        return _ZERO
    features = tensor.shape[-1] if tensor.shape and tensor.shape[-1] <= _MOST_FEATURES else 1
    rows = (block.reshape(-1, features) for block in tensor.blocks())
    return functools.reduce(Range.hull, (Range(x.min(0).astype(float), x.max(0).astype(float)) for x in rows))
