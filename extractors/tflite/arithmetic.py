"""Elementwise arithmetic, comparisons and reductions."""

from __future__ import annotations

import functools

import numpy as np

from mo_rnn.blocks import tf_layers
from mo_rnn.core.tensor_type import DType
from mo_rnn.plugin import I32, Builder, SourceNode, Value, axis_in, extractor, known, layers, ops

from .neural import bounded

_ELEMENTWISE: dict[str, ops.Op] = {
    "ADD": ops.Add(),
    "SUB": ops.Subtract(),
    "MUL": ops.Multiply(),
    "DIV": ops.Divide(),
    "FLOOR_DIV": ops.FloorDivide(),
    "FLOOR_MOD": ops.FloorMod(),
    "POW": ops.Power(),
    "MINIMUM": ops.Minimum(),
    "MAXIMUM": ops.Maximum(),
    "EQUAL": ops.Equal(),
    "LESS": ops.Less(),
    "LESS_EQUAL": ops.LessEqual(),
    "LOGICAL_AND": ops.LogicalAnd(),
    "LOGICAL_OR": ops.LogicalOr(),
    "LOGICAL_NOT": ops.LogicalNot(),
    "SELECT_V2": ops.Select(),
    "NEG": ops.Negative(),
    "ABS": ops.Abs(),
    "SIGN": ops.Sign(),
    "FLOOR": ops.Floor(),
    "CEIL": ops.Ceiling(),
    "ROUND": ops.Round(),
    "SQRT": ops.Sqrt(),
    "EXP": ops.Exp(),
    "LOG": ops.Log(),
    "SIN": ops.Sin(),
    "COS": ops.Cos(),
}
_REDUCTIONS = {
    "SUM": ops.ReduceSum,
    "MEAN": ops.ReduceMean,
    "REDUCE_MAX": ops.ReduceMax,
    "REDUCE_MIN": ops.ReduceMin,
    "REDUCE_PROD": ops.ReduceProd,
    "REDUCE_ANY": ops.ReduceLogicalOr,
    "REDUCE_ALL": ops.ReduceLogicalAnd,
}


@extractor("tflite", *_ELEMENTWISE)
def elementwise(b: Builder, *operands: Value, node: SourceNode, activation: str = "none") -> Value:
    return bounded(b, b.add(_ELEMENTWISE[node.op_type], *operands), activation)


@extractor("tflite", "GREATER")
def greater(b: Builder, x: Value, y: Value) -> Value:
    return b.add(ops.Less(), y, x)


@extractor("tflite", "GREATER_EQUAL")
def greater_equal(b: Builder, x: Value, y: Value) -> Value:
    return b.add(ops.LessEqual(), y, x)


@extractor("tflite", "NOT_EQUAL")
def not_equal(b: Builder, x: Value, y: Value) -> Value:
    return b.add(ops.LogicalNot(), b.add(ops.Equal(), x, y))


@extractor("tflite", "SELECT")
def select(b: Builder, condition: Value, then: Value, otherwise: Value) -> Value:
    return tf_layers.select_rows(b, condition, then, otherwise)


@extractor("tflite", "ADD_N")
def add_n(b: Builder, *terms: Value) -> Value:
    return functools.reduce(lambda total, term: total + term, terms)


@extractor("tflite", "SQUARE")
def square(b: Builder, x: Value) -> Value:
    return x * x


@extractor("tflite", "SQUARED_DIFFERENCE")
def squared_difference(b: Builder, x: Value, y: Value) -> Value:
    return square(b, x - y)


@extractor("tflite", "RSQRT")
def rsqrt(b: Builder, x: Value) -> Value:
    return 1 / b.add(ops.Sqrt(), x)


@extractor("tflite", "CAST")
def cast(b: Builder, x: Value, *, dtype: DType) -> Value:
    return b.cast(x, dtype)


@extractor("tflite", *_REDUCTIONS)
def reduction(b: Builder, x: Value, axes: Value, *, node: SourceNode, keep_dims: bool = False) -> Value:
    return b.reduce(_REDUCTIONS[node.op_type], x, known(axes, "the axes"), keep_dims)


@extractor("tflite", "ARG_MAX", "ARG_MIN")
def arg_extreme(b: Builder, x: Value, axis: Value, *, node: SourceNode, dtype: DType) -> Value:
    return b.cast(layers.arg_extreme(b, x, known_axis(axis), "max" if node.op_type == "ARG_MAX" else "min"), dtype)


@extractor("tflite", "TOPK_V2")
def top_k(b: Builder, x: Value, k: Value) -> tuple[Value, Value]:
    values, indices = b.add_all(ops.TopK(x.rank - 1), x, b.scalar(k))
    return values, b.cast(indices, I32)


@extractor("tflite", "CUMSUM")
def cumsum(b: Builder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return b.add(ops.CumSum(axis_in(x.rank, known_axis(axis)), exclusive, reverse), x)


def known_axis(axis: Value) -> int:
    """An axis comes as a scalar, or as a vector of one element."""
    return np.array(known(axis, "the axis")).item()
