"""Chooses the model's inputs and outputs by the user's options, and extracts what lies between them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..errors import ConversionError, ModelError, OptionError, UnsupportedError
from ..graph.builder import Builder
from ..graph.graph import Graph, Value
from ..graph.guessing import settled
from ..options import Dimension, InputSpec, Options
from ..source.extraction import Extraction
from ..source.model import SourceGraph, SourceInput, SourceModel
from ..types.tensor_type import F32, DType, TensorType
from .freezing import with_variables_frozen
from .resizing.repair import Attempt, Repairing, Watcher
from .resizing.settling import Reader, at_new_lengths
from .resizing.sizes import Resized
from .stream_checks import check_no_chunk_dropped


def extract_model(
    extraction: Extraction,
    options: Options,
    count_loops: Callable[[Graph], object] | None = id,
    watcher: Watcher | None = None,
    cuts_are_checked: bool = False,
) -> Graph:
    """Extracts the model with the inputs, outputs and lengths that the options ask for.

    A changed length is checked with the help of `count_loops` (see `Reader`). If that is None, there is no check, and
    every number in doubt stays as the file has it.
    """
    model = extraction.model
    specs = input_specs(model, options)
    outputs = [_tensor_named(model, name) for name in options.output] or model.graph.outputs
    if not outputs:
        raise ModelError("the model has no outputs")
    if options.output:
        _check_distinct(outputs, "--output")
    declared = declared_inputs(extraction, specs)
    cuts = list(declared)[len(model.graph.inputs) :]
    source, is_whole = _cut_off(model, cuts), not (options.output or cuts)

    def extract(attempt: Attempt) -> Graph:
        attempt.streams, attempt.watcher = options.stream is not None, watcher
        return settled(
            lambda: pruned(_extract(extraction, source, declared, specs, outputs, attempt, is_whole)),
            model.output_ranks,
        )

    def pruned(graph: Graph) -> Graph:
        if options.stream:
            check_no_chunk_dropped(graph, options.stream, dict(options.state_pairs), cuts_are_checked)
        graph.prune()
        return graph

    if count_loops is None:
        graph = extract(Attempt({}))
    else:
        graph = at_new_lengths(Reader(extract, count_loops), options.resize_follow, options.resize_keep)
    present = {node.op.name for node in graph.parameters}
    if unused := [specs[name].name for name in cuts if specs[name].value is None and name not in present]:
        raise OptionError(f"--input cuts the model at {unused[0]!r}, but no output depends on that")
    return with_variables_frozen(graph) if options.freeze_variables else graph


def declared_inputs(extraction: Extraction, specs: Mapping[str, InputSpec]) -> dict[str, SourceInput]:
    """The types of the file's inputs, followed by those of the inner tensors at which `specs` cut the model."""
    declared = {x.name: x for x in extraction.model.graph.inputs}
    return declared | {name: _upstream(extraction, name, specs) for name in specs if name not in declared}


def input_specs(model: SourceModel, options: Options) -> dict[str, InputSpec]:
    """The items of `--input`, keyed by the tensor that each names. A cut at an input port keeps the key "0:node"."""
    named = [
        spec.name if _port(model, spec.name) else model.tensor_named(spec.name) for spec in options.input if spec.name
    ]
    _check_distinct(named, "--input")
    others = [x.name for x in model.graph.inputs if x.name not in named]
    shapeless = [x.name for x in model.graph.inputs if x.name in others and x.shape is None]
    if (count := len(options.input) - len(named)) == len(shapeless):
        others = shapeless
    if count and count != len(others):
        raise OptionError(
            f"{count} shapes are given for {len(others)} inputs ({', '.join(map(repr, others))})",
            hint="Give --input_shape one shape for each, or name the inputs in --input.",
        )
    names = [(named if spec.name else others).pop(0) for spec in options.input]
    return {name: spec.replace(name=spec.name or name) for name, spec in zip(names, options.input)}


def _check_distinct(names: Sequence[str], flag: str) -> None:
    if len(set(names)) < len(names):
        raise OptionError(f"{flag} names {max(names, key=names.count)!r} more than once")


def _port(model: SourceModel, name: str) -> tuple[str, int] | None:
    """Reads "0:node" as a node and one of its input ports. Returns None for any other name."""
    match = re.fullmatch("([0-9]{1,6}):(.+)", name)
    node = next((node for node in model.graph.nodes if node.name == match[2]), None) if match else None
    if not match or not node or name in model.graph.producers:
        return None
    if int(match[1]) >= len(node.inputs) or not node.inputs[int(match[1])]:
        raise OptionError(f"the node {node.name!r} has no input {match[1]}")
    return node.name, int(match[1])


def _tensor_named(model: SourceModel, name: str) -> str:
    if port := _port(model, name):
        return next(str(node.inputs[port[1]]) for node in model.graph.nodes if node.name == port[0])
    return model.tensor_named(name)


def _cut_off(model: SourceModel, cuts: Sequence[str]) -> SourceGraph:
    """Copies the source graph without the producers of the `cuts`, so that those become inputs."""
    source = model.graph
    if not cuts:
        return source
    ports = {port: name for name in cuts if (port := _port(model, name))}
    nodes = [
        node._replace(
            inputs=[ports.get((node.name, index), name) for index, name in enumerate(node.inputs)],
            outputs=[None if name in cuts else name for name in node.outputs],
        )
        for node in source.nodes
    ]
    return SourceGraph(nodes, source.inputs, source.outputs, source.constants, source.effects)


def _upstream(extraction: Extraction, name: str, specs: Mapping[str, InputSpec]) -> SourceInput:
    """Infers the type of a tensor at which the model is cut, by extracting the part before it if that is possible."""
    source, tensor = extraction.model.graph, _tensor_named(extraction.model, name)
    declared = {x.name: x for x in source.inputs}
    shapes = {name: specs[name] for name, x in declared.items() if name in specs and x.shape is None}
    try:
        (value,) = settled(lambda: _extract(extraction, source, declared, shapes, [tensor], Attempt({})), {}).outputs
    except ConversionError:
        return SourceInput(name)
    return SourceInput(name, value.dtype, [dim if isinstance(dim, int) else None for dim in value.shape])


def _extract(
    extraction: Extraction,
    source: SourceGraph,
    declared: Mapping[str, SourceInput],
    specs: Mapping[str, InputSpec],
    outputs: Sequence[str],
    attempt: Attempt,
    keep_unused: bool = False,
) -> Graph:
    """Runs the extractors once, from the `declared` inputs to the `outputs`. `attempt` collects the doubts."""
    schedule = source.schedule(outputs, declared)
    extraction.check_supported(schedule.nodes)
    aliases = _aliases(extraction.model, [*declared, *outputs])
    graph, inputs, needed = Graph(), {}, set(schedule.leaves)
    specs = {name: specs.get(name, InputSpec(name)) for name in (*specs, *declared) if name in needed or keep_unused}
    _check_described([(declared[name], spec) for name, spec in specs.items() if spec.value is None])
    attempt.resized, attempt.counts = Resized(), {}
    with Repairing(graph) as b:
        b.attempt = attempt
        for name, spec in specs.items():
            if spec.value is not None:
                inputs[name] = _frozen(b, declared[name], spec)
            else:
                given = graph.add_input(_input_type(declared[name], spec, attempt.resized), name, aliases[name])
                inputs[name] = b.cast(given, declared[name].dtype or given.dtype)
        scope = extraction.scope(inputs)
        scope.run(b, schedule.nodes)
        for name in outputs:
            result = scope.get(b, name)  # a dict stands for several outputs that the file does not list
            for own_name, value in (result if isinstance(result, dict) else {name: result}).items():
                if not isinstance(value, Value):
                    raise UnsupportedError(f"the output {own_name!r} is not a plain tensor")
                graph.add_output(value, own_name, aliases.get(own_name, ()))
    return graph


def _aliases(model: SourceModel, ports: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The other names of each input and output, such as a signature's. A name that another port has is left out."""
    aliases: dict[str, tuple[str, ...]] = dict.fromkeys(ports, ())
    for alias, name in ({name.removesuffix(model.port_suffix): name for name in ports} | dict(model.aliases)).items():
        if name in aliases and alias not in aliases:
            aliases[name] += (alias,)
    return aliases


def _check_described(inputs: Sequence[tuple[SourceInput, InputSpec]]) -> None:
    """Refuses inputs of an unsupported type, and those for which neither the file nor the user gives a shape."""
    for declared, spec in inputs:
        if declared.dtype == np.dtype(object):
            raise UnsupportedError(
                f"the input {spec.name!r} is not a tensor of a supported type",
                hint="Cut the model after it with --input.",
            )
    if names := [spec.name for declared, spec in inputs if declared.shape is None and spec.shape is None]:
        flags = {spec.name for declared, spec in inputs if declared.dtype == np.dtype(bool)}
        example = ",".join(f"{name}->False" if name in flags else f"{name}[...]" for name in names)
        raise OptionError(
            f"the file has no shape for the input{'s' * (len(names) > 1)} {', '.join(map(repr, names))}",
            hint=f'Give --input "{example}", with sizes such as [1,?,8], where ? is free.',
        )


def _input_type(declared: SourceInput, spec: InputSpec, resized: Resized) -> TensorType:
    as_declared = [declared.bounds.get(axis, size) for axis, size in enumerate(declared.shape or ())]
    shape = as_declared if spec.shape is None else spec.shape
    if declared.shape is not None and len(shape) != len(declared.shape):
        raise OptionError(
            f"the input {spec.name!r} has {len(declared.shape)} dimensions, {_shown(declared.shape)}, not {len(shape)}"
        )
    old_and_new = zip(declared.shape or [None] * len(shape), shape)
    sizes = [resized.input_axis(f"{spec.name}.{axis}", old, new) for axis, (old, new) in enumerate(old_and_new)]
    return TensorType(np.dtype(spec.dtype or declared.dtype or F32), tuple(sizes)).with_unknown_content()


def _frozen(b: Builder, declared: SourceInput, spec: InputSpec) -> Value:
    """The constant that replaces an input. The values fill its shape in order; a single value fills all of it."""
    values = np.asarray(spec.value)
    shape = next(shape for shape in (spec.shape, declared.shape, values.shape) if shape is not None)
    sizes = [size if isinstance(size, int) else -1 for size in shape]
    dtype: DType = np.dtype(declared.dtype or spec.dtype or (F32 if values.dtype.kind == "f" else values.dtype))
    try:
        with np.errstate(all="ignore"):
            typed = values.astype(dtype)
        if dtype.kind != "f" and (typed != values).any():
            raise ValueError("the cast changes a value")
        if values.size == 1:
            return b.full([abs(size) for size in sizes], typed.reshape(()))
        keeps_shape = values.ndim == len(sizes) and all(size in (-1, n) for size, n in zip(sizes, values.shape))
        return b.const(typed if keeps_shape else typed.reshape(sizes))
    except (ValueError, TypeError, OverflowError):
        raise OptionError(f"the value for {spec.name!r} does not fit its {dtype}{_shown(shape)}") from None


def _shown(shape: Sequence[Dimension]) -> str:
    return f"[{','.join(str(size) if isinstance(size, int) else '?' for size in shape)}]"
