"""The calls on which errors are measured: the user's, or else generated ones."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..analysis.samples import size_candidates
from ..analysis.seeded_call import seeded_call
from ..analysis.state_pairs import find_pairs
from ..errors import OptionError
from ..graph.graph import Graph
from ..options import Calibration
from ..types import dims
from ..types.array_file import read_arrays
from ..types.dims import Shape
from ..verify.compiled import Arrays, Compiled

_FEWEST_STEPS, _STEPS, _MANY_STEPS = 40, 50, 300
_SEEDS = 3
_CALLS = 100  # calls in a stream; it takes many, since errors build up in the state


class Samples(NamedTuple):
    streams: Sequence[Sequence[Arrays]]  # each holds consecutive calls, from a fresh state
    fed_back: Mapping[str, str]
    description: str


def generated(graph: Graph, usual: Mapping[str, Shape], takes: Callable[[Arrays], bool]) -> Samples:
    """Seeded samples. A stateless model gets a few long sequences.

    A model with a state gets two streams: many calls of one step, and a few calls of whole sequences.
    """
    fed_back = _state_pairs(graph)

    def stream(steps: int, seeds: range, shapes: Mapping[str, Shape]) -> list[Arrays]:
        calls = (seeded_call(graph, steps, shapes, seed) for seed in seeds)
        return [call | {name: np.zeros_like(call[name]) for name in fed_back} for call in calls]

    def wanted(shapes: Mapping[str, Shape]) -> list[list[Arrays]]:
        if not fed_back and not graph.reads:
            lengths = [_STEPS] * _SEEDS + [_MANY_STEPS]
            return [stream(steps, range(seed, seed + 1), shapes) for seed, steps in enumerate(lengths)]
        single, whole = stream(1, range(_CALLS), usual or shapes), stream(_STEPS, range(_SEEDS), shapes)
        return [single, whole] if usual or graph.reads else [whole, single]  # the likelier use is the one timed

    # A file does not say which free dimensions must be equal, so try shapes until the IR takes one.
    for shapes in itertools.chain([{}], _other_shapes(graph)):
        if takes(stream(_STEPS, range(1), shapes)[0]) or (usual and takes(stream(1, range(1), usual)[0])):
            streams = [calls for calls in wanted(shapes) if takes(calls[0])]
            return Samples(streams, fed_back, f"generated inputs, {_shapes(streams[0][0])}")
    raise OptionError(
        "--compress_to_int8 found no inputs that the model takes", hint="Give some with --calibration FILE.npz."
    )


def _other_shapes(graph: Graph) -> Iterator[dict[str, Shape]]:
    for sizes in size_candidates(graph, 0):
        if max(sizes.values(), default=0) >= _FEWEST_STEPS:
            yield {x.op.name: tuple(dims.substitute(dim, sizes) for dim in x.output.shape) for x in graph.parameters}


def given(calibration: Calibration, graph: Graph, compiled: Compiled) -> Samples:
    """The user's samples. For a model with a state they form a stream, and a state input that they omit is fed back."""
    calls = [call for item in calibration.items for call in _calls(_named(item, graph, compiled), compiled)]
    if not calls:
        raise OptionError("--calibration holds no samples")
    fed_back = {name: output for name, output in _state_pairs(graph).items() if name not in calls[0]}
    for call in calls:
        if missing := [node.op.name for node in graph.parameters if node.op.name not in call.keys() | fed_back]:
            raise OptionError(f"--calibration has no array for the input {missing[0]!r}, only {list(call)}")
    description = f"{len(calls)} given call{'s' * (len(calls) != 1)}, {_shapes(calls[0])}"
    if not fed_back and not graph.reads:
        return Samples([[call] for call in calls], {}, description)
    groups = itertools.groupby(calls, _shapes_of)  # a state may not fit calls of another shape
    streams = [[call | _zero_states(graph, call, fed_back) for call in alike] for _, alike in groups]
    streams[0] = list(itertools.islice(itertools.cycle(streams[0]), max(len(streams[0]), _CALLS)))
    return Samples(streams, fed_back, description)


def _shapes_of(call: Arrays) -> list[tuple[int, ...]]:
    return [call[name].shape for name in sorted(call)]


def _zero_states(graph: Graph, call: Arrays, names: Iterable[str]) -> Arrays:
    """Zeros for the named state inputs. A free dimension gets the size that the layers' batch has in this call."""
    inputs = {node.op.name: node.output for node in graph.parameters}
    sizes = {dim: size for name, array in call.items() for dim, size in zip(inputs[name].shape, array.shape)}
    batches = [node.inputs[0].shape[0] for node in graph.all_nodes() if isinstance(node.op, ops.RNNSequence)]
    rows = next((sizes[dim] for dim in batches if dim in sizes), 1)
    shapes = {name: [dim if isinstance(dim, int) else rows for dim in inputs[name].shape] for name in names}
    return {name: np.zeros(shape, inputs[name].dtype) for name, shape in shapes.items()}


def _state_pairs(graph: Graph) -> dict[str, str]:
    return {state.op.name: result.op.name for state, result in find_pairs(graph, {}).pairs.items()}


def _named(item: Any, graph: Graph, compiled: Compiled) -> Arrays:
    """One calibration item as arrays, keyed by each input's primary name. A bare array is for the first input."""
    if isinstance(item, Path):
        item = read_arrays(item)
    elif not isinstance(item, Mapping):
        item = {graph.parameters[0].op.name: item}
    names = {alias: node.op.name for node in graph.parameters for alias in compiled.inputs[node.op.name].names}
    if unknown := [name for name in item if name not in names]:
        raise OptionError(f"--calibration: the model has no input {unknown[0]!r}, only {sorted(set(names.values()))}")
    arrays = {names[name]: np.asarray(array) for name, array in item.items()}
    if odd := [name for name, array in arrays.items() if array.dtype.kind not in "biuf"]:
        raise OptionError(f"--calibration: {odd[0]!r} holds no numbers")
    return {name: array.astype(compiled.dtype(name)) for name, array in arrays.items()}


def _calls(arrays: Arrays, compiled: Compiled) -> Iterator[Arrays]:
    """Splits the arrays into calls.

    An array with one more axis than its input has one call at each index of its first axis. Any other is used in every
    call.
    """
    counts = {name: len(array) for name, array in arrays.items() if array.ndim == len(compiled.bounds(name)) + 1}
    if len(set(counts.values())) > 1:
        raise OptionError(f"--calibration: the inputs differ in their number of calls: {counts}")
    for index in range(min(counts.values(), default=1)):
        call = {name: np.asarray(array[index]) if name in counts else array for name, array in arrays.items()}
        for name, array in call.items():
            bounds = compiled.bounds(name)
            if len(bounds) != array.ndim or not all(low <= n <= high for n, (low, high) in zip(array.shape, bounds)):
                wanted = compiled.inputs[name].partial_shape
                raise OptionError(f"--calibration: {name!r} is {list(array.shape)}, but must be {wanted}")
        yield call


def _shapes(call: Arrays) -> str:
    shown = [f"{name}{list(array.shape)}" for name, array in call.items()]
    return ", ".join(shown[:3]) + " and more" * (len(shown) > 3)
