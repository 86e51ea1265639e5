"""The op that draws random numbers."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ..types.tensor_type import F32, TensorType, sizes_in
from .base import Op


class RandomUniform(Op, ir="opset8"):
    """Draws new float32 numbers on each run, from low up to but not including high. Inputs: shape, low, high.

    Ops with the same `seed` and `stream` draw the same numbers, so the last phase gives each op its own stream.
    """

    seed: int = 0
    stream: int = 0
    is_pure: ClassVar[bool] = False

    def infer(self, shape: TensorType, low: TensorType, high: TensorType) -> TensorType:
        return TensorType(F32, sizes_in(shape))

    def evaluate(self, shape: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return low + (high - low) * np.random.default_rng().random(tuple(shape), np.float32)

    def ir_attributes(self) -> dict[str, Any]:
        return {"output_type": F32, "global_seed": self.seed, "op_seed": self.stream}
