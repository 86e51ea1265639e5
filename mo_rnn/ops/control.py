"""Control flow: Loop, If and Require. A body is a graph that captures nothing; `graph.control` builds one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from ..errors import ShapeError
from ..types import dims
from ..types.dims import Dim
from ..types.tensor_type import TensorType
from .axis_map import AxisMap, same_axes
from .base import Body, Op

_T = TypeVar("_T")


class LoopInputs(NamedTuple, Generic[_T]):
    """The groups that both a loop's inputs and its body's inputs fall into."""

    states: Sequence[_T]
    sequences: Sequence[_T]
    invariants: Sequence[_T]


class Loop(Op, ir="opset5"):
    """Runs `body` at most `trips` times, while it says to proceed.

        inputs          trips, proceed, *initial states, *sequences, *invariants
        body inputs     iteration,      *states,         *slices,    *invariants
        body outputs    proceed,        *next states,    *items
        outputs                         *final states,   *stacks

    `trips` (an int64 scalar) and `proceed` (a bool scalar) may each be None. Sequences are cut and stacks are joined
    forward along axis 0, and a sequence holds exactly `trips` slices. With `block` 0, slices and items lack that axis.
    Otherwise a slice is `block` rows and items are concatenated, which is the only form that the IR has.
    """

    body: Body
    states: int
    sequences: int
    block: int = 0
    control_inputs: ClassVar[int] = 2  # the leading inputs that the body does not get
    cut_axis: ClassVar[int] = 0  # only a subclass that imitates a runtime's fusion pattern changes it

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.body,)

    def group(self, inputs: Sequence[_T]) -> LoopInputs[_T]:
        """Groups `node.inputs[2:]` or `body.inputs[1:]`."""
        end = self.states + self.sequences
        return LoopInputs(inputs[: self.states], inputs[self.states : end], inputs[end:])

    def by_output(self, results: Sequence[_T]) -> Sequence[_T]:
        """The body's next states and items, in the order of the loop's outputs."""
        return results

    def infer(
        self, trips: TensorType | None, proceed: TensorType | None, *inputs: TensorType
    ) -> tuple[TensorType, ...]:
        goes_on, *results = (value.type for value in self.body.outputs)
        count: Dim = dims.unknown()
        if trips and trips.content and goes_on.content == (1,) and (proceed is None or proceed.content == (1,)):
            count = dims.maximum(trips.content[0], 0)
        finals = [value.type for value in self.group(self.body.inputs[1:]).states]
        stacks = [
            item.with_dim(0, count * item.shape[0]) if self.block else item.with_shape((count, *item.shape))
            for item in results[self.states :]
        ]
        return _seen_from_outside([*finals, *stacks], inputs, also=count)


class If(Op, ir="opset8"):
    """Inputs: a bool scalar, then the inputs that both bodies take."""

    then_body: Body
    else_body: Body
    control_inputs: ClassVar[int] = 1

    @property
    def bodies(self) -> tuple[Body, ...]:
        return (self.then_body, self.else_body)

    def infer(self, condition: TensorType, *inputs: TensorType) -> tuple[TensorType, ...]:
        if len(self.then_body.outputs) != len(self.else_body.outputs):
            raise ShapeError("the branches return different numbers of tensors")
        merged = []
        for then, otherwise in zip(self.then_body.outputs, self.else_body.outputs):
            if then.dtype != otherwise.dtype or then.rank != otherwise.rank:
                raise ShapeError(f"one branch returns {then.type} and the other {otherwise.type}")
            shape = (a if a == b else dims.unknown() for a, b in zip(then.shape, otherwise.shape))
            merged.append(TensorType(then.dtype, tuple(shape), unwritten=then.type.unwritten))
        return _seen_from_outside(merged, inputs)


def _seen_from_outside(types: list[TensorType], inputs: Sequence[TensorType], also: Dim = 0) -> tuple[TensorType, ...]:
    """Replaces the symbols that a body made up by new ones, since they may be other numbers in each run of the body."""
    given = [also, *(dim for x in inputs for dim in x.shape + (x.content or ()))]
    outer = {symbol for dim in given for symbol in dims.symbols(dim)}

    def visible(dim: Dim) -> Dim:
        return dim if all(symbol.of_input or symbol in outer for symbol in dims.symbols(dim)) else dims.unknown()

    return tuple(TensorType(x.dtype, tuple(map(visible, x.shape)), unwritten=x.unwritten) for x in types)


class Require(Op):
    """Passes its first input on, and requires the second, a bool scalar, to be true.

    If not, the IR's outputs are NaN.
    """

    data_inputs = 1
    any_layout = True

    def infer(self, data: TensorType, condition: TensorType) -> TensorType:
        return data.with_shape(data.shape)

    def evaluate(self, data: np.ndarray, condition: np.ndarray) -> np.ndarray:
        if not condition:
            raise ShapeError("the model was converted for other input shapes or values")
        return data

    def axis_map(self, result: TensorType, *inputs: TensorType) -> AxisMap:
        return same_axes(result.rank)

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        return inputs[1].content == (1,)
