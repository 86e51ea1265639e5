"""Narrows a model to float32, for the formats in which a tensor's type is not declared but follows from its inputs."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..graph.builder import Builder
from ..graph.graph import Value
from ..types.tensor import Derived, Tensor
from ..types.tensor_type import F32, DType


def working_dtype(dtype: DTypeLike) -> DType:
    """The type to compute in: float32 for every float type, and any other type as it is."""
    return F32 if dtype == "bfloat16" or np.dtype(dtype).kind == "f" else np.dtype(dtype)


class RoundToBfloat16(ops.Elementwise):
    """The nearest float32 with 8 significant bits. A tie goes to the even one."""

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        (x,) = inputs
        bits = np.asarray(x).view(np.uint32).astype(np.uint64)
        rounded = (bits + 0x7FFF + bits // 2**16 % 2) // 2**16 * 2**16
        return np.where(np.isnan(x), x, np.asarray(rounded).astype(np.uint32).view(F32))


def working_cast(b: Builder, x: Value, dtype: DTypeLike) -> Value:
    """Builds a cast that the model asks for. A cast to float16 or bfloat16 rounds, but its result is float32."""
    if dtype == "bfloat16":
        return b.add(RoundToBfloat16(), b.cast(x, F32))
    return b.cast(b.cast(x, dtype) if dtype == "float16" else x, working_dtype(dtype))


def in_single_precision(tensor: Tensor) -> Tensor:
    dtype = working_dtype(tensor.dtype)
    return tensor if dtype == tensor.dtype else Derived(ops.Convert(dtype), (tensor,), dtype, tensor.shape)
