"""Type inference for one node, and the folding that follows from it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .. import ops
from ..types import dims
from ..types.tensor import Derived, Stored, Tensor
from ..types.tensor_type import MOST_CONTENT, TensorType
from .graph import Value

MOST_FOLDED_ELEMENTS = 1 << 20  # a larger result folds only if its inputs are of like size
_MOST_DERIVED_COST = 200
_NOT_COMPUTED = (ops.Const, ops.InputDims, ops.EmptyList)


def infer(op: ops.Op, inputs: Sequence[Value | None]) -> tuple[TensorType, ...]:
    given = [value and value.type for value in inputs]
    result = op.infer(*given)
    if not isinstance(result, TensorType):
        return tuple([x if x.content else x.with_unknown_content() for x in result])
    if result.content is not None or result.dtype.kind not in "ib":
        return (result,)
    known = [x for x in given if x and x.content is not None]
    if len(known) == len(given) and result.is_static and dims.at_most(result.size, MOST_CONTENT):
        content = op.content(result, *known)
        if content is not None:
            return (TensorType(result.dtype, result.shape, content),)
    return (result.with_unknown_content(),)


def fold(op: ops.Op, inputs: Sequence[Value | None], types: Sequence[TensorType]) -> Sequence[ops.Op | Value] | None:
    """What can stand for each output without running `op`: a constant op, or an input. None if `op` must run."""
    if not op.is_pure or isinstance(op, _NOT_COMPUTED) or not types:
        return None
    present = [value for value in inputs if value is not None]
    if len(types) == 1 and present and op.is_identity(types[0], *[value.type for value in present]):
        return present[:1]
    tensors = [tensor for value in present if (tensor := value.constant)]
    if len(tensors) == len(inputs) and type(op).evaluate is not ops.Op.evaluate:
        constants = _fold_constants(op, tuple(tensors), types)
        return [ops.Const(tensor) for tensor in constants] if constants else None
    result = types[0]
    if len(types) > 1 or result.content is None or not all(map(dims.follows_from_inputs, result.content)):
        return None
    return [dims_op(result)]


def dims_op(known: TensorType) -> ops.Op:
    """A `Const` or an `InputDims` that gives `known.content`, which must follow from the model's input shapes."""
    assert known.content is not None
    numbers = [dim for dim in known.content if isinstance(dim, int)]
    if len(numbers) < len(known.content):
        return ops.InputDims(known.dtype, known.static_shape, known.content)
    return ops.Const(Stored(np.array(numbers, object).astype(np.int64).astype(known.dtype).reshape(known.static_shape)))


def _fold_constants(op: ops.Op, inputs: tuple[Tensor, ...], types: Sequence[TensorType]) -> list[Tensor] | None:
    budget = max(MOST_FOLDED_ELEMENTS, 4 * sum(tensor.size for tensor in inputs))
    if any(x.is_static and math.prod(x.static_shape) > budget for x in types):
        return None
    if len(types) == 1 and types[0].is_static and inputs:
        dtype, shape, source = types[0].dtype, types[0].static_shape, inputs[0]
        if isinstance(source, Stored) and (view := op.view(shape, source.view, *inputs[1:])) is not None:
            return [Stored(view, source.file)]
        if math.prod(shape) > MOST_CONTENT and max(tensor.cost for tensor in inputs) < _MOST_DERIVED_COST:
            return [Derived(op, inputs, dtype, shape)]
    with np.errstate(all="ignore"):
        results = op.evaluate(*(tensor.array() for tensor in inputs))
        return [Stored(np.asarray(array, x.dtype)) for array, x in zip(results if len(types) > 1 else [results], types)]
