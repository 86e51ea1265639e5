"""Tensor operations between the layers of a functional model: `keras.ops` in Keras 3, TensorFlow's in Keras 2."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mo_rnn.blocks import tf_ops
from mo_rnn.blocks.precision import working_dtype
from mo_rnn.plugin import I32, Builder, SourceNode, Value, einsum, extractor, layers, ops

from .activation import activate
from .config import flattened
from .core import differs, unit_length


def _named(table: dict[str, Any]) -> dict[str, Any]:
    """Each key lists the op types of its value."""
    return {op_type: value for op_types, value in table.items() for op_type in op_types.split()}


_UNARY = _named({
    "ops.Abs ops.Absolute tf.math.abs": ops.Abs(), "ops.Negative tf.math.negative": ops.Negative(),
    "ops.Exp tf.math.exp": ops.Exp(), "ops.Log tf.math.log": ops.Log(), "ops.Sqrt tf.math.sqrt": ops.Sqrt(),
    "ops.Sin tf.math.sin": ops.Sin(), "ops.Cos tf.math.cos": ops.Cos(), "ops.Erf tf.math.erf": ops.Erf(),
    "ops.Floor tf.math.floor": ops.Floor(), "ops.Sign tf.math.sign": ops.Sign(),
    "ops.LogicalNot tf.math.logical_not": ops.LogicalNot(),
})  # fmt: skip
_ACTIVATIONS = _named({
    "ops.Tanh tf.math.tanh": "tanh", "ops.Sigmoid tf.math.sigmoid": "sigmoid", "ops.Relu tf.nn.relu": "relu",
    "ops.Softplus tf.math.softplus": "softplus", "ops.Silu tf.nn.silu": "silu", "ops.Selu tf.nn.selu": "selu",
    "ops.StopGradient ops.Copy tf.stop_gradient tf.identity": "linear",
})  # fmt: skip
_BINARY = _named({
    "ops.Add tf.math.add tf.__operators__.add": ops.Add(), "ops.Subtract tf.math.subtract": ops.Subtract(),
    "ops.Multiply tf.math.multiply": ops.Multiply(), "ops.Power tf.math.pow": ops.Power(),
    "ops.Divide ops.TrueDivide tf.math.truediv tf.math.divide": ops.Divide(),
    "ops.FloorDivide tf.compat.v1.floor_div tf.math.floordiv": ops.FloorDivide(),
    "ops.Maximum tf.math.maximum": ops.Maximum(), "ops.Minimum tf.math.minimum": ops.Minimum(),
    "ops.Equal tf.math.equal tf.__operators__.eq": ops.Equal(), "ops.Less tf.math.less": ops.Less(),
    "ops.LessEqual tf.math.less_equal": ops.LessEqual(), "ops.Matmul": ops.MatMul(),
    "ops.LogicalAnd tf.math.logical_and": ops.LogicalAnd(), "ops.LogicalOr tf.math.logical_or": ops.LogicalOr(),
})  # fmt: skip
_MIRRORED = _named(
    {"ops.Greater tf.math.greater": ops.Less(), "ops.GreaterEqual tf.math.greater_equal": ops.LessEqual()}
)
_REDUCTIONS = _named({
    "ops.Sum tf.math.reduce_sum": ops.ReduceSum, "ops.Mean tf.math.reduce_mean": ops.ReduceMean,
    "ops.Max ops.Amax tf.math.reduce_max": ops.ReduceMax, "ops.Min ops.Amin tf.math.reduce_min": ops.ReduceMin,
    "ops.Prod tf.math.reduce_prod": ops.ReduceProd, "ops.Any tf.math.reduce_any": ops.ReduceLogicalOr,
    "ops.All tf.math.reduce_all": ops.ReduceLogicalAnd,
})  # fmt: skip


def _alike(b: Builder, *operands: Any, as_floats: bool = False) -> list[Value]:
    """The operands as tensors of one type: a float wins over an integer, and that over a bool."""
    values = [b.const(operand) for operand in operands]
    dtypes = [x.dtype for x, operand in zip(values, operands) if isinstance(operand, Value) or x.dtype.kind == "f"]
    dtype = working_dtype("float32") if as_floats else max(dtypes, key=lambda d: ("buif".index(d.kind), d.itemsize))
    return [b.cast(x, dtype) for x in values]


@extractor("keras", *_UNARY)
def unary(b: Builder, x: Value, *, node: SourceNode) -> Value:
    return b.add(_UNARY[node.op_type], x)


@extractor("keras", *_ACTIVATIONS)
def activation(b: Builder, x: Value, *, node: SourceNode) -> Value:
    return activate(b, x, activation=_ACTIVATIONS[node.op_type], node=node)


@extractor("keras", "ops.Square", "tf.math.square")
def square(b: Builder, x: Value) -> Value:
    return x * x


@extractor("keras", *_BINARY, *_MIRRORED)
def binary(b: Builder, x: Any, y: Any, *, node: SourceNode) -> Value:
    if node.op_type in _MIRRORED:
        return b.add(_MIRRORED[node.op_type], *_alike(b, y, x))
    op = _BINARY[node.op_type]
    return b.add(op, *_alike(b, x, y, as_floats=isinstance(op, ops.Divide)))


@extractor("keras", "ops.NotEqual", "tf.math.not_equal", "tf.__operators__.ne")
def not_equal(b: Builder, x: Any, y: Any = None, *, other: Any = None) -> Value:
    return differs(b, *_alike(b, x, other if y is None else y))


@extractor("keras", "ops.Where", "tf.where")
def where(b: Builder, condition: Value, x: Any, y: Any) -> Value:
    return b.where(b.cast(condition, bool), *_alike(b, b.const(x), y))


@extractor("keras", "tf.linalg.matmul")
def matmul(builder: Builder, a: Any, /, b: Any, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    a, b = _alike(builder, a, b)
    return (builder.move_axis(a, -1, -2) if transpose_a else a) @ (builder.move_axis(b, -1, -2) if transpose_b else b)


@extractor("keras", "ops.Einsum")
def summation(b: Builder, *operands: Value, subscripts: str) -> Value:
    return einsum(b, subscripts, operands)


@extractor("keras", "ops.Clip")
def clip(b: Builder, x: Value, *, x_min: float, x_max: float) -> Value:
    return b.add(ops.Clamp(float(x_min), float(x_max)), x)


@extractor("keras", "tf.clip_by_value")
def clip_by_value(b: Builder, x: Value, *, clip_value_min: float, clip_value_max: float) -> Value:
    return clip(b, x, x_min=clip_value_min, x_max=clip_value_max)


@extractor("keras", "ops.Cast", "tf.cast")
def cast(b: Builder, x: Value, *, dtype: str) -> Value:
    return b.cast(x, working_dtype(dtype))


@extractor("keras", "ops.ConvertToTensor", "tf.convert_to_tensor")
def convert_to_tensor(b: Builder, x: Value, *, dtype: Any = None) -> Value:
    return cast(b, x, dtype=dtype) if isinstance(dtype, str) else x


@extractor("keras", *_REDUCTIONS)
def reduce(b: Builder, x: Value, *, node: SourceNode, axis: Any = None, keepdims: bool = False) -> Value:
    kind = _REDUCTIONS[node.op_type]
    if kind in (ops.ReduceLogicalOr, ops.ReduceLogicalAnd):
        x = b.cast(x, bool)
    elif node.op_type == "ops.Mean" or x.dtype == bool:
        x = b.cast(x, "float32" if kind is ops.ReduceMean else I32)
    return b.reduce(kind, x, None if axis is None else flattened(axis), keepdims)


@extractor("keras", "ops.Softmax", "ops.LogSoftmax", "tf.nn.softmax", "tf.nn.log_softmax")
def softmax(b: Builder, x: Value, *, node: SourceNode, axis: int | None = None) -> Value:
    if axis is None and node.op_type.startswith("ops."):  # over all elements
        return b.reshape(softmax(b, b.reshape(x, [-1]), node=node, axis=0), b.shape(x))
    return layers.softmax(b, x, -1 if axis is None else axis, log="log" in node.op_type.lower())


@extractor("keras", "tf.math.l2_normalize")
def l2_normalize(b: Builder, x: Value, *, axis: Any = None, epsilon: float = 1e-12) -> Value:
    return unit_length(b, x, range(x.rank) if axis is None else flattened(axis), epsilon)


@extractor("keras", "ops.Argmax")
def argmax(b: Builder, x: Value, *, axis: int, keepdims: bool = False) -> Value:
    return b.cast(layers.arg_extreme(b, x, axis, keep_dims=keepdims), I32)


@extractor("keras", "tf.math.argmax")
def tensorflow_argmax(b: Builder, x: Value, *, axis: int | None = None, output_type: str = "int64") -> Value:
    return b.cast(layers.arg_extreme(b, x, axis or 0), output_type)


@extractor("keras", "ops.ZerosLike", "ops.OnesLike", "tf.zeros_like", "tf.ones_like")
def filled_like(b: Builder, x: Value, *, node: SourceNode, dtype: str | None = None) -> Value:
    return b.full(b.shape(x), int("ones" in node.op_type.lower()), working_dtype(dtype or x.dtype))


@extractor("keras", "tf.compat.v1.shape", "tf.shape")
def shape_of(b: Builder, x: Value, *, out_type: str = "int32") -> Value:
    return b.cast(b.shape(x), out_type)


@extractor("keras", "ops.Reshape", "tf.reshape")
def reshape(b: Builder, x: Value, *, newshape: Any = None, shape: Any = None) -> Value:
    sizes = shape if newshape is None else newshape
    return b.reshape(x, sizes if isinstance(sizes, Value) else flattened(sizes))


@extractor("keras", "ops.BroadcastTo", "tf.broadcast_to")
def broadcast_to(b: Builder, x: Value, *, shape: Any) -> Value:
    return b.broadcast(x, shape if isinstance(shape, Value) else [1 if size is None else size for size in shape])


@extractor("keras", "ops.Transpose", "tf.compat.v1.transpose", "tf.transpose")
def transpose(b: Builder, x: Value, *, axes: Any = None, perm: Any = None, conjugate: bool = False) -> Value:
    """No tensor here is complex, so `conjugate` changes nothing."""
    return b.transpose(x, axes or perm)


@extractor("keras", "ops.ExpandDims", "tf.expand_dims")
def expand_dims(b: Builder, x: Value, *, axis: Any) -> Value:
    return b.unsqueeze(x, flattened(axis))


@extractor("keras", "ops.Squeeze", "tf.compat.v1.squeeze", "tf.squeeze")
def squeeze(b: Builder, x: Value, *, axis: Any = None) -> Value:
    return tf_ops.squeeze(b, x, () if axis is None else flattened(axis))


@extractor("keras", "ops.Flip", "tf.reverse")
def flip(b: Builder, x: Value, *, axis: Any = None) -> Value:
    for each in range(x.rank) if axis is None else flattened(axis):
        x = b.reverse(x, each)
    return x


@extractor("keras", "ops.Concatenate", "tf.concat")
def concatenate(b: Builder, parts: Any, *, axis: int) -> Value:
    return b.concat(_alike(b, *parts), axis)


@extractor("keras", "ops.Stack", "tf.stack")
def stack(b: Builder, parts: Any, *, axis: int = 0) -> Value:
    return b.stack(_alike(b, *parts), axis)


@extractor("keras", "ops.Unstack", "tf.unstack")
def unstack(b: Builder, x: Value, *, num: int | None = None, axis: int = 0) -> Sequence[Value]:
    return b.unstack(x, axis, num)


@extractor("keras", "ops.Split")
def split_at(b: Builder, x: Value, *, indices_or_sections: Any, axis: int) -> Sequence[Value]:
    if isinstance(indices_or_sections, int):
        return b.split(x, indices_or_sections, axis)
    return [b.slice(x, axis, *span) for span in zip([0, *indices_or_sections], [*indices_or_sections, None])]


@extractor("keras", "tf.split")
def split(b: Builder, x: Value, *, num_or_size_splits: Any, axis: int = 0) -> Sequence[Value]:
    return b.split(x, num_or_size_splits, axis)


@extractor("keras", "ops.GetItem", "tf.__operators__.getitem")
def get_item(b: Builder, x: Value, slice_spec: Any) -> Value:
    """NumPy's basic indexing. A slice is a dict of start, stop and step."""
    items = slice_spec if isinstance(slice_spec, list) else [slice_spec]
    skipped = x.rank - sum(item is not None and item is not ... for item in items)
    axis = 0
    for item in items:
        if item is ...:
            axis += skipped
        elif item is None:
            x, axis = b.unsqueeze(x, axis), axis + 1
        elif isinstance(item, dict):
            x, axis = b.slice(x, axis, item["start"], item["stop"], item["step"] or 1), axis + 1
        else:
            x = b.gather(x, b.scalar(item), axis)
    return x
