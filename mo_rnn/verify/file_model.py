"""The source as its file has it: cut and frozen as the user asked, but at its own sizes and with nothing added."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import ops, pipeline
from ..adapt.interface import extract_model, input_specs
from ..analysis.pinned_sizes import pinned_sizes
from ..analysis.step_picks import step_picks
from ..errors import ConversionError
from ..graph.graph import Graph, Value
from ..options import Dimension, InputSpec, Options
from ..registration.registry import Registry
from ..source.model import SourceInput
from ..types.dims import Dim
from ..types.tensor import Derived, Tensor
from ..types.tensor_type import F32, DType
from .compiled import Arrays

Axis: TypeAlias = tuple[str, int]  # an input's name, and one of its axes


class FileModel:
    """The extracted source.

    `fixed` holds the sizes that the file fixes; `graph` has the user's sizes for the others.
    """

    def __init__(self, source: Any, options: Options, registry: Registry) -> None:
        self._extraction = pipeline.load(source, options, registry)
        self.model = model = self._extraction.model
        self._options = Options(output=options.output, freeze_variables=options.freeze_variables)
        self.forgets_variables = options.freeze_variables
        self.specs = input_specs(model, options)
        self._declared = {x.name: x for x in model.graph.inputs}
        self._declared |= self._cuts()
        self._fix_held_lengths()
        own = {name: _at_own_sizes(spec, self._declared[name]) for name, spec in self.specs.items()}
        self._frozen = {name: spec for name, spec in own.items() if spec.value is not None}
        self.graph = graph = extract_model(self._extraction, self._options.replace(input=tuple(own.values())))
        self.inputs: dict[str, Value] = {node.op.name: node.output for node in graph.parameters}
        self.outputs: dict[str, Value] = {node.op.name: node.inputs[0] for node in graph.results}
        self.tensors = named_values(graph)
        self.fixed: dict[Axis, int] = {
            (name, axis): size
            for name in self.inputs
            for axis, size in enumerate(self._declared[name].shape or ())
            if size is not None
        }

    def _fix_held_lengths(self) -> None:
        """Treats a length as fixed if the file declares it free but runs at no other: it unrolls or reshapes it."""
        if all(None not in (x.shape or ()) for x in self._declared.values()):
            return
        as_declared = [x.replace(shape=None) if self._declared[name].shape else x for name, x in self.specs.items()]
        with contextlib.suppress(ConversionError):
            graph = extract_model(self._extraction, self._options.replace(input=tuple(as_declared)))
            lengths: dict[Dim, int | None] = {
                x.shape[axis]: len(steps) for x, axis, steps in step_picks(graph) if not isinstance(x.shape[axis], int)
            }
            lengths |= {size: fitting[-1] for size, fitting in pinned_sizes(graph).items()}
            for node in graph.parameters:
                declared = self._declared[name := node.op.name]
                if declared.shape and not lengths.keys().isdisjoint(node.output.shape):
                    shape = [lengths.get(size, old) for size, old in zip(node.output.shape, declared.shape)]
                    self._declared[name] = declared._replace(shape=shape)

    def _cuts(self) -> dict[str, SourceInput]:
        """The types and shapes, as far as the file tells them, of the inner tensors that `--input` names."""
        cuts = {name: SourceInput(name) for name in self.specs if name not in self._declared}
        bare = tuple(InputSpec(name) if name in cuts else spec for name, spec in self.specs.items())
        with contextlib.suppress(ConversionError):
            own = tuple(_at_own_sizes(x, self._declared.get(name)) for name, x in zip(self.specs, bare))
            parameters = extract_model(self._extraction, self._options.replace(input=own)).parameters if cuts else ()
            for node in parameters:
                if (name := node.op.name) in cuts:
                    shape = [dim if isinstance(dim, int) else None for dim in node.output.shape]
                    cuts[name] = SourceInput(name, node.output.dtype, shape)
        return cuts

    def port_named(self, name: str) -> str:
        """The input or output that a user means by `name`."""
        ports = (node.op for node in (*self.graph.parameters, *self.graph.results))
        return next((op.name for op in ports if name in (op.name, *op.aliases)), name)

    def node_of(self, tensor: str) -> str:
        node = self.model.graph.producers.get(tensor)
        return f'node "{node.name}" ({node.op_type})' if node else ""

    def frozen_arrays(self) -> Arrays:
        return {name: _frozen_array(spec, self._declared[name]) for name, spec in self._frozen.items()}

    def with_axes_freed(self, axes: Collection[Axis]) -> Graph:
        return self.with_inputs(
            {
                name: (
                    x.dtype,
                    [n if isinstance(n, int) and (name, i) not in axes else None for i, n in enumerate(x.shape)],
                )
                for name, x in self.inputs.items()
            }
        )

    def with_inputs(self, types: Mapping[str, tuple[DType, Sequence[Dimension]]]) -> Graph:
        """Extracts the file as if it had declared these input types. Its constants are not adapted to them."""
        source = self.model.graph
        inputs = [x if x.name in self._frozen else SourceInput(x.name) for x in source.inputs]
        specs = [InputSpec(name, tuple(shape), dtype) for name, (dtype, shape) in types.items()]
        return extract_model(
            self._extraction.with_inputs(inputs),
            self._options.replace(input=(*specs, *self._frozen.values())),
        )

    def is_rounded(self) -> bool:
        """Whether it is quantised, rounds, or computes in float16."""
        nodes = self.graph.all_nodes()
        return _any_quantised([node.op.tensor for node in nodes if isinstance(node.op, ops.Const)]) or any(
            isinstance(node.op, ops.Dequantize | ops.Round) or any(x.dtype.name == "float16" for x in node.outputs)
            for node in nodes
        )


def named_values(graph: Graph) -> dict[str, Value]:
    """The computed tensors by their source names, each after those that it is computed from."""
    outputs = {node.op.name: node.inputs[0] for node in graph.results}
    inputs = {node.op.name for node in graph.parameters}
    inner = {name: value for node in graph.ordered() for value in node.outputs for name in value.names}
    return {name: value for name, value in inner.items() if name not in inputs} | outputs


def _at_own_sizes(spec: InputSpec, declared: SourceInput | None) -> InputSpec:
    if declared is None:
        return spec
    if spec.shape is not None and declared.shape is not None and np.size(spec.value) == 1:
        spec = spec.replace(shape=tuple(new if old is None else old for old, new in zip(declared.shape, spec.shape)))
    return spec.replace(dtype=declared.dtype or spec.dtype)


def _frozen_array(spec: InputSpec, declared: SourceInput) -> np.ndarray:
    values = np.asarray(spec.value)
    values = values.astype(spec.dtype or (F32 if values.dtype.kind == "f" else values.dtype))
    shape = next(shape for shape in (spec.shape, declared.shape, values.shape) if shape is not None)
    sizes = [size if isinstance(size, int) else -1 for size in shape]
    if values.size == 1:
        return np.full([abs(size) for size in sizes], values.item(), values.dtype)
    return values if values.ndim == len(sizes) and -1 in sizes else values.reshape(sizes)


def _any_quantised(tensors: Sequence[Tensor]) -> bool:
    derived = (tensor for tensor in tensors if isinstance(tensor, Derived))
    return any(isinstance(tensor.op, ops.Dequantize) or _any_quantised(tensor.inputs) for tensor in derived)
