"""Chooses the model's inputs and outputs by the user's options, and extracts what lies between them."""

from __future__ import annotations

from . import dims
from .builder import Builder
from .errors import ModelError, OptionError, UnsupportedError
from .extraction import Extraction
from .graph import Graph, Value
from .options import InputSpec, Options
from .source import SourceInput
from .tensor_type import F32, TensorType


def extract_model(extraction: Extraction, options: Options) -> Graph:
    model = extraction.model
    specs = {model.tensor_named(spec.name): spec for spec in options.input}
    outputs = [model.tensor_named(name) for name in options.output] or model.graph.outputs
    if not outputs:
        raise ModelError("the model has no outputs")
    declared = {x.name: x for x in model.graph.inputs}
    schedule = model.graph.schedule(outputs, specs.keys() | declared.keys())
    extraction.check_supported(schedule.nodes)

    def aliases(name: str) -> tuple[str, ...]:
        return (name.removesuffix(model.port_suffix),) if model.port_suffix and name.endswith(model.port_suffix) else ()

    graph, inputs = Graph(), {}
    with Builder(graph) as b:
        for name in dict.fromkeys([*specs, *declared]):
            spec = specs.get(name, InputSpec(name))
            if spec.value is not None:
                inputs[name] = b.const(spec.value, spec.dtype or declared[name].dtype)
            elif name in schedule.leaves or not (options.output or specs):
                inputs[name] = graph.add_input(
                    _input_type(declared.get(name, SourceInput(name)), spec), name, aliases(name)
                )
        scope = extraction.scope(inputs)
        scope.run(b, schedule.nodes)
        for name in outputs:
            value = scope.get(b, name)
            if not isinstance(value, Value):
                raise UnsupportedError(f"the output {name!r} is not a plain tensor")
            graph.add_output(value, name, aliases(name))
    graph.prune()
    return graph


def _input_type(declared: SourceInput, spec: InputSpec) -> TensorType:
    shape = declared.shape if spec.shape is None else spec.shape
    if shape is None:
        raise OptionError(
            f"the input {declared.name!r} has no shape", hint=f'Give one, such as --input "{spec.name}[1,?,8]".'
        )
    sizes = (
        dims.unknown(f"{spec.name}.{axis}", of_input=True) if size is None else size for axis, size in enumerate(shape)
    )
    return TensorType(spec.dtype or declared.dtype or F32, tuple(sizes)).with_unknown_content()
