"""Runs of nodes that TensorFlow's Python code spells one operation with, each joined into one node."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mo_rnn.plugin import SourceNode

from .nodes import origin

Producers = Mapping[str, SourceNode]


def with_idioms_joined(nodes: list[SourceNode]) -> list[SourceNode]:
    producers = {name: node for node in nodes for name in node.outputs if name}
    joined = [_dropout_mask(producers, node) or _dilated_convolution(producers, node) or node for node in nodes]
    return [new if new is old else _placed_like(old, new) for old, new in zip(nodes, joined)]


def _placed_like(old: SourceNode, new: SourceNode) -> SourceNode:
    """The old inputs still say which loop or branch the node lies in."""
    return new._replace(after=[*old.after, *filter(None, old.inputs)])


def _dropout_mask(producers: Producers, node: SourceNode) -> SourceNode | None:
    """`uniform >= rate`, or the older `floor(keep + uniform)`. Neither is random if everything is kept."""
    if node.op_type == "GreaterEqual":
        (noise, setting), op_type = node.inputs, "_DropoutMask"
    elif node.op_type == "Floor" and (total := _made_by(producers, node.inputs[0], "Add", "AddV2")):
        (setting, noise), op_type = total.inputs, "_KeepMask"
    else:
        return None
    low = span = None
    if shifted := _made_by(producers, noise, "Add", "AddV2"):
        noise, low = shifted.inputs
    if scaled := _made_by(producers, noise, "Mul"):
        noise, span = scaled.inputs
    uniform = _made_by(producers, noise, "RandomUniform")
    return uniform and node._replace(op_type=op_type, inputs=[uniform.inputs[0], setting, low, span])


def _dilated_convolution(producers: Producers, node: SourceNode) -> SourceNode | None:
    """A convolution between SpaceToBatchND and BatchToSpaceND. A 1-D one has an axis added around it."""
    if node.op_type != "BatchToSpaceND":
        return None
    squeeze = _made_by(producers, node.inputs[0], "Squeeze")
    convolution = _made_by(producers, (squeeze or node).inputs[0], "Conv2D", "Conv3D", "DepthwiseConv2dNative")
    expand = convolution and _made_by(producers, convolution.inputs[0], "ExpandDims")
    if not convolution or bool(expand) != bool(squeeze):
        return None
    split, given = _made_by(producers, (expand or convolution).inputs[0], "SpaceToBatchND"), convolution.attributes
    is_plain = given["padding"] == "VALID" and {*given["strides"], *given.get("dilations", ())} == {1}
    if not split or not is_plain or not given.get("data_format", "NHWC").endswith("C"):
        return None
    inputs = [*split.inputs, convolution.inputs[1], *node.inputs[1:], expand and expand.inputs[1]]
    attributes = {
        "depthwise": convolution.op_type == "DepthwiseConv2dNative",
        "squeeze_dims": squeeze.attributes.get("squeeze_dims", ()) if squeeze else None,
    }
    return node._replace(op_type="_DilatedConvolution", inputs=inputs, attributes=attributes)


def _made_by(producers: Producers, tensor: Any, *op_types: str) -> SourceNode | None:
    node = producers.get(origin(producers, tensor, ("Identity", "Enter")))
    return node if node and node.op_type in op_types else None
