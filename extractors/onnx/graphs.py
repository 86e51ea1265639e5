"""Reads ONNX graphs and functions as source graphs. A call of a model's own function is replaced by its body."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mo_rnn.plugin import ModelError, SourceGraph, SourceInput, SourceNode

from .messages import proto
from .tensors import DTYPES, TensorReader

FunctionKey = tuple[str, str, str]  # domain, name, overload


def opset_versions(imports: Iterable[proto.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in imports}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class GraphReader(NamedTuple):
    """Within a function, tensors and nodes get the `prefix`, and `arguments` and `attributes` are the caller's."""

    tensors: TensorReader
    opsets: Mapping[str, int]
    functions: Mapping[FunctionKey, proto.FunctionProto] = {}
    prefix: str = ""
    arguments: Mapping[str, str | None] = {}
    attributes: Mapping[str, Any] = {}

    def graph(self, graph: proto.GraphProto) -> SourceGraph:
        constants = {self.prefix + x.name: self.tensors.read(x) for x in graph.initializer}
        constants |= {self.prefix + x.values.name: self.tensors.read(x) for x in graph.sparse_initializer}
        inputs = [declared(x, self.prefix) for x in graph.input if self.prefix + x.name not in constants]
        outputs = [self.tensor_name(x.name) or "" for x in graph.output]
        return SourceGraph(self.nodes(graph.node), inputs, outputs, constants)

    def nodes(self, messages: Iterable[proto.NodeProto]) -> list[SourceNode]:
        nodes = []
        for message in messages:
            node = self.node(message)
            function = self.functions and self.functions.get((message.domain, message.op_type, message.overload))
            nodes += self.call(function, node) if function else [node]
        return nodes

    def node(self, node: proto.NodeProto) -> SourceNode:
        domain = _domain(node.domain)
        inputs, outputs = list(map(self.tensor_name, node.input)), list(map(self.tensor_name, node.output))
        name = self.prefix + node.name if node.name else next(filter(None, outputs), node.op_type)
        op_type = "::".join(filter(None, (domain, node.op_type)))
        attributes = self.read_attributes(node.attribute)
        return SourceNode(name, op_type, inputs, outputs, attributes, self.opsets.get(domain, 1))

    def tensor_name(self, name: str) -> str | None:
        return self.arguments.get(name, self.prefix + name) if name else None

    def read_attributes(self, attributes: Iterable[proto.AttributeProto]) -> dict[str, Any]:
        values = {}
        for attribute in attributes:
            if not attribute.ref_attr_name:
                if attribute.type not in _ATTRIBUTE_READERS:
                    raise ModelError(f"the attribute {attribute.name!r} has no type")
                values[attribute.name] = _ATTRIBUTE_READERS[attribute.type](self, attribute)
            elif attribute.ref_attr_name in self.attributes:
                values[attribute.name] = self.attributes[attribute.ref_attr_name]
        return values

    def call(self, function: proto.FunctionProto, caller: SourceNode) -> list[SourceNode]:
        """The nodes that compute the caller's outputs."""
        given: Sequence[str | None] = [*caller.inputs, *[None] * len(function.input)]
        inner = self._replace(
            opsets={**self.opsets, **opset_versions(function.opset_import)},
            prefix=f"{next(filter(None, caller.outputs), caller.name)}/{function.name}/",
            arguments=dict(zip(function.input, given)),
            attributes={**self.read_attributes(function.attribute_proto), **caller.attributes},
        )
        results = zip(map(inner.tensor_name, function.output), caller.outputs)
        renamings = [SourceNode(caller.name, "Identity", [result], [name]) for result, name in results if name]
        return inner.nodes(function.node) + renamings


def declared(value: proto.ValueInfoProto, prefix: str = "") -> SourceInput:
    """What is no tensor of a supported type, such as a string or a sequence, has the type `object`."""
    kind = value.type.optional_type.elem_type if value.type.HasField("optional_type") else value.type
    tensor, shape = kind.tensor_type, None
    if tensor.HasField("shape"):
        shape = [
            dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim
        ]
    return SourceInput(prefix + value.name, DTYPES.get(tensor.elem_type, np.dtype(object)), shape)


_Kind = proto.AttributeProto
_ATTRIBUTE_READERS: dict[int, Callable[[GraphReader, proto.AttributeProto], Any]] = {
    _Kind.FLOAT: lambda reader, attribute: attribute.f,
    _Kind.FLOATS: lambda reader, attribute: list(attribute.floats),
    _Kind.INT: lambda reader, attribute: attribute.i,
    _Kind.INTS: lambda reader, attribute: list(attribute.ints),
    _Kind.STRING: lambda reader, attribute: attribute.s.decode(errors="replace"),
    _Kind.STRINGS: lambda reader, attribute: [text.decode(errors="replace") for text in attribute.strings],
    _Kind.TENSOR: lambda reader, attribute: reader.tensors.read(attribute.t),
    _Kind.TENSORS: lambda reader, attribute: list(map(reader.tensors.read, attribute.tensors)),
    _Kind.SPARSE_TENSOR: lambda reader, attribute: reader.tensors.read(attribute.sparse_tensor),
    _Kind.SPARSE_TENSORS: lambda reader, attribute: list(map(reader.tensors.read, attribute.sparse_tensors)),
    _Kind.GRAPH: lambda reader, attribute: reader.graph(attribute.g),
    _Kind.GRAPHS: lambda reader, attribute: list(map(reader.graph, attribute.graphs)),
    _Kind.TYPE_PROTO: lambda reader, attribute: attribute.tp,
    _Kind.TYPE_PROTOS: lambda reader, attribute: list(attribute.type_protos),
}
