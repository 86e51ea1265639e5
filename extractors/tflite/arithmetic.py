"""Elementwise arithmetic, comparisons and reductions."""

from __future__ import annotations

from mo_rnn.plugin import (
    Builder,
    DType,
    SourceNode,
    Value,
    activations,
    extractor,
    extractor_table,
    formulas,
    layers,
    masking,
    ops,
    tf_ops,
)

from .neural import bounded


def _with_activation(op: ops.Op) -> formulas.Formula:
    return lambda b, x, y, *, activation="none": bounded(b, b.add(op, x, y), activation)


extractor_table(
    "tflite",
    {
        "ADD": _with_activation(ops.Add()),
        "SUB": _with_activation(ops.Subtract()),
        "MUL": _with_activation(ops.Multiply()),
        "DIV": _with_activation(ops.Divide()),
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
        "GREATER": formulas.greater,
        "GREATER_EQUAL": formulas.greater_equal,
        "NOT_EQUAL": formulas.not_equal,
        "ADD_N": formulas.add_n,
        "SQUARE": formulas.square,
        "SQUARED_DIFFERENCE": formulas.squared_difference,
        "RSQRT": formulas.rsqrt,
        "SELECT": masking.select_rows,
        "SUM": tf_ops.reduction(ops.ReduceSum),
        "MEAN": tf_ops.reduction(ops.ReduceMean),
        "REDUCE_MAX": tf_ops.reduction(ops.ReduceMax),
        "REDUCE_MIN": tf_ops.reduction(ops.ReduceMin),
        "REDUCE_PROD": tf_ops.reduction(ops.ReduceProd),
        "REDUCE_ANY": tf_ops.reduction(ops.ReduceLogicalOr),
        "REDUCE_ALL": tf_ops.reduction(ops.ReduceLogicalAnd),
        "ATAN2": formulas.atan2,
        "CUMSUM": tf_ops.cumsum,
        "TOPK_V2": tf_ops.top_k,
        # TensorFlow's own ops, which a model holds where TFLite has none.
        "FlexAtan": ops.Atan(),
        "FlexCosh": ops.Cosh(),
        "FlexErf": ops.Erf(),
        "FlexSinh": ops.Sinh(),
        "FlexTan": ops.Tan(),
        "FlexSoftsign": activations.softsign,
    },
)


@extractor("tflite", "CAST")
def cast(b: Builder, x: Value, *, dtype: DType) -> Value:
    return b.cast(x, dtype)


@extractor("tflite", "ARG_MAX", "ARG_MIN")
def arg_extreme(b: Builder, x: Value, axis: Value, *, node: SourceNode, dtype: DType) -> Value:
    mode = "max" if node.op_type == "ARG_MAX" else "min"
    return b.cast(layers.arg_extreme(b, x, tf_ops.known_axis(axis), mode), dtype)
