"""An IR's XML as plain data. The emitter and the reader make it; the writer and the inspector take it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

Attributes: TypeAlias = Mapping[str, str]

LAYERS_SECTION = "mo_rnn_layers"  # of `rt_info`; it holds each recurrent layer's kind and form, and the reason for it
SHAPES_SECTION = "mo_rnn_usual_shapes"  # of `rt_info`; it holds the input shapes that have a body of their own
SOURCE_SECTION = "framework"  # of `rt_info`; it holds the source model's metadata, whose keys do not nest

_NONE: Attributes = MappingProxyType({})


class PlacedKey(str):
    """A key of a source IR's metadata that lay outside that section, and so stays where it was."""


class Port(NamedTuple):
    """Ids count a layer's inputs from 0 and go on through its outputs. A free dimension is -1."""

    id: int
    precision: str
    dims: tuple[int, ...]
    names: tuple[str, ...] = ()


class Edge(NamedTuple):
    from_layer: int
    from_port: int
    to_layer: int
    to_port: int


class Layer(NamedTuple):
    """`markers` are the names in its `rt_info`, such as "decompression". Only a Result has `output_names`."""

    id: int
    name: str
    type: str
    version: str
    attributes: dict[str, str]
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    markers: tuple[str, ...] = ()
    bodies: Sequence[Body] = ()
    output_names: tuple[str, ...] = ()


class Network(NamedTuple):
    """Layer ids are unique within one network. A model's inputs and outputs follow the order of `layers`."""

    layers: list[Layer]
    edges: list[Edge]


class Link(NamedTuple):
    """Ties a `port` of a loop or a branch (-1: none) to the Parameter or Result `layer` of its body.

    `attributes` tell how a sequence is cut or joined, or the `purpose` of a layer with no port.
    """

    port: int
    layer: int
    attributes: Attributes = _NONE


class Body(NamedTuple):
    """`branch` is "then" or "else" in an If, and empty in a loop. A back edge leads from a Result to a Parameter."""

    branch: str
    network: Network
    inputs: Sequence[Link]
    outputs: Sequence[Link]
    back_edges: Sequence[tuple[int, int]] = ()


class Document(NamedTuple):
    """`metadata` is the model's `rt_info`, with nested keys joined by "/"."""

    name: str
    version: int
    network: Network
    metadata: Attributes = _NONE
    has_preprocessing: bool = False  # an old <pre-process> section, which is not read


def body_tag(branch: str, tag: str) -> str:
    return f"{branch}_{tag}" if branch else tag
