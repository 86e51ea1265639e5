"""Matrix products, and attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mo_rnn.plugin import BOOL, Builder, Value, einsum, extractor_table, formulas, layers, ops, shaping

from . import aten
from .activation import check_no_dropout, safe_softmax
from .arithmetic import add, multiply, scaled
from .promotion import Scalar, as_float
from .shapes import flatten, move_axes, sizes_of, transpose, unflatten

extractor_table(
    "torch",
    {
        "matmul linalg_matmul mm bmm mv dot": ops.MatMul(),
        "outer ger": lambda b, x, y: multiply(b, b.unsqueeze(x, 1), y),
    },
)


@aten("linear")
def linear(b: Builder, x: Value, weight: Value, bias: Value | None = None) -> Value:
    return layers.linear(b, x, weight, bias)


@aten("addmm", "baddbmm", "addmv")
def add_product(b: Builder, offset: Value, x: Value, y: Value, *, beta: Scalar = 1, alpha: Scalar = 1) -> Scalar:
    """With a `beta` of 0, even NaNs in `offset` are ignored."""
    product = scaled(b, x @ y, alpha)
    return product if beta == 0 else add(b, product, offset, beta)


@aten("einsum")
def einstein_sum(b: Builder, equation: str, tensors: Sequence[Value], *, path: Any = None) -> Value:
    return einsum(b, equation, tensors)


@aten("bilinear")
def bilinear(b: Builder, x: Value, y: Value, weight: Value, bias: Value | None = None) -> Value:
    product = einsum(b, "...i,oij,...j->...o", [x, weight, y])
    return product + bias if bias else product


@aten("_trilinear")
def trilinear(b: Builder, x: Value, y: Value, z: Value, *axes: Sequence[int]) -> Value:
    """What nn.Bilinear is decomposed to: the axes to add to each operand, and then those to sum over."""
    return b.reduce(ops.ReduceSum, formulas.chain(b, ops.Multiply(), map(b.unsqueeze, (x, y, z), axes)), axes[3])


@aten("tensordot")
def tensordot(b: Builder, x: Value, y: Value, dims_self: Sequence[int], dims_other: Sequence[int]) -> Value:
    count = len(dims_self)
    x, y = move_axes(b, x, dims_self, range(-count, 0)), move_axes(b, y, dims_other, range(count))
    product = shaping.flatten(b, x, x.rank - count) @ shaping.flatten(b, y, count)
    return b.reshape(product, [*sizes_of(b, x)[: x.rank - count], *sizes_of(b, y)[count:]])


def _scores(b: Builder, query: Value, key: Value, scale: Scalar | None = None) -> Value:
    factor = 1 / b.add(ops.Sqrt(), as_float(b, b.dim(query, -1))) if scale is None else scale
    return layers.matmul(b, query, key, transpose_y=True) * factor


@aten("scaled_dot_product_attention")
def attention(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: Scalar | None = None,
    enable_gqa: bool = False,
) -> Value:
    check_no_dropout(dropout_p)
    if enable_gqa:
        key, value = (shaping.repeat(b, x, -3, query.shape[-3] // x.shape[-3]) for x in (key, value))  # type: ignore[arg-type]
    scores = _scores(b, query, key, scale)
    if is_causal:
        scores = b.where(b.add(ops.LessEqual(), shaping.diagonals(b, scores), 0), scores, -math.inf)
    if attn_mask is None:
        return layers.softmax(b, scores, -1) @ value
    scores = b.where(attn_mask, scores, -math.inf) if attn_mask.dtype == BOOL else scores + attn_mask
    return safe_softmax(b, scores, -1) @ value


@aten("_native_multi_head_attention")
def multi_head_attention(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    embed_dim: int,
    num_head: int,
    qkv_weight: Value,
    qkv_bias: Value,
    proj_weight: Value,
    proj_bias: Value,
    mask: Value | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Value, Value]:
    """Whatever is not 0 in `mask` hides a key. A `mask_type` of 1 is a mask of [batch, keys]."""
    projected = map(linear, [b] * 3, (query, key, value), b.split(qkv_weight, 3, 0), b.split(qkv_bias, 3, 0))
    query, key, value = (transpose(b, unflatten(b, x, 2, [num_head, embed_dim // num_head]), 1, 2) for x in projected)
    scores = _scores(b, query, key)
    if mask:
        is_seen = b.add(ops.Equal(), as_float(b, b.unsqueeze(mask, [1, 2]) if mask_type == 1 else mask), 0)
        scores = b.where(is_seen, scores, -math.inf)
    weights = layers.softmax(b, scores, -1)
    y = linear(b, flatten(b, transpose(b, weights @ value, 1, 2), 2), proj_weight, proj_bias)
    return y, b.reduce(ops.ReduceMean, weights, 1) if average_attn_weights else weights


@aten("_transformer_encoder_layer_fwd")
def encoder_layer(b: Builder, x: Value, embed_dim: int, num_heads: int, *rest: Any) -> Value:
    """The fused form of nn.TransformerEncoderLayer."""
    projections, (use_gelu, norm_first, eps) = rest[:4], rest[4:7]
    norms, (first, second), (mask, mask_type) = (
        (rest[7:9], rest[9:11]),
        (rest[11:13], rest[13:15]),
        (*rest[15:], None, None)[:2],
    )

    def attend(x: Value) -> Value:
        return multi_head_attention(b, x, x, x, embed_dim, num_heads, *projections, mask, False, False, mask_type)[0]  # type: ignore[call-arg]

    def feed_forward(x: Value) -> Value:
        return linear(b, b.add(ops.Gelu() if use_gelu else ops.Relu(), linear(b, x, *first)), *second)

    for block, (scale, offset) in zip((attend, feed_forward), norms):
        if norm_first:
            x = x + block(layers.layer_norm(b, x, [-1], scale, offset, eps))
        else:
            x = layers.layer_norm(b, x + block(x), [-1], scale, offset, eps)
    return x
