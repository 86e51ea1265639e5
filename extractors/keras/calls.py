"""Calls a layer's extractor as Keras calls a layer: with tensors in any argument, and with the masks that they carry.

A tensor's mask is kept in the scope beside it.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from mo_rnn.plugin import (
    Body,
    Builder,
    ModelError,
    Scope,
    SourceGraph,
    SourceNode,
    Tensor,
    UnsupportedError,
    Value,
    extractor,
)

from . import Masked
from .config import KERAS_3, CustomClass, flattened, mapped

ARGUMENTS = "*args"  # the attribute that holds the positional arguments, where some are no tensors

_KEEP_THE_MASK = frozenset([
    "Activation", "ActivityRegularization", "AlphaDropout", "BatchNormalization", "Dense", "Dropout", "ELU",
    "GaussianDropout", "GaussianNoise", "GroupNormalization", "Identity", "LayerNormalization", "LeakyReLU", "PReLU",
    "ReLU", "Softmax", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D", "ThresholdedReLU",
    "UnitNormalization",
])  # fmt: skip
_TAKE_A_LIST = frozenset([
    "Add", "AdditiveAttention", "Attention", "Average", "Concatenate", "Maximum", "Minimum", "Multiply", "Subtract",
])  # fmt: skip
_LISTS_LOSE_MASKS = range(KERAS_3, 30400)


class TensorName(str):
    """Stands for a tensor among a node's attributes."""


def call_layer(
    scope: Scope, b: Builder, function: Callable[..., Any], inputs: list[Any], node: SourceNode
) -> list[Value]:
    masks = [_mask_of(scope, name) for name in node.inputs]
    results = _apply(scope, b, function, node, [Masked(*pair) for pair in zip(inputs, masks)], {})
    if len(results) < len(node.outputs):
        raise ModelError(f"the model reads {len(node.outputs)} of its outputs, but it has {len(results)}")
    scope.tensors.update({f"{name}/mask": x.mask for name, x in zip(node.outputs, results) if x.mask})
    return [result.value for result in results]


def _mask_of(scope: Scope, name: str | None) -> Value | None:
    return scope.tensors.maps[0].get(f"{name}/mask")


def _apply(
    scope: Scope,
    b: Builder,
    function: Callable[..., Any],
    node: SourceNode,
    inputs: Sequence[Masked],
    given: dict[str, Any],
) -> list[Masked]:
    def resolved(item: Any) -> Any:
        if isinstance(item, TensorName):
            return scope.get(b, item)
        return b.const(item) if isinstance(item, Tensor) else item

    keywords = mapped(resolved, dict(node.attributes)) | given
    if isinstance(node.op_type, CustomClass) and function.__module__.startswith(f"{__package__}."):
        raise UnsupportedError("it is a custom layer with a built-in one's name", hint="A plugin can supply it.")
    if ARGUMENTS in keywords:
        names = [item if isinstance(item, TensorName) else None for item in node.attributes[ARGUMENTS]]
        inputs = [Masked(value, _mask_of(scope, name)) for value, name in zip(keywords.pop(ARGUMENTS), names)]

    stated = [item if isinstance(item, Value) else None for item in flattened(keywords.pop("mask", None))]
    carried = [x.mask for x in inputs] or [None]
    masks = stated + [None] * (len(inputs) - len(stated)) if any(stated) else carried
    # Keras 3 fills in `mask` only for a call with one tensor: given an initial state, a layer sees no mask.
    is_withheld = node.version >= KERAS_3 and not any(stated) and (len(inputs) > 1 or node.after)
    offered = {"mask": None if is_withheld else masks[0], "masks": masks}
    keywords |= {name: offered[name] for name in _mask_keywords(function)}
    results = scope.call(b, function, [x.value for x in inputs], node._replace(attributes=keywords))
    kept = masks[0] if node.op_type in _KEEP_THE_MASK else None
    listed = results if type(results) in (tuple, list) else [results]
    if not all(isinstance(result, Value | Masked) for result in listed):
        raise TypeError(f"the extractor returned {results!r}, not tensors")
    outputs = [result if isinstance(result, Masked) else Masked(result, kept) for result in listed]
    if node.version in _LISTS_LOSE_MASKS and node.op_type in _TAKE_A_LIST:
        return [Masked(output.value) for output in outputs]
    return outputs


@functools.cache
def _mask_keywords(function: Callable[..., Any]) -> list[str]:
    return [name for name in ("mask", "masks") if name in inspect.signature(function).parameters]


def wrapped_node(layer: Body) -> SourceNode:
    return layer.source.nodes[0]


def call_wrapped(b: Builder, layer: Body, inputs: Sequence[Masked], **keywords: Any) -> list[Masked]:
    """Calls the layer or cell that another wraps."""
    node = wrapped_node(layer)
    function = layer.scope.extraction.extractor_for(node)
    assert function
    return _apply(layer.scope, b, function, node, inputs, keywords)


@extractor("keras", "Model")
def nested_model(b: Builder, *inputs: Value, graph: Body, masks: list[Value | None]) -> list[Masked]:
    source: SourceGraph = graph.source
    if len(inputs) != len(source.inputs):
        raise ModelError(f"it takes {len(source.inputs)} inputs, but gets {len(inputs)}")
    names = [x.name for x in source.inputs]
    scope = graph.scope.inner(source, dict(zip(names, inputs)) | {f"{n}/mask": m for n, m in zip(names, masks)})
    scope.run(b, source.schedule().nodes)
    return [Masked(scope.get(b, name), _mask_of(scope, name)) for name in source.outputs]
