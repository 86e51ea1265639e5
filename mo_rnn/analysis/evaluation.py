"""Runs a graph in NumPy, with the rules that constant folding uses."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..graph.builder import Builder
from ..graph.graph import Graph, Node, Value
from ..library import cells
from ..library.block_lstm import BlockLSTM
from ..types import dims
from ..types.tensor_type import TensorType


class Evaluator:
    """Call it with a graph's inputs to get its outputs. Variables last from call to call.

    After a call, `values` holds every tensor of the outermost graph.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.variables: dict[str, np.ndarray] = {}
        self.values: dict[Value, np.ndarray] = {}
        self._sizes: dict[dims.Symbol, dims.Dim] = {}

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        arrays = [np.asarray(array, value.dtype) for value, array in zip(self.graph.inputs, inputs, strict=True)]
        pairs = (pair for value, array in zip(self.graph.inputs, arrays) for pair in zip(value.shape, array.shape))
        self._sizes = {symbol: size for dim, size in pairs if isinstance(symbol := dims.as_atom(dim), dims.Symbol)}
        self.values = {}
        with np.errstate(all="ignore"):
            return self._run(self.graph, arrays, self.values)

    def _run(self, graph: Graph, inputs: Sequence[Any], values: dict[Value, np.ndarray]) -> list[np.ndarray]:
        values.update(zip(graph.inputs, inputs))
        for node in graph.ordered():
            if not isinstance(node.op, ops.Parameter | ops.Result):
                results = self._node(node, [None if value is None else values[value] for value in node.inputs])
                values.update((value, np.asarray(result, value.dtype)) for value, result in zip(node.outputs, results))
        return [values[value] for value in graph.outputs]

    def _node(self, node: Node, inputs: list[Any]) -> Sequence[Any]:
        match op := node.op:
            case ops.InputDims():
                return [np.array([dims.substitute(dim, self._sizes) for dim in op.dims]).reshape(op.shape)]
            case ops.ReadValue():
                return [self.variables.get(op.variable_id, inputs[0])]
            case ops.Assign():
                self.variables[op.variable_id] = inputs[0]
                return []
            case ops.If():
                return self._run(op.then_body if inputs[0] else op.else_body, inputs[1:], {})
            case ops.Loop():
                return self._loop(node, *inputs)
            case ops.Recurrent():
                return self._by_definition(lambda b, *ports: cells.spelled_out(b, op, ops.Ports(*ports)), inputs)
            case BlockLSTM():
                return self._by_definition(op.as_loop, inputs)
        results = op.evaluate(*inputs)
        return results if len(node.outputs) > 1 else [results]

    def _loop(self, node: Node, trips: Any, proceed: Any, *inputs: np.ndarray) -> list[np.ndarray]:
        op: ops.Loop = node.op
        states, sequences, invariants = op.group(inputs)
        stacks: list[list[np.ndarray]] = [[] for _ in node.outputs[op.states :]]
        for index in itertools.count() if trips is None else range(trips):
            if proceed is not None and not proceed:
                break
            slices = [x[index * op.block : (index + 1) * op.block] if op.block else x[index, ...] for x in sequences]
            proceed, *results = self._run(op.body, [np.array(index), *states, *slices, *invariants], {})
            states = results[: op.states]
            for stack, item in zip(stacks, results[op.states :]):
                stack.append(item if op.block else item[None])
        empties = (np.zeros([0, *map(self._size_or_zero, value.shape[1:])]) for value in node.outputs[op.states :])
        return [*states, *(np.concatenate(stack) if stack else empty for stack, empty in zip(stacks, empties))]

    def _size_or_zero(self, dim: dims.Dim) -> int:
        size = dims.substitute(dim, self._sizes)
        return size if isinstance(size, int) else 0

    def _by_definition(self, spell: Callable[..., Sequence[Value]], inputs: list[Any]) -> list[np.ndarray]:
        """Evaluates an op that has no NumPy rule, by running the simpler ops that `spell` builds for it."""
        equations = Graph()
        with Builder(equations) as b:
            ports = [
                None if array is None else equations.add_input(TensorType(array.dtype, array.shape)) for array in inputs
            ]
            for value in spell(b, *ports):
                equations.add_output(value)
        return self._run(equations, [array for array in inputs if array is not None], {})
