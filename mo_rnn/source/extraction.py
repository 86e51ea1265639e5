"""Runs the extractors over a source graph."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import ConversionError, ModelError, PluginError, UnsupportedError
from ..graph.builder import Builder
from ..graph.graph import Origin, Value
from ..ops import Op
from ..registration.declarations import Extractor
from ..registration.faults import from_plugin, located
from ..types.tensor import Tensor
from .model import SourceGraph, SourceInput, SourceModel, SourceNode
from .unsupported import unsupported_error


class Scope:
    """The tensors that the nodes of one source graph can see, by name.

    A tensor is usually a `Value`, but extractors may hand each other any object that is not a plain tuple or list.
    """

    def __init__(self, extraction: Extraction, tensors: ChainMap[str, Any]) -> None:
        self.extraction, self.tensors = extraction, tensors

    def inner(self, graph: SourceGraph, arguments: Mapping[str, Any]) -> Scope:
        return Scope(self.extraction, self.tensors.new_child({**graph.constants, **arguments}))

    def get(self, b: Builder, name: str) -> Any:
        tensor = self.tensors.maps[0].get(name) or self.tensors.get(name)
        if tensor is None:
            raise ModelError(f"it reads the tensor {name!r}, which nothing produces")
        return b.const(tensor) if isinstance(tensor, Tensor) else tensor

    def run(self, b: Builder, nodes: Iterable[SourceNode]) -> None:
        outer_origin = b.origin
        for node in nodes:
            b.origin = Origin(node.name, node.op_type, node.rounding)
            self.extract(b, node)
        b.origin = outer_origin

    def extract(self, b: Builder, node: SourceNode) -> None:
        function = self.extraction.extractor_for(node)
        if function is None:
            raise UnsupportedError("this op is not supported", node=str(b.origin))
        try:
            inputs = [None if name is None else self.get(b, name) for name in node.inputs]
            while inputs and inputs[-1] is None:
                inputs.pop()
            results = (self.extraction.model.call or Scope.call)(self, b, function, inputs, node)
            results = results if type(results) in (tuple, list) else (results,)
            if from_plugin(function):
                _check_results(node, results)
            self._bind(node, results)
        except Exception as error:
            raise located(error, function, b.origin.label)  # noqa: B904  (it keeps the cause)

    def call(self, b: Builder, function: Callable[..., Any], inputs: list[Any], node: SourceNode) -> Any:
        """Calls an extractor with the node's attributes as keywords."""
        keywords = self._keywords(function, node)
        try:
            return function(b, *inputs, **keywords)
        except TypeError:
            if mismatch := _signature_mismatch(inspect.signature(function), [b, *inputs], keywords):
                raise mismatch from None
            raise

    def _keywords(self, function: Callable[..., Any], node: SourceNode) -> dict[str, Any]:
        keywords = {name: self._attribute(value) for name, value in node.attributes.items()}
        wanted = _special_keywords(function)
        return keywords | {name: {"node": node, "scope": self}[name] for name in wanted} if wanted else keywords

    def _attribute(self, value: Any) -> Any:
        if isinstance(value, list) and value and isinstance(value[0], SourceGraph):
            return [Body(graph, self) for graph in value]
        return Body(value, self) if isinstance(value, SourceGraph) else value

    def _bind(self, node: SourceNode, results: Sequence[Any]) -> None:
        for name, result in zip(node.outputs, results):
            if name is not None:
                self.tensors[name] = result
                if isinstance(result, Value) and len(self.tensors.maps) == 1 and not result.constant:
                    result.names.append(name)


class Body:
    """A graph attribute, as an extractor gets it. `body(b, *arguments)` extracts the graph and returns its outputs."""

    def __init__(self, source: SourceGraph, scope: Scope) -> None:
        self.source, self.scope = source, scope

    def __call__(self, b: Builder, *arguments: Any) -> list[Any]:
        if len(arguments) != len(self.source.inputs):
            raise ModelError(f"its body takes {len(self.source.inputs)} inputs, but gets {len(arguments)}")
        scope = self.scope.inner(self.source, {x.name: argument for x, argument in zip(self.source.inputs, arguments)})
        scope.run(b, self.source.schedule().nodes)
        return [scope.get(b, name) for name in self.source.outputs]


class Extraction:
    """One model, and the extractors of its format."""

    def __init__(self, model: SourceModel, extractors: Mapping[str, Sequence[Extractor]]) -> None:
        self.model, self.extractors = model, extractors

    def with_inputs(self, inputs: Sequence[SourceInput]) -> Extraction:
        """The same model, as if its file had declared its inputs so."""
        old = self.model.graph
        graph = SourceGraph(old.nodes, inputs, old.outputs, old.constants, old.effects)
        return Extraction(self.model._replace(graph=graph), self.extractors)

    def scope(self, inputs: Mapping[str, Any]) -> Scope:
        return Scope(self, ChainMap({**self.model.graph.constants, **inputs}))

    def extractor_for(self, node: SourceNode) -> Callable[..., Any] | None:
        for entry in self.extractors.get(node.op_type, ()):
            if entry.since <= node.version:
                return entry.function
        return self.model.fallback(node) if self.model.fallback else None

    def unsupported(self, nodes: Iterable[SourceNode]) -> dict[str, list[SourceNode]]:
        """The nodes with no extractor, also in bodies, by op type."""
        found: dict[str, list[SourceNode]] = {}
        pending, seen = [nodes], set()
        while pending:
            for node in pending.pop():
                if self.extractor_for(node) is None:
                    found.setdefault(node.op_type, []).append(node)
                bodies = [body for body in node.bodies() if body not in seen]
                seen.update(bodies)
                pending += [body.schedule().nodes for body in bodies]
        return found

    def check_supported(self, nodes: Iterable[SourceNode]) -> None:
        if missing := self.unsupported(nodes):
            raise unsupported_error(self.model.format, missing)
        for node in self.model.awaited:
            if self.extractor_for(node) is None:  # an op with an extractor does nothing but give its results
                raise UnsupportedError(
                    "the outputs wait for this op, which may have an effect that cannot be converted",
                    hint="Cut the model before it with --output. If it has no effect, give it a plugin's extractor.",
                    node=node.label,
                )


def _check_results(node: SourceNode, results: Sequence[Any]) -> None:
    """Reports a plugin's extractor that returns no `Value`. Otherwise a later node would be blamed for it."""
    for name, result in itertools.zip_longest(node.outputs, results):
        if name and (result is None or isinstance(result, str | int | float | np.ndarray | Op)):
            what = "nothing" if result is None else f"a {type(result).__name__}"
            raise PluginError(f"its extractor returned {what} for the output {name!r}, not a Value")


@functools.cache
def _special_keywords(function: Callable[..., Any]) -> tuple[str, ...]:
    """Which of the keywords `node` and `scope` the extractor asks for."""
    code = getattr(function, "__code__", None)
    keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount] if code else ()
    return tuple(name for name in keywords if name in ("node", "scope"))


def _signature_mismatch(
    signature: inspect.Signature, inputs: list[Any], keywords: dict[str, Any]
) -> ConversionError | None:
    """The error for a node whose inputs or attributes do not fit its extractor's signature; None if they fit."""
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    if not open_ended and (unknown := [name for name in keywords if name not in signature.parameters]):
        return UnsupportedError(f"the attribute {unknown[0]!r} is not supported")
    try:
        signature.bind(*inputs, **keywords)
    except TypeError as error:
        return ModelError(f"its inputs or attributes do not fit the op: {error}")
    return None
