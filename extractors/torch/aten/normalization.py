"""Normalisation layers. Their `momentum` and `cudnn_enabled` concern only training and GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mo_rnn.plugin import F32, Builder, Derived, Size, UnsupportedError, Value, axis_in, formulas, layers, ops

from ..memory import Spoilt
from . import aten
from .activation import EVAL_HINT
from .reductions import vector_norm
from .shapes import flatten, reshape_as, unflatten

_STATISTIC = Spoilt("a statistic that a normalisation keeps for training")


def _per_channel(b: Builder, x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x * layers.along_axis(b, weight, 1, x.rank) if weight else x
    return x + layers.along_axis(b, bias, 1, x.rank) if bias else x


def _by_statistics(
    b: Builder,
    x: Value,
    axes: Sequence[int],
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    uses_own: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool = False,
) -> Value:
    """By the saved mean and variance, or by those of `x` itself over `axes`."""
    if not (mean and variance):
        return _per_channel(b, layers.layer_norm(b, x, axes, None, None, eps), weight, bias)
    if uses_own:
        raise UnsupportedError("it updates its statistics, as in training", hint=EVAL_HINT)
    return layers.batch_norm(b, x, weight, bias, mean, variance, eps, 1)


@aten("batch_norm")
def batch_norm(b: Builder, x: Value, *settings: Any) -> Value:
    return _by_statistics(b, x, [0, *range(2, x.rank)], *settings)


@aten("instance_norm")
def instance_norm(b: Builder, x: Value, *settings: Any) -> Value:
    return _by_statistics(b, x, range(2, x.rank), *settings)


@aten("native_batch_norm")
def native_batch_norm(b: Builder, x: Value, *settings: Any) -> tuple[Any, ...]:
    return batch_norm(b, x, *settings), _STATISTIC, _STATISTIC


@aten("_native_batch_norm_legit")
def legit_batch_norm(b: Builder, x: Value, weight: Value | None, bias: Value | None, *settings: Any) -> tuple[Any, ...]:
    """One overload has no saved statistics."""
    return batch_norm(b, x, weight, bias, *[None] * (5 - len(settings)), *settings), _STATISTIC, _STATISTIC


@aten("_native_batch_norm_legit_no_training")
def inference_batch_norm(b: Builder, x: Value, *settings: Any) -> tuple[Any, ...]:
    *tensors, momentum, eps = settings
    return batch_norm(b, x, *tensors, False, momentum, eps), _STATISTIC, _STATISTIC


@aten("native_layer_norm")
def native_layer_norm(b: Builder, x: Value, *settings: Any) -> tuple[Any, ...]:
    return layer_norm(b, x, *settings), _STATISTIC, _STATISTIC


@aten("native_group_norm")
def native_group_norm(
    b: Builder, x: Value, weight: Value, bias: Value, rows: Size, channels: Size, area: Size, group: int, eps: float
) -> tuple[Any, ...]:
    return group_norm(b, x, group, weight, bias, eps), _STATISTIC, _STATISTIC


@aten("layer_norm")
def layer_norm(
    b: Builder,
    x: Value,
    normalized_shape: Sequence[Size],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Value:
    return layers.layer_norm(b, x, range(-len(normalized_shape), 0), weight, bias, eps)


@aten("group_norm")
def group_norm(
    b: Builder,
    x: Value,
    num_groups: int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Value:
    groups = flatten(b, unflatten(b, x, 1, [num_groups, x.shape[1] // num_groups]), 2)
    return _per_channel(b, reshape_as(b, layers.layer_norm(b, groups, [2], None, None, eps), x), weight, bias)


@aten("rms_norm")
def rms_norm(
    b: Builder, x: Value, normalized_shape: Sequence[Size], weight: Value | None = None, eps: float | None = None
) -> Value:
    squares = b.reduce(ops.ReduceMean, x * x, range(-len(normalized_shape), 0), keep_dims=True)
    y = x * formulas.rsqrt(b, squares + (_default_eps(weight) if eps is None else eps))
    return y * weight if weight else y


def _default_eps(weight: Value | None) -> float:
    """That of float64 if the file holds the weight in it, and else that of float32."""
    tensor = weight and weight.constant
    is_double = isinstance(tensor, Derived) and tensor.inputs[0].dtype == np.float64
    return float(np.finfo(np.float64 if is_double else F32).eps)


@aten("_weight_norm")
def weight_norm(b: Builder, v: Value, g: Value, dim: int = 0) -> Value:
    """A `dim` of -1 stands for no axis."""
    return _weight_and_norm(b, v, g, None if dim == -1 else dim)[0]


@aten("_weight_norm_interface")
def _weight_and_norm(b: Builder, v: Value, g: Value, dim: int | None = 0) -> tuple[Value, Value]:
    others = [axis for axis in range(v.rank) if dim is None or axis != axis_in(v.rank, dim)]
    norm = vector_norm(b, v, 2, others, keepdim=True) if others else b.add(ops.Abs(), v)
    return v * (g / norm), norm
