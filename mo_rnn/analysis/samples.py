"""Draws seeded inputs for a graph. Ids and lengths get values that are valid for the ops that read them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import ops
from ..graph.graph import Graph, Node, Value
from ..types import dims
from ..types.dims import Dim, Symbol
from ..types.tensor_type import DType

Sizes: TypeAlias = Mapping[Symbol, int]

# These ops pass elements on, so the readers of their output also limit the range of their input.
_CARRIERS = (ops.Movement, ops.Convert, ops.Pad, ops.Minimum, ops.Maximum, ops.ReduceMax, ops.ReduceMin)


class _Range(NamedTuple):
    """The integers that a tensor may hold, from `low` to `high`. Of lengths, at least one must be `high`."""

    low: int
    high: Dim
    is_length: bool = False


def sample_inputs(graph: Graph) -> list[list[np.ndarray]]:
    """Two sets of inputs, which differ in every free dimension."""
    return [draw_inputs(graph, next(size_candidates(graph, trial)), seed=trial) for trial in range(2)]


def size_candidates(graph: Graph, trial: int) -> Iterator[Sizes]:
    """Sizes for the free dimensions, the likeliest to fit first. Convolutions and audio need the greater lengths."""
    for length in (5 + 2 * trial, 48 + 16 * trial, 512 + 64 * trial, 4000 + 800 * trial):
        for batch in (3 + trial, 1):
            yield _sizes(graph, alone=batch, first=batch, others=length)
            yield _sizes(graph, alone=batch, first=length, others=batch)
            yield _sizes(graph, alone=length, first=batch, others=length)
            if length < 10 and batch > 1:
                yield _sizes(graph, length, length, length)


def _sizes(graph: Graph, alone: int, first: int, others: int) -> Sizes:
    """Gives a size to each free dimension.

    An input with one free dimension gets `alone`. One with several gets `first`, and then `others` for the rest.
    """
    sizes: dict[Symbol, int] = {}
    for value in graph.inputs:
        free = [symbol for dim in value.shape for symbol in dims.symbols(dim)]
        for symbol, size in zip(free, [alone] if len(free) == 1 else [first] + [others] * len(free)):
            sizes.setdefault(symbol, int(min(max(size, symbol.low), symbol.high)))
    return sizes


def draw_inputs(graph: Graph, sizes: Sizes, seed: int) -> list[np.ndarray]:
    generator = np.random.default_rng(seed)
    return [_draw(generator, x, [dims.substitute(dim, sizes) for dim in x.shape], sizes) for x in graph.inputs]


def draw_shaped(graph: Graph, shapes: Mapping[str, Sequence[int]], seed: int) -> dict[str, np.ndarray]:
    """Draws the named inputs in these `shapes`, which may differ from the graph's. Lengths fit the new shapes."""
    generator = np.random.default_rng(seed)
    inputs = {node.op.name: node.output for node in graph.parameters if node.op.name in shapes}
    pairs = [pair for name, x in inputs.items() for pair in zip(x.shape, shapes[name])]
    sizes = {symbol: size for dim, size in pairs for symbol in dims.symbols(dim)}
    resized = {dim: min(new for old, new in pairs if old == dim) for dim, _ in pairs if isinstance(dim, int)}
    return {name: _draw(generator, x, list(shapes[name]), sizes, resized) for name, x in inputs.items()}


def _draw(
    generator: np.random.Generator, value: Value, shape: list[Any], sizes: Sizes, resized: Mapping[Any, int] = {}
) -> np.ndarray:
    readers = list(_readers(value))
    ranges = [span for user, port in readers if (span := _range_for(user, port))]
    ranges = [span._replace(high=resized.get(span.high, span.high)) if span.is_length else span for span in ranges]
    if (quantisation := _quantisation(value)) and not ranges:
        scale, zero_point = quantisation
        limits = np.iinfo(value.dtype.name)
        array = np.asarray(
            np.clip(np.rint(generator.uniform(-1, 1, shape) / scale + zero_point), limits.min, limits.max)
        )
    elif ranges or value.dtype.kind in "iub":
        array = _whole_numbers(generator, shape, ranges or [_usual_range(value.dtype)], sizes)
    else:  # a divisor near 0, such as a speed of speech, may make a tensor of any size
        is_divisor = any(isinstance(user.op, ops.Divide) and port == 1 for user, port in readers)
        array = np.asarray(generator.uniform(0.5 if is_divisor else -1, 1, shape))
    # A number that the input is compared with is a setting, such as a sample rate, or a padding id. Make it occur.
    markers = [user.inputs[1 - port].constant for user, port in readers if isinstance(user.op, ops.Equal)]
    marker = next((tensor.array().item() for tensor in markers if tensor and tensor.size == 1), None)
    if marker is not None and not any(span.is_length for span in ranges) and (array.ndim >= 2 or array.size == 1):
        array[(slice(-1, None),) * min(array.ndim, 2)] = marker
    return array.astype(value.dtype)


def _quantisation(value: Value) -> tuple[float, float] | None:
    """The scale and the zero point, if the model dequantises this input as (x - zero point) * scale."""
    if value.dtype.kind not in "iu" or value.dtype.itemsize > 2:
        return None
    numbers: dict[type, float] = {ops.Subtract: 0.0}
    for kind in (ops.Convert, ops.Subtract, ops.Multiply):
        user = value.users[0] if len(value.users) == 1 else None
        if user and isinstance(user.op, kind) and user.inputs[0] is value:
            if (operand := user.inputs[-1].constant) and operand.size == 1:
                numbers[kind] = operand.array().item()
            value = user.output
    return (numbers[ops.Multiply], numbers[ops.Subtract]) if numbers.get(ops.Multiply) else None


def _whole_numbers(generator: np.random.Generator, shape: list[int], ranges: list[_Range], sizes: Sizes) -> np.ndarray:
    high = min((high for span in ranges if isinstance(high := dims.substitute(span.high, sizes), int)), default=1)
    array = np.asarray(generator.integers(min(max(span.low for span in ranges), high), high + 1, shape))
    if any(span.is_length for span in ranges):
        array.flat[:1] = high
    return array


def _usual_range(dtype: DType) -> _Range:
    """The range when no reader limits it. Bytes are data. Wider integers may be lengths, so they stay small."""
    return _Range(0, 1) if dtype.kind == "b" else _Range(0, 127) if dtype.itemsize == 1 else _Range(1, 3)


def _readers(start: Value) -> Iterator[tuple[Node, int]]:
    """The nodes and ports that the elements of `start` reach unchanged."""
    pending, seen = [start], {start}
    while pending:
        for user, port in pending.pop().uses:
            yield user, port
            following = [] if _range_for(user, port) else [x for x in _carried(user, port) if x not in seen]
            seen.update(following)
            pending += following


def _range_for(user: Node, port: int) -> _Range | None:
    match op := user.op:
        case ops.Gather() | ops.GatherElements() if port == 1:
            return _Range(0, user.inputs[0].shape[op.axis] - 1)
        case ops.RNNSequence() if ops.Ports._fields[port] == "lengths":
            return _Range(1, user.inputs[0].shape[op.sequence_dim], is_length=True)
        case ops.Less() if port == 1 and (steps := _steps_counted(user.inputs[0])):
            return _Range(1, steps, is_length=True)
        case ops.ReverseSequence() if port == 1:
            return _Range(1, user.inputs[0].shape[op.seq_axis], is_length=True)
    return None


def _steps_counted(value: Value) -> Dim | None:
    """The number of elements, if `value` is 0, 1, 2 and so on, or any Range."""
    value = value.behind(ops.Reshaping | ops.Convert)
    if (tensor := value.constant) and tensor.size > 1 and np.array_equal(tensor.array().flat, range(tensor.size)):
        return tensor.size
    return value.shape[0] if value.made_by(ops.Range) else None


def _carried(user: Node, port: int) -> list[Value]:
    if user.op.bodies and port >= user.op.control_inputs:
        return [body.inputs[port - 1] for body in user.op.bodies]
    return [user.output] if isinstance(user.op, _CARRIERS) else []
