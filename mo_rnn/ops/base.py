"""What every op declares, and the ops at a graph's boundary."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np

from ..errors import UnsupportedError
from ..record import Record
from ..types import dims
from ..types.dims import Shape
from ..types.tensor import Region, Tensor
from ..types.tensor_type import DType, TensorType
from .axis_map import AxisMap

Body: TypeAlias = Any  # a `Graph`; graphs are made of ops, so ops cannot import them


class Op(Record):
    """Frozen attributes, with the op's rules beside them.

    A subclass gives `infer`, from its inputs' types to its output's, and `evaluate`, the same on NumPy arrays. With
    several outputs both return a tuple; an input that is left out is None. Axes count from the front. `axis_map`
    says what it does to each axis; without one, it is taken to mix them all.

    Class keywords: `ir` is the opset that has the op, under the class's name unless `ir_type` gives another.
    `ir_inputs` lists fields that the IR takes as trailing constant inputs; the other fields are its attributes.
    An op without `ir` must be replaced before the IR is written.
    """

    ir: ClassVar[str | None] = None
    ir_type: ClassVar[str] = ""
    ir_inputs: ClassVar[tuple[str, ...]] = ()
    is_pure: ClassVar[bool] = True  # equal inputs give equal results, so it may be folded or shared
    data_inputs: ClassVar[int | None] = None  # how many inputs (None: all) supply elements; the others are settings
    broadcasts: ClassVar[bool] = False  # an input of size 1 serves for an axis of any size
    any_layout: ClassVar[bool] = False  # it works at any rank and in any order of axes, once `renumbered`

    def __init_subclass__(cls, ir: str | None = None, ir_type: str = "", ir_inputs: tuple[str, ...] = ()) -> None:
        super().__init_subclass__()
        cls.ir, cls.ir_type, cls.ir_inputs = ir, ir_type or cls.__name__, ir_inputs or cls.ir_inputs

    if TYPE_CHECKING:  # each op has a signature of its own
        infer: ClassVar[Callable[..., Any]]
        evaluate: ClassVar[Callable[..., Any]]
    else:

        def evaluate(self, *inputs):
            raise UnsupportedError(f"{type(self).__name__} has no NumPy evaluation")

    @property
    def bodies(self) -> tuple[Body, ...]:
        return ()

    def axis_map(self, result: TensorType, *inputs: Any) -> AxisMap:
        """What the op does to each axis, given the types of its first output and of its inputs."""
        return ()

    def renumbered(self, number: Callable[[int], int]) -> Self:
        """The op for tensors whose axis i has become `number(i)`. Fields that end in "axis" or "axes" name axes."""
        fields = self.as_dict()
        single = {name: number(axis) for name, axis in fields.items() if name.endswith("axis")}
        several = {name: tuple(sorted(map(number, axes))) for name, axes in fields.items() if name.endswith("axes")}
        return self.replace(**single, **several)

    def ir_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in self.as_dict().items() if name not in self.ir_inputs}

    def is_identity(self, result: TensorType, *inputs: TensorType) -> bool:
        """Whether the result is just the first input."""
        return False

    def content(self, result: TensorType, *inputs: TensorType) -> Shape | None:
        """The result's elements as symbolic dimensions, or None. It is called only if those of all inputs are known."""
        return None

    def view(self, shape: tuple[int, ...], data: np.ndarray, *others: Tensor) -> np.ndarray | None:
        """The constant result as a NumPy view of the first input, or None if that would need a copy."""
        return None

    def read_region(self, region: Region, shape: tuple[int, ...], *inputs: Tensor) -> np.ndarray | None:
        """Computes one region of a constant result of `shape` from part of the inputs, or returns None if it cannot."""
        return None


class Parameter(Op, ir="opset1"):
    """An input of a graph."""

    name: str
    aliases: tuple[str, ...] = ()
    is_pure: ClassVar[bool] = False


class Result(Op, ir="opset1"):
    """An output of a graph."""

    name: str
    aliases: tuple[str, ...] = ()
    is_pure: ClassVar[bool] = False

    def infer(self, value: TensorType) -> tuple[()]:
        return ()


class Const(Op, ir="opset1"):
    tensor: Tensor

    def infer(self) -> TensorType:
        return self.tensor.type

    def evaluate(self) -> np.ndarray:
        return self.tensor.array()


class InputDims(Op):
    """A small integer tensor that the shapes of the model's inputs determine, such as [N, T, 64].

    It stands for any shape arithmetic with that result. Like a constant it has no inputs, so it keeps no tensor alive
    and may appear in any body. It is spelled out from the inputs' shapes after the last rewrite.
    """

    dtype: DType
    shape: tuple[int, ...]
    dims: Shape

    def infer(self) -> TensorType:
        return TensorType(self.dtype, self.shape, self.dims)


class ReadValue(Op, ir="opset6"):
    """Reads a variable: what the previous call assigned or, on the first call and after a reset, this op's input."""

    variable_id: str
    free_axes: tuple[int, ...] = ()  # along these, the assigned values may differ in size from the first
    is_pure: ClassVar[bool] = False

    def infer(self, initial: TensorType) -> TensorType:
        return initial.with_shape(
            dims.unknown() if axis in self.free_axes else dim for axis, dim in enumerate(initial.shape)
        )

    def ir_attributes(self) -> dict[str, Any]:
        return {"variable_id": self.variable_id}


class Assign(Op, ir="opset6"):
    """Stores its input for the next call's `ReadValue`. It has no output, and is never pruned."""

    variable_id: str
    is_pure: ClassVar[bool] = False

    def infer(self, value: TensorType) -> tuple[()]:
        return ()
