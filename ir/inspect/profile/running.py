"""Runs the model, or one of its bodies alone, on OpenVINO's CPU runtime."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mo_rnn.plugin import require_openvino

from ...document import Document, Edge, Layer, Network, Port
from ...model import Model
from ...wiring import Node, Scope, Source
from ...writer import to_xml
from ..recurrence import Dependence, Recurrences
from .measuring import Arguments, measure, run

_LAYER_NAME = re.compile("#([0-9]+)#")
_COUNTING = {"PERF_COUNT": True, "ENABLE_CPU_PINNING": False}  # a pinned call waits for its core, uncounted
_PRODUCTS = ("MatMul", "Convolution", "GroupConvolution")  # one of these stands for the layers fused with it


class Setting(NamedTuple):
    precision: str | None = None  # None leaves the choice to the runtime
    threads: int = 1


class Counter(NamedTuple):
    """The mean time of one op of the compiled model. An op that the runtime has added has no `node`."""

    node: Node | None
    type: str
    kernel: str
    microseconds: float
    fused: list[Node]  # the other layers that it computes


class Timing(NamedTuple):
    microseconds: float  # of one call
    counters: list[Counter]
    precision: str
    threads: int


class Runtime:
    """Raises RuntimeError where OpenVINO fails."""

    def __init__(self, model: Model, setting: Setting) -> None:
        self._openvino = require_openvino()
        self._core, self._model, self._recurrences = self._openvino.Core(), model, Recurrences(model)
        properties = {"INFERENCE_PRECISION_HINT": setting.precision, "INFERENCE_NUM_THREADS": setting.threads}
        self._properties = {key: value for key, value in properties.items() if value}
        self._weights = np.memmap(model.bin_path, np.uint8, "c") if model.bin_size else np.zeros(1, np.uint8)

    def reader(self, scope: Scope, tensors: Sequence[Source]) -> Callable[[Arguments], Arguments]:
        """A function from the inputs of a scope to the values of these tensors in it."""
        request = self._core.compile_model(self._read(scope, tensors), "CPU", self._properties).create_infer_request()

        def read(arguments: Arguments) -> Arguments:
            run(request, arguments)
            return [tensor.data.copy() for tensor in request.output_tensors[-len(tensors) :]]

        return read

    def time(self, scope: Scope, samples: list[Arguments], seconds: float) -> Timing:
        """Runs the scope on each of the samples in turn, for about that many `seconds`."""
        compiled = self._core.compile_model(self._folded(scope, samples[0]), "CPU", self._properties | _COUNTING)
        request = compiled.create_infer_request()
        call, means = measure(request, samples, seconds)
        counters = self._counters(compiled, request, means)
        read = compiled.get_property
        return Timing(call, counters, read("INFERENCE_PRECISION_HINT").get_type_name(), read("INFERENCE_NUM_THREADS"))

    def _counters(self, compiled: Any, request: Any, means: dict[str, float]) -> list[Counter]:
        """Ops that stand for the same layer share a counter, and so do added ops of one type."""
        origins = {op.friendly_name: op.rt_info["originalLayersNames"] for op in compiled.get_runtime_model().get_ops()}
        counters: dict[Node | str, Counter] = {}
        for op in sorted(request.profiling_info, key=lambda op: -means[op.node_name]):
            indices = _LAYER_NAME.findall(origins[op.node_name].astype(str)) if op.node_name in origins else []
            nodes = [self._model.layers[int(index)] for index in dict.fromkeys(indices)]
            nodes.sort(key=lambda node: (node.type != op.node_type, node.type not in _PRODUCTS))
            counter = Counter(nodes[0] if nodes else None, op.node_type, op.exec_type, 0, nodes[1:])
            counter = counters.get(key := counter.node or counter.type, counter)
            counters[key] = counter._replace(microseconds=counter.microseconds + means[op.node_name])
        return [counter for counter in counters.values() if counter.node or counter.microseconds]

    def _folded(self, scope: Scope, arguments: Arguments) -> Any:
        """The scope as a model. An input that is constant outside is constant in it too, as the runtime makes it."""
        model = self._read(scope, [])
        for node, parameter, array in zip(scope.of_type("Parameter"), model.get_parameters(), arguments):
            if self._recurrences.dependence(node) is Dependence.CONSTANTS:
                constant = self._openvino.op.Constant(array.astype(parameter.element_type.to_dtype()))
                parameter.output(0).replace(constant.output(0))
        return model

    def _read(self, scope: Scope, tensors: Sequence[Source]) -> Any:
        """The scope as a model of its own, with a further output for each of the `tensors`."""
        layers, edges = self._renamed(scope)
        edges = list(edges)
        for id, (node, port) in enumerate(tensors, max(scope.by_id) + 1):
            layers.append(Layer(id, f"output {id}", "Result", "opset1", {}, [Port(0, port.precision, port.dims)], ()))
            edges.append(Edge(node.layer.id, port.id, id, 0))
        version = 11 if scope.owner or tensors else self._model.document.version  # version 10 changes types at its ends
        xml = to_xml(Document("profiled", version, Network(layers, edges)))
        return self._core.read_model(xml, self._openvino.Tensor(self._weights, shared_memory=True))

    def _renamed(self, scope: Scope) -> Network:
        """Each layer is named by its index, so that a counter leads back to it even where names repeat."""
        layers = [
            node.layer._replace(
                name=f"#{self._model.indices[node]}#",
                bodies=[body.body._replace(network=self._renamed(body)) for body in node.bodies],
            )
            for node in scope.nodes
        ]
        return Network(layers, scope.body.network.edges)
