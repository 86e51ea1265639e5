"""Adds nodes to a graph: each is typed, folded and shared as it is added."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from contextvars import ContextVar, Token
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..errors import UnsupportedError
from ..types.tensor import Stored, Tensor
from ..types.tensor_type import BOOL, I64, DType
from . import folding
from .graph import Graph, Node, Origin, Value

Operand: TypeAlias = Value | Tensor | np.ndarray | np.generic | float | Sequence[Any]

at_work: ContextVar[NodeBuilder] = ContextVar("builder")


@functools.lru_cache(maxsize=4096)
def integer(number: int, shape: tuple[int, ...], dtype: DType) -> ops.Const:
    """An integer constant. It is cached, since a long graph asks for the same indices and bounds many times."""
    return ops.Const(Stored(np.asarray(number, dtype).reshape(shape)))


class NodeBuilder:
    """Adds nodes to `graph`. Inside `with builder:`, the arithmetic operators of values use this builder.

    The builder of a body has a `parent`, and turns the outer values that it is given into inputs of the body.
    """

    def __init__(self, graph: Graph, origin: Origin | None = None, parent: NodeBuilder | None = None) -> None:
        self.graph, self.parent = graph, parent
        self.origin = origin or Origin("")
        self.nesting: tuple[bool, ...] = ()  # for each body that it is within, whether that is a loop's
        self.created: list[Node] = []
        self.checks: list[Value] = []  # of a body; see `control.keep_check`
        self.captured: dict[Value, Value] = {}  # the parent's value, and the input that stands for it
        self._tokens: list[Token[NodeBuilder]] = []  # it may be entered again while it is at work

    def __enter__(self) -> Self:
        self._tokens.append(at_work.set(self))
        return self

    def __exit__(self, *exception: object) -> None:
        at_work.reset(self._tokens.pop())

    def add(self, op: ops.Op, *operands: Operand | None) -> Value:
        """The op's first output. A Python number in an elementwise op takes the type of the tensors beside it."""
        return self.add_all(op, *operands)[0]

    def add_all(self, op: ops.Op, *operands: Operand | None) -> tuple[Value, ...]:
        inputs = tuple([None if operand is None else self._input(op, operand, operands) for operand in operands])
        if existing := self.graph.find(op, inputs):
            return existing.outputs
        if folded := self.recall((op, inputs)):
            return folded
        types = folding.infer(op, inputs)
        if folded := self.fold(op, inputs, types):
            self.graph.folded[op, inputs] = folded
            return folded
        node = self.graph.insert(op, inputs, types, self.origin)
        self.created.append(node)
        return node.outputs

    def recall(self, key: Hashable) -> tuple[Value, ...] | None:
        """What an earlier fold gave, if that is still in the graph."""
        values = self.graph.folded.get(key)
        return values if values and all([value.node in self.graph for value in values]) else None

    def fold(self, op: ops.Op, inputs: Sequence[Value | None], types: Sequence[Any]) -> tuple[Value, ...] | None:
        folded = folding.fold(op, inputs, types)
        return tuple([item if isinstance(item, Value) else self.add(item) for item in folded]) if folded else None

    def const(self, data: Operand, dtype: DTypeLike | None = None) -> Value:
        """A constant. Python floats become float32 and Python integers int64, unless `dtype` says otherwise."""
        if isinstance(data, Value):
            return self.local(data) if dtype is None else self.add(ops.Convert(np.dtype(dtype)), data)
        if isinstance(data, Tensor):
            return self.const(self.add(ops.Const(data)), dtype)
        if type(data) is int:
            return self.add(integer(data, (), I64 if dtype is None else np.dtype(dtype)))
        array = np.asarray(data, dtype)
        if dtype is None and array.dtype == np.float64 and not isinstance(data, np.ndarray | np.generic):
            array = array.astype(np.float32 if array.size else np.int64)
        return self.add(ops.Const(Stored(array)))

    def local(self, value: Value) -> Value:
        """`value` as this graph sees it: itself, a copy of a constant, or an input that captures it."""
        if value.node.graph is self.graph:
            return value
        if isinstance(value.node.op, ops.Const | ops.InputDims):
            return self.add(value.node.op)
        if self.parent is None:
            raise ValueError(f"{value} belongs to another graph")
        outer = self.parent.local(value)
        if outer not in self.captured:
            self.captured[outer] = self.graph.add_input(outer.type)
            self.graph.captures[self.captured[outer]] = outer
        return self.captured[outer]

    def read_state(self, name: str, initial: Value, free_axes: tuple[int, ...] = ()) -> Value:
        """The variable's current value: what this call last assigned, else what the call before left."""
        if self.parent:
            return self.local(self.parent.read_state(name, initial, free_axes))
        if name in self.graph.assigns:
            return self.graph.assigns[name].inputs[0]
        if name not in self.graph.reads:
            self.graph.reads[name] = self.add(ops.ReadValue(name, free_axes), initial).node
        return self.graph.reads[name].output

    def assign_state(self, name: str, value: Value) -> None:
        """Sets a variable that `read_state` has introduced."""
        if self.parent:
            raise UnsupportedError(f"the variable {name!r} is assigned inside a loop or a branch")
        if name in self.graph.assigns:
            self.graph.set_inputs(self.graph.assigns[name], (self.local(value),))
        else:
            self.graph.assigns[name] = self.graph.insert(ops.Assign(name), (self.local(value),), [], self.origin)

    def _input(self, op: ops.Op, operand: Operand, siblings: Sequence[Operand | None]) -> Value:
        if isinstance(operand, Value):
            return operand if operand.node.graph is self.graph else self.local(operand)
        if type(operand) in (int, float) and isinstance(op, ops.Elementwise):
            typed = (other.dtype for other in siblings if isinstance(other, Value) and other.dtype != BOOL)
            return self.const(operand, next(typed, None))
        return self.const(operand)
