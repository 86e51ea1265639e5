"""Finds dropout's masks, which need no random numbers where everything is kept."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mo_rnn.plugin import SourceNode

from .nodes import origin


def with_dropout_masks(nodes: list[SourceNode]) -> list[SourceNode]:
    """`uniform >= rate`, and the older `floor(keep + uniform)`, each become one node."""
    if not any(node.op_type == "RandomUniform" for node in nodes):
        return nodes
    producers = {name: node for node in nodes for name in node.outputs if name}
    return [_mask(producers, node) or node for node in nodes]


def _mask(producers: Mapping[str, SourceNode], node: SourceNode) -> SourceNode | None:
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
    inputs = uniform and [uniform.inputs[0], setting, low, span]
    return node._replace(op_type=op_type, inputs=inputs, after=[*node.after, *node.inputs]) if inputs else None  # type: ignore[list-item]


def _made_by(producers: Mapping[str, SourceNode], tensor: Any, *op_types: str) -> SourceNode | None:
    node = producers.get(origin(producers, tensor, ("Identity", "Enter")))
    return node if node and node.op_type in op_types else None
