"""Tensor lists (TensorArrays, TensorLists, ONNX sequences in loops), held as their items stacked along axis 0.

Reading an item is `b.gather`. An item that was never written is zero. All items must have one shape.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..types import dims
from ..types.dims import Shape
from .builder import Builder, Size
from .graph import Value


def empty(b: Builder, length: Size, dtype: DTypeLike) -> Value:
    """A list whose items' shape is taken from the first write."""
    return b.add(ops.EmptyList(np.dtype(dtype)), b.scalar(length))


def set_item(b: Builder, items: Value, index: Size, item: Value) -> Value:
    return b.add(ops.SetItem(), with_item_shape(b, items, item.shape), b.scalar(index), item)


def append(b: Builder, items: Value, item: Value) -> Value:
    items = with_item_shape(b, items, item.shape)
    return b.concat([b.broadcast(items, (items.shape[0], *item.shape), item), b.unsqueeze(item, 0)], 0)


def with_item_shape(b: Builder, items: Value, shape: Shape) -> Value:
    """Fills a list that has no items yet with zeros. A size that is not known yet is 1 until the first write."""
    if not items.type.unwritten:
        return items
    length = items.node.inputs[0] if items.made_by(ops.EmptyList) else b.dim(items, 0)
    return b.full([length, *(dim if dims.follows_from_inputs(dim) else 1 for dim in shape)], 0, items.dtype)
